"""A real Jupyter kernel, and the folders of a Kaggle notebook."""

import os
import sys
import textwrap
from dataclasses import dataclass

import pytest
from jupyter_client.manager import KernelManager
from support import PATIENCE, Folder, contents, refusal

from medalist import InputError, hosted

FEATURE = """
class {name}(medalist.Feature):
    def compute(self, data):
        return data["a"] * {factor} - data["b"]
"""
RUN = """
result = medalist.run(metric="rmse", splitter="kfold:folds=2", trials=1, workers=1)
result
"""


@dataclass
class Output:
    printed: str = ""
    shown: str = ""


@pytest.fixture
def kaggle_root(tmp_path, monkeypatch):
    """A competition in `input/`, and an empty `working/`."""
    root = tmp_path / "kaggle"
    (root / "working").mkdir(parents=True)
    (root / "input").mkdir()
    Folder.make(tmp_path / "made").input.rename(root / "input/toy")
    monkeypatch.setattr(hosted, "ROOT", root)
    return root


@pytest.fixture
def run_cell(kaggle_root):
    """Runs code in a kernel as JupyterLab does, naming the cell and those deleted since the last one ran."""
    manager = KernelManager(transport="ipc", ip=str(kaggle_root / "k"))
    manager.kernel_spec.argv[0] = sys.executable
    without_widgets = {"PYTHONWARNINGS": "ignore:IProgress not found"}  # From tqdm, which older boosters import.
    manager.start_kernel(cwd=kaggle_root / "working", env=os.environ | without_widgets)
    (client := manager.client()).start_channels()
    client.wait_for_ready(PATIENCE)

    def run(cell, code, deleted=()):
        content = {"code": textwrap.dedent(code), "silent": False}
        request = client.session.msg("execute_request", content, metadata={"cellId": cell, "deletedCells": deleted})
        client.shell_channel.send(request)
        output = Output()
        while True:
            message = client.get_iopub_msg(timeout=PATIENCE)
            content = message["content"]
            assert message["msg_type"] != "error", "\n".join(content["traceback"])
            assert content.get("name") != "stderr", content["text"]
            output.printed += content.get("text", "")
            output.shown += content.get("data", {}).get("text/html", "")
            if content.get("execution_state") == "idle" and message["parent_header"]["msg_id"] == request["msg_id"]:
                return output

    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_a_kaggle_notebook_from_the_first_run_to_a_deleted_feature(run_cell, kaggle_root):
    mounted = contents(kaggle_root / "input")
    run_cell("top", f"import pathlib, medalist.hosted; medalist.hosted.ROOT = pathlib.Path({str(kaggle_root)!r})")
    for factor, name in enumerate(["Kept", "InDeletedCell", "EditedAway", "DeletedByName"], 2):
        run_cell(name, FEATURE.format(name=name, factor=factor))
    first = run_cell("run", RUN)
    assert "InDeletedCell" in first.printed and "best" in first.printed and "Estimate" in first.printed
    assert first.shown.startswith("<iframe") and "rmse" in first.shown
    working = Folder(kaggle_root / "working")
    assert working.error() < 1.0
    (leaky,) = [key for key, record in working.records().items() if record["kind"] != "ensemble"]

    run_cell("EditedAway", "pass", deleted=["InDeletedCell"])
    second = run_cell("run", f"del DeletedByName\n{RUN}")
    assert "outdated" in second.printed and "was removed" in second.printed
    members = [working.records()[key] for key in working.records()[working.summary()["final"]]["members"]]
    assert working.records()[leaky]["outdated"] and members
    for name, stays in {"Kept": True, "InDeletedCell": False, "EditedAway": False, "DeletedByName": False}.items():
        assert all((f"Feature.{name}" in str(member["recipe"])) == stays for member in members), name
    assert (working.path / "submission.csv").read_bytes() == (working.output / "submission.csv").read_bytes()
    assert contents(kaggle_root / "input") == mounted


def attach(root, folder, *names):
    (root / "input" / folder).mkdir(parents=True)
    for name in names:
        (root / "input" / folder / name).write_text("id,y\n1,2\n")


def test_the_competition_is_told_from_other_attached_folders(kaggle_root):
    attach(kaggle_root, "wheels", "medalist-0.2.0-py3-none-any.txt.whl")
    attach(kaggle_root, "original-data", "train.csv")
    attach(kaggle_root, "a-public-notebook", "submission.csv")
    assert hosted.mounted_competition() == kaggle_root / "input/toy"
    attach(kaggle_root, "last-year", "train.csv", "sample_submission.csv")
    with pytest.raises(InputError, match=r"Give one as `input`: .*last-year, .*toy$"):
        hosted.mounted_competition()
    attach(kaggle_root, "competitions/this-year", "train.csv")
    assert hosted.mounted_competition() == kaggle_root / "input/competitions/this-year"


def test_results_go_to_the_working_folder_and_spare_the_users_own_submission(kaggle_root, tmp_path):
    (theirs := kaggle_root / "working/submission.csv").write_text("mine")
    elsewhere = Folder(tmp_path / "made")
    assert "left as it is" in elsewhere.says("run")
    assert Folder(kaggle_root / "working").error() < 0.45 and not elsewhere.output.exists()
    assert theirs.read_text() == "mine"
    assert "s001" in elsewhere.says("leaderboard")


def test_data_in_the_input_folder_wins_over_a_mounted_competition(kaggle_root, fresh):
    attach(kaggle_root, "last-year", "train.csv", "sample_submission.csv")
    fresh.says("split")
    assert (fresh.output / "folds.csv").exists() and not any((kaggle_root / "working").iterdir())
    assert "Several attached folders" in refusal(Folder(kaggle_root / "working").call("split"))
