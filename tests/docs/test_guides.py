"""Each guide, from top to bottom in an empty folder, with its time limits replaced by a count of trials."""

import io
import json
import os
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from kaggle_kit import stand_in
from support import PATIENCE, ROOT, Folder, contents

from medalist.competition.examples import write_example

GUIDES = ROOT / "docs" / "guides"


def steps(guide):
    """Its blocks as (language, code). Python blocks that follow one another share their names, as cells do."""
    text = (GUIDES / f"{guide}.md").read_text(encoding="utf-8")
    text = re.sub(r"time_limit=\d+", "trials=2", re.sub(r"--time-limit \d+", "--trials 2", text))
    found = []
    for language, code in re.findall(r"^```(sh|python)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        if language == "python" and (file := re.match(r"# (\w+\.py)\n", code)):
            found.append(("sh", f"printf %s {shlex.quote(code)} > {file[1]}"))
        elif language == "python" and found and found[-1][0] == "python":
            found[-1] = (language, found[-1][1] + code)
        else:
            found.append((language, code))
    return found


def in_shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": folder, "env": os.environ | {"PATH": path}, "timeout": 3 * PATIENCE}
    return subprocess.run(["bash", "-ec", script], capture_output=True, text=True, **options)


def follow(guide, folder, is_quick=False):
    """If `is_quick`, a block that has only medalist's commands runs in this process, which saves their imports."""
    blocks = [code if language == "sh" else f"python -c {shlex.quote(code)}" for language, code in steps(guide)]
    results = []
    for code in blocks if is_quick else ["\n".join(blocks)]:
        if is_quick and all(line.startswith("medalist ") for line in code.splitlines()):
            results += [Folder(folder).call(*shlex.split(line, comments=True)[1:]) for line in code.splitlines()]
        else:
            results.append(in_shell(code, folder))
    for done in results:
        assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return "".join(done.stdout for done in results)


def test_the_first_run(tmp_path):
    assert "Estimate" in follow("first-run", tmp_path)
    assert Folder(tmp_path).summary()["cv"] > 0.98 and (tmp_path / "output/report.html").exists()
    assert json.loads((tmp_path / "output/submissions/s001.json").read_text())["public"] == 0.991


def test_adding_a_feature(tmp_path):
    printed = follow("add-a-feature", tmp_path)
    assert "Features: 1 computed (SameVariant)" in printed and "Features: 1 computed (BrandRelevance)" in printed
    assert {path.stem for path in tmp_path.glob("output/submissions/*.csv")} == {"plain", "with-variant"}
    assert Folder(tmp_path).summary()["cv"] > 0.8


def test_running_overnight(tmp_path):
    printed = follow("overnight", tmp_path)
    assert "kept as night" in printed and "In all about" in printed


def test_working_in_a_team(tmp_path):
    assert "theirs: 2 new" in follow("team", tmp_path, is_quick=True)
    summary = Folder(tmp_path).summary()
    assert (summary["trials"], summary["submission"]) == (5, "team")


def test_forecasting(tmp_path):
    printed, folder = follow("forecasting", tmp_path, is_quick=True), Folder(tmp_path)
    assert "Time windows on date, horizon 14D" in printed and "shop_7" in printed
    assert folder.summary()["cv"] < 0.2
    assert folder.table("submission.csv")["id"].equals(pd.read_csv(folder.input / "test.csv")["id"])


def test_working_in_a_notebook(tmp_path):
    write_example("default", tmp_path / "input")
    assert "BlankCells is within noise" in follow("notebooks", tmp_path)


def test_downloading_and_submitting(tmp_path, monkeypatch):
    write_example("default", tmp_path / "hosted")
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as files:
        for name, content in contents(tmp_path / "hosted").items():
            files.writestr(name, content)
    # In this process, since only here is the client pointed at the stand-in.
    with stand_in(archive.getvalue(), tmp_path / "home", monkeypatch) as kaggle:
        for line in "".join(code for _, code in steps("kaggle")).replace("titanic", "toy").splitlines():
            printed = Folder(tmp_path).says(*shlex.split(line)[1:])
    assert len(kaggle.uploads) == 1 and "0.3125" in printed


OWN_TESTS = {"first-run", "add-a-feature", "overnight", "team", "forecasting", "notebooks", "kaggle"}


@pytest.mark.parametrize("guide", sorted({path.stem for path in GUIDES.glob("*.md")} - OWN_TESTS))
def test_any_other_guide_ends_with_a_submission(guide, tmp_path):
    follow(guide, tmp_path)
    assert list(tmp_path.rglob("submission.csv"))
