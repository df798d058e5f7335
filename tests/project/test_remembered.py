"""The output folder remembers its competition, and nothing is deleted or overwritten unasked."""

import io
import json
import shutil
import warnings

import pandas as pd
import pytest
from support import Folder, contents, project, refusal, tables

from medalist import CustomMetric, InputError, Linear, Project

NO_METRIC = "settings.metric, settings.models = None, [Linear()]"


def test_a_bare_ensemble_keeps_the_metric_and_a_later_flag_changes_it_aloud(fresh):
    train = pd.read_csv(fresh.input / "train.csv")
    train.assign(y=(train["y"] > 0).astype(int)).to_csv(fresh.input / "train.csv", index=False)
    (fresh.input / "sample_submission.csv").unlink()
    fresh.configure(NO_METRIC)
    fresh.says("run", "--metric", "f1", "--name", "labels")
    assert "Remembered in output: metric=f1" in fresh.says("ensemble")
    assert set(fresh.table("submission.csv")["y"]) == {0, 1}
    assert "metric was f1, and is now auc" in fresh.says("ensemble", "--metric", "auc", "--name", "ranks")
    said = fresh.says("leaderboard")
    assert "Choose as final: ranks\n" in said and "Changed" not in said
    assert "Choose as final: labels\n" in fresh.says("leaderboard", "--metric", "f1")


def test_files_and_roles_are_remembered_from_any_working_folder(fresh, monkeypatch):
    fresh.input.rename(fresh.path / "data")
    (fresh.path / "data/train.csv").rename(fresh.path / "data/old.csv")
    fresh.says("split", "--input", "data", "--train", "data/old.csv", "--id", "id", "--target", "y", "--separator", ",")
    moved = shutil.move(fresh.path, fresh.path.with_name("moved"))
    monkeypatch.chdir(moved.parent)
    later = Project(output="moved/output")
    assert later.split().n_splits == 3
    assert (list(later.settings.target), later.settings.separator, later.settings.metric) == (["y"], ",", "rmse")


def test_a_setting_is_forgotten_with_its_line_or_an_empty_flag_and_a_refused_one_is_never_kept(fresh):
    fresh.configure("settings.id = 'id'")
    fresh.says("split", "--decimal", ".")
    before = contents(fresh.output)
    refusal(fresh.call("split", "--target", "a"))
    assert contents(fresh.output) == before
    fresh.configure()
    said = fresh.says("split", "--decimal", "")
    assert "id was id, and is now unset" in said and "decimal was '.', and is now unset" in said
    assert "Changed" not in fresh.says("split")


def test_a_metric_that_was_a_function_must_be_given_again(tmp_path):
    def spread(truth, guess):
        return abs(truth - guess).mean()

    project(tmp_path, metric=CustomMetric(spread)).split()
    with pytest.raises(InputError, match="metric=spread"):
        project(tmp_path, metric=None).ensemble()


def test_a_version_1_folder_remembers_its_metric(tmp_path, request):
    folder = Folder(shutil.copytree(request.config.rootpath / "tests/fixtures/version_1", tmp_path / "old"))
    assert "metric=logloss" in folder.says("split")


def test_deleting_trials_lists_them_and_asks_first(ran, monkeypatch):
    key = next(iter(ran.records()))
    (ran.output / "models").mkdir(exist_ok=True)
    (ran.output / "models" / f"{key}.0.pickle").write_text("fitted")
    before = contents(ran.output)
    for answer in ("", "n\n"):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        done = ran.call("clean", "--all-trials")
        assert "--yes" in refusal(done) and "linear-" in done.stdout and "lightgbm-" in done.stdout
        assert contents(ran.output) == before
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    ran.says("clean", "--all-trials")
    assert not ran.records() and not contents(ran.output / "models")


def test_doubts_are_printed_beside_the_estimate(tmp_path, capsys):
    train, test, _ = tables()
    result = project(
        tmp_path, train=train.sort_values("y"), test=test.assign(a=test["a"] + 50), models=[Linear()]
    ).run()
    lines = capsys.readouterr().out.split("\nEstimate")[1].splitlines()
    assert result.doubts and lines[1] == f"In doubt     {result.doubts[0]}"


def test_the_users_own_warnings_are_not_silenced(tmp_path):
    def halves(rows):
        warnings.warn("mine", stacklevel=1)
        return [place % 2 for place in range(len(rows))]

    with pytest.warns(UserWarning, match="mine"):
        project(tmp_path, splitter=halves).split()


def test_cleaning_after_a_run_with_a_metric_flag_deletes_no_trial(fresh):
    train = pd.read_csv(fresh.input / "train.csv")
    train.assign(y=train["y"] + 20).to_csv(fresh.input / "train.csv", index=False)
    fresh.configure(NO_METRIC + "\nsettings.extra_features = [TargetEncoding(['colour'])]")
    fresh.says("run", "--metric", "rmsle")
    before = contents(fresh.output / "trials")
    fresh.says("clean", "--outdated", "--yes")
    assert len(before) == 4 and contents(fresh.output / "trials") == before


def test_a_constant_that_release_1_submitted_is_never_advised(tmp_path, request):
    folder = Folder(shutil.copytree(request.config.rootpath / "tests/fixtures/version_1", tmp_path / "old"))
    assert "Choose as final: s001" in folder.says("leaderboard")
    for key, record in folder.records().items():
        if record["kind"] == "model":
            constant = record | {"learner": "constant", "recipe": {}}
            (folder.output / "trials" / f"{key}.json").write_text(json.dumps(constant))
    assert "Choose as final" not in folder.says("leaderboard")
