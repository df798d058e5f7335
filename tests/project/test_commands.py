"""Each command, as a user types it."""

import json
import os
import pty
import re
import shutil
import subprocess
import sys
from contextlib import suppress

import pandas as pd
import pytest
from support import ROOT, Folder, contents, project, refusal


def test_a_run_writes_every_promised_file_and_a_good_submission(first_run):
    folder, _ = first_run
    promised = {"submission.csv", "folds.csv", "leaderboard.csv", "report.html", "features", "trials", "summary.json"}
    assert promised <= {path.name for path in folder.output.iterdir()}
    summary = folder.summary()
    assert (summary["metric"], summary["trials"]) == ("rmse", 2)
    assert folder.error() < 0.45
    assert abs(summary["cv"] - folder.error()) < 0.15 and 0 < summary["cv_error"] < 0.1


def test_a_pipe_gets_plain_lines_and_no_library_warnings(first_run):
    _, done = first_run
    assert done.stderr == ""
    assert "\x1b" not in done.stdout and "warn" not in done.stdout.lower()
    assert "Target: y (" in done.stdout and re.search(r"linear-\w+ +rmse 0\.\d+.*\[models, best 0\.", done.stdout)


def test_the_input_is_left_as_it_was(first_run, fresh):
    assert contents(first_run[0].input) == contents(fresh.input)


def test_a_terminal_gets_a_live_status(ran):
    ours, theirs = pty.openpty()
    terminal = os.environ | {"TERM": "xterm"}
    with ran.start("run", "--time-limit", 250, stdout=theirs, stderr=theirs, env=terminal) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert process.returncode == 0
    assert re.search(rb"\d+ s left", shown) and b"Estimate" in shown
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l"), "the cursor is given back"


def test_a_run_outlives_its_reader_and_a_narrow_encoding(ran):
    (ran.output / "summary.json").unlink()
    with ran.start("run", env=os.environ | {"PYTHONIOENCODING": "ascii"}) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)
    assert ran.summary()["trials"] == 2


def test_the_python_api_gives_the_same_submission_from_dataframes(first_run, tmp_path):
    result = project(tmp_path).run()
    pd.testing.assert_series_equal(result.submission["y"].astype(float), first_run[0].table("submission.csv")["y"])
    assert result.cv == pytest.approx(first_run[0].summary()["cv"])
    assert set(result.leaderboard["learner"]) == {"linear", "lightgbm", "automatic"}


def test_the_stages_alone_add_up_to_a_run(first_run, fresh):
    assert "3 splits" in fresh.says("split")
    assert "explore.html" in fresh.says("explore") and (fresh.output / "explore.html").exists()
    assert "2 computed" in fresh.says("feature")
    assert "0 computed, 2 cached" in fresh.says("model")
    fresh.says("ensemble", "--name", "staged")
    (fresh.output / "report.html").unlink()
    fresh.says("report")
    assert "staged" in (fresh.output / "report.html").read_text()
    assert contents(fresh.output, "submission.csv") == contents(first_run[0].output, "submission.csv")


@pytest.mark.parametrize(
    ("module", "command"),
    [("splitter", "split"), ("feature", "feature"), ("model", "model"), ("ensemble", "ensemble")],
)
def test_each_stage_is_a_module_in_a_checkout(module, command, ran):
    assert f"Usage: medalist {command} " in ran.spawn("--help", module=module, cwd=ROOT).stdout


def test_a_stage_module_does_its_work_in_a_checkout(ran):
    (ran.output / "submission.csv").unlink()
    places = ["--config", ran.path / "config.py", "--input", ran.input, "--output", ran.output]
    done = ran.spawn(*places, module="ensemble", cwd=ROOT)
    assert done.returncode == 0, done.stderr
    assert ran.error() < 0.45


def test_help_imports_no_pandas(tmp_path):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "medalist", "--help"], capture_output=True, text=True, cwd=tmp_path
    )
    assert "leaderboard" in done.stdout and "click" in done.stderr
    assert "pandas" not in done.stderr and "numpy" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("run --input nowhere", "nowhere"),
        ("run --train absent.csv", "absent.csv"),
        ("run --target price", "price"),
        ("run --id number", "number"),
        ("run --metric rsme", "rmse"),
        ("run --ensemble medley", "selection"),
        ("run --splitter dice", "dice"),
        ("run --splitter kfold:folds=4", "folds.csv"),
        ("run --folds absent.csv", "absent.csv"),
        ("run --config absent.py", "absent.py"),
        ("run --trials 0", "trials"),
        ("run --time-limit nan", "time_limit"),
        ("run --name s001", "taken"),
        ("run --name ../up", "../up"),
        ("run --output input", "input folder"),
        ("run --output input/results", "input folder"),
        ("run --output config.py", "config.py"),
        ("export --to input", "input folder"),
        ("predict input/test.csv --to input/train.csv", "input folder"),
        ("predict absent.csv", "absent.csv"),
        ("predict config.py --to config.py", "is the file to predict"),
        ("package input/package", "input folder"),
        ("package output", "not a package"),
        ("package config.py", "not a package"),
        ("package new --inference-limit 0", "above 0"),
        ("package new --rows 100", "--inference-limit"),
        ("package new --wheels --python latest", "3.12"),
        ("export nobody", "nobody"),
        ("model --rerun nobody", "nobody"),
        ("feature --try Nothing", "Nothing"),
        ("feature --select default", "default"),
        ("feedback s009 0.5", "s001"),
        ("feedback s001 nan", "nan"),
        ("merge nowhere", "nowhere"),
        ("rescore", "--by"),
        ("rescore --by shade", "shade"),
        ("report --output elsewhere", "medalist run"),
        ("ensemble --output elsewhere", "medalist model"),
        ("leaderboard --output elsewhere", "medalist run"),
    ],
)
def test_bad_input_gets_one_message_and_costs_nothing(arguments, named, ran):
    before = contents(ran.path)
    assert named in refusal(ran.call(*arguments.split()))
    assert before.items() <= contents(ran.path).items()


def test_a_refusal_is_status_2_of_the_process(fresh):
    pd.read_csv(fresh.input / "train.csv").assign(y=1).to_csv(fresh.input / "train.csv", index=False)
    assert "'y'" in refusal(fresh.spawn("run", "--metric", "auc"))


def test_no_test_rows_is_refused(fresh):
    (fresh.input / "test.csv").write_text("id,a,b,noise,colour\n")
    assert "test.csv" in refusal(fresh.call("run"))


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ("x = 1\n1 / 0", "line 2: ZeroDivisionError"),
        ("settings = (", "line 1"),
        ("metric = 'auc'", "Settings(metric="),
        ("settings = {}", "not a Settings"),
        ("from medalist import *\nsettings = Settings(metrik='auc')", "metrik"),
        ("from medalist import *\nsettings = Settings(models=Linear())", "Give a list"),
        ("from medalist import *\nsettings = Settings(features=['a'])", "not a feature"),
        ("from medalist import *\nsettings = Settings(without_features=['Tfidff'])", "Tfidf"),
    ],
)
def test_a_faulty_config_is_named(config, named, fresh):
    (fresh.path / "config.py").write_text(config)
    assert named in refusal(fresh.call("feature"))


def test_with_no_data_the_built_in_example_runs(tmp_path):
    said = Folder(tmp_path).says("run", "--trials", 2, "--workers", 1, "--splitter", "kfold:folds=2")
    summary = json.loads((tmp_path / "output/example/summary.json").read_text())
    assert "built-in example" in said
    assert summary["metric"] == "auc" and summary["cv"] > 0.97
    assert "s001" in Folder(tmp_path).says("feedback", "s001", 0.98)


def test_feedback_needs_no_input(ran):
    shutil.rmtree(ran.input)
    assert "-0.25000" in ran.says("feedback", "s001", "-0.25")
    assert not (ran.output / "example").exists()


def test_init_makes_a_folder_that_works_and_overwrites_nothing(tmp_path):
    folder = Folder(tmp_path)
    folder.says("init", "--example", "default")
    assert "BlankCells" in folder.spawn("feature", "--workers", 1).stdout
    (tmp_path / "config.py").write_text("# mine")
    folder.says("init")
    assert (tmp_path / "config.py").read_text() == "# mine"
    assert "already holds" in refusal(folder.call("init", "--example", "search"))


def test_feature_list_has_built_in_and_own_features_and_writes_nothing(tmp_path):
    folder = Folder(tmp_path)
    folder.configure('class Mine(Feature):\n    "All my own."\n    def compute(self, data): return data["a"]')
    listed = folder.says("feature", "--list")
    assert "TargetEncoding" in listed and re.search(r"Mine +All my own\.", listed)
    assert not folder.output.exists()


def test_feature_try_finds_a_helpful_feature_and_adds_no_trial(ran):
    ran.configure("""
        class Gap(Feature):
            def compute(self, data):
                return data["a"] - data["b"]
    """)
    before = ran.records()
    assert "Gap helps" in ran.says("feature", "--try", "Gap")
    assert ran.records() == before


def test_feature_select_drops_a_copy_and_names_a_set_for_models(ran):
    ran.configure("""
        class Copy(Feature):
            def compute(self, data):
                return 2 * data["a"]
        settings.extra_features = [Copy()]
        settings.models = [Model(LightGBM(rounds=20), features="few")]
    """)
    ran.says("feature", "--select", "few")
    for columns in json.loads((ran.output / "feature_sets/few.json").read_text())["columns"].values():
        assert "b" in columns and len({"a", "Copy"} & set(columns)) == 1
    ran.says("model")
    assert [r["status"] for r in ran.records().values() if r["feature_set"] == "few"] == ["finished"]
    ran.says("split", "--output", "other", "--seed", 1)
    (key,) = (key for key, record in ran.records().items() if record["feature_set"] == "few")
    assert "would flatter" in refusal(ran.call("rescore", key, "--on", "other/folds.csv"))
    (ran.output / "feature_sets/few.json").write_text('{"fol')
    assert "few.json is damaged" in refusal(ran.call("model"))


def test_a_trial_is_refitted_from_its_record(ran):
    name, score = ran.table("leaderboard.csv").query("learner == 'lightgbm'")[["trial", "score"]].iloc[0]
    before = contents(ran.output / "trials")
    assert float(ran.says("model", "--rerun", name).split()[-1]) == pytest.approx(score, rel=1e-9)
    assert contents(ran.output / "trials") == before


def test_model_estimate_lists_the_work_and_adds_no_trial(fresh):
    said = fresh.says("model", "--estimate")
    assert "Linear()" in said and "LightGBM(" in said and "In all about" in said
    assert fresh.records() == {}


def test_leaderboard_prints_the_best_first_with_parameters(ran):
    said = ran.says("leaderboard")
    assert said.index("linear-") < said.index("lightgbm-")
    assert '"learning_rate": 0.2' in said and "Choose as final: s001" in said
