"""New rows are scored by the kept models: in the output folder, and from a package that has nothing else."""

import json
import os
import shutil
import subprocess
import sys
import time
import zipfile

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from support import Folder, contents, project, refusal, rmse, tables

from medalist import (
    Average,
    Blend,
    Feature,
    InputError,
    LabelEncoding,
    Learner,
    LightGBM,
    Linear,
    Model,
    NeuralNet,
    Numbers,
    PostProcess,
    Selection,
    Stack,
    TargetEncoding,
    Vote,
)
from medalist.packaging.wheels import download_wheels

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # Workers cannot import a test module.

QUICK = LightGBM(rounds=10, learning_rate=0.3, min_child_samples=5)
FEATURES = [Numbers(), LabelEncoding(), TargetEncoding(["colour"])]


def at_least_a(predictions, rows):
    return np.maximum(predictions, rows["a"] - 3)


def new_rows():
    _, rows, answers = tables(seed=1)
    return rows.assign(id="new" + rows["id"]), answers


def assert_reproduced(ours, capsys, test=None):
    submitted = ours.run().submission
    predicted = ours.predict(tables()[1] if test is None else test)
    assert "Refitted" not in capsys.readouterr().out
    pd.testing.assert_frame_equal(predicted, submitted, atol=1e-5)


def test_every_way_of_building_on_trials_is_reproduced_without_a_refit(tmp_path, capsys):
    class Guess(Feature):
        def compute(self, data):
            return 2 * data["a"]

    models = [
        Model(QUICK, boost_from=Model(Linear())),
        Model(QUICK, boost_from=Guess(), test_mode="refit"),
        Model(Linear(), pseudo_labels=Model(QUICK)),
        Model(QUICK, splits=1, seeds=2),
    ]
    stack = Stack([Stack([Linear(), QUICK], QUICK, "default"), Linear()])
    ensemble = PostProcess(Average([*models, stack, Blend([QUICK, Linear()]), Selection()]), function=at_least_a)
    ours = project(tmp_path, features=FEATURES, models=[Linear(), QUICK], ensemble=ensemble)
    assert_reproduced(ours, capsys)
    assert rmse(ours.predict(new_rows()[0])["y"], new_rows()[1]) < 0.9


@pytest.mark.parametrize(
    ("metric", "target", "ensemble"),
    [
        ("mlogloss", lambda y: pd.qcut(y, 3, ["low", "middle", "high"]), Stack(learner=QUICK)),
        ("f1", lambda y: np.where(y > 1, "yes", "no"), Vote()),
        ("rmsle", np.exp, Average([Stack(), Linear()])),
    ],
)
def test_classes_thresholds_and_log_space_are_reproduced(metric, target, ensemble, tmp_path, capsys):
    train = tables()[0].assign(y=lambda rows: target(rows["y"]))
    assert_reproduced(project(tmp_path, train=train, metric=metric, features=FEATURES, ensemble=ensemble), capsys)


def test_time_folds_predict_from_the_refit_on_all_rows(tmp_path, capsys):
    train, test, _ = tables()
    days = pd.date_range("2024-01-01", periods=200)
    train, test = train.assign(day=days[:150]), test.assign(day=days[150:])
    settings = {"splitter": "time:by=day", "features": FEATURES, "ensemble": Average([Stack(), QUICK])}
    assert_reproduced(project(tmp_path, train=train, test=test, **settings), capsys, test)


def test_predict_gives_known_rows_their_submitted_values_and_new_rows_good_ones(ran):
    (new, answers), before = new_rows(), contents(ran.output / "trials")
    pd.concat([new, tables()[1]]).to_csv(ran.path / "stage2.csv", index=False)
    assert "Refitted" not in ran.says("predict", "stage2.csv")
    predicted = ran.table("predictions.csv")["y"]
    assert rmse(predicted[: len(new)], answers) < 0.6
    np.testing.assert_allclose(predicted[len(new) :], ran.table("submission.csv")["y"], atol=1e-5)
    assert contents(ran.output / "trials") == before


def test_a_member_without_its_models_is_refitted_once_and_no_trial_changes(fresh):
    fresh.configure("settings.model_disk, settings.ensemble = 0, Stack()")
    fresh.says("run")
    before = contents(fresh.output / "trials")
    assert fresh.says("predict", "input").count("Refitted") == 3
    assert "Refitted" not in fresh.says("predict", "input")
    pd.testing.assert_frame_equal(fresh.table("predictions.csv"), fresh.table("submission.csv"), atol=1e-5)
    assert contents(fresh.output / "trials") == before


def test_kept_models_serve_after_a_change_only_if_they_still_give_the_stored_predictions(ran):
    ran.says("ensemble", "--ensemble", "average")
    for name in ("train.csv", "test.csv"):
        pd.read_csv(ran.input / name).sample(frac=1, random_state=0).to_csv(ran.input / name, index=False)
    assert "Refitted" not in ran.says("predict", "input")
    pd.testing.assert_frame_equal(ran.table("predictions.csv"), ran.table("submission.csv"), atol=1e-5)
    first, second = ran.output.glob("models/*.pickle")
    shutil.copy(first, second)
    assert ran.says("predict", "input").count("Refitted") == 1
    assert rmse(ran.table("predictions.csv")["y"], ran.table("submission.csv")["y"]) < 0.2


def test_a_trial_that_was_extended_to_more_splits_predicts_from_them_all(tmp_path, capsys):
    project(tmp_path, models=[Model(QUICK, splits=1)]).model()
    assert_reproduced(project(tmp_path, models=[QUICK]), capsys)


def test_a_version_1_folder_predicts_in_a_fresh_process(tmp_path, request):
    old = Folder(shutil.copytree(request.config.rootpath / "tests/fixtures/version_1", tmp_path / "old"))
    gap = "class Gap(Feature):\n    def compute(self, data):\n        return data['a'] - data['b']"
    (old.path / "config.py").write_text(f"from medalist import Feature\n{gap}")
    done = old.spawn("predict", "input/test.csv", "--workers", 1)
    assert done.stdout.count("Refitted") == 2, done.stderr
    assert old.table("predictions.csv").iloc[:, 1].corr(old.table("submission.csv").iloc[:, 1]) > 0.95


def test_an_imported_member_is_refused_by_name_or_left_out_on_request(tmp_path):
    (train, test, answers), ours = tables(), project(tmp_path / "output")
    ours.model()
    imported = ours.import_trial(train[["id", "y"]], test[["id"]].assign(y=answers), "oracle")
    submitted = ours.ensemble()
    with pytest.raises(InputError, match=f"{imported.name} came as predictions.*--rebuild"):
        ours.package(tmp_path / "package")
    assert not (tmp_path / "package").exists()
    package = ours.package(tmp_path / "package", rebuild=True)
    assert imported.name not in package.models and submitted.cv < 0.01 < package.cv < 0.45
    assert rmse(ours.predict(new_rows()[0], rebuild=True)["y"], new_rows()[1]) < 0.6


def test_a_teammates_models_are_never_loaded(fresh, ran):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(ran.path / "sprung"),)

    for path in ran.output.glob("models/*.pickle"):
        path.write_bytes(cloudpickle.dumps(Trap()))
    fresh.says("merge", ran.output)
    fresh.says("ensemble")
    assert "Refitted" in fresh.says("predict", "input")
    assert not (ran.path / "sprung").exists()
    pd.testing.assert_frame_equal(fresh.table("predictions.csv"), ran.table("submission.csv"), atol=1e-5)


def test_a_submission_for_another_metric_or_from_edited_code_is_refused(ran):
    assert "made for rmse" in refusal(ran.call("predict", "input", "--metric", "mae"))
    ran.configure("settings.features = [Numbers()]")
    assert "LabelEncoding was removed" in refusal(ran.call("package", "package"))


def test_an_inference_limit_takes_the_best_ensemble_that_meets_it(tmp_path):
    class Thorough(Learner):
        form = "scaled"

        def fit(self, X, y):
            self.weights = np.linalg.lstsq(np.c_[X, np.ones(len(X))], y)[0]

        def predict(self, X):
            time.sleep(len(X) / 2000)
            return np.c_[X, np.ones(len(X))] @ self.weights

    ours = project(tmp_path / "output", models=[Thorough(), QUICK], splitter="kfold:folds=2", ensemble="average")
    submitted = ours.run()
    roomy = ours.package(tmp_path / "package", inference_limit=1e6, rows=10**6)
    assert roomy.ensemble == submitted.final.name and roomy.seconds > 500  # It sleeps for 1,000 s.
    tight = ours.package(tmp_path / "package", inference_limit=500, rows=10**6)
    assert [name.partition("-")[0] for name in tight.models] == ["lightgbm"]
    assert tight.seconds <= 500 and tight.cv > submitted.cv and tight.difference < 1e-5
    with pytest.raises(InputError, match="No trial fits"):
        ours.package(tmp_path / "package", inference_limit=1e-9)


OWN_CODE = """
    from mine import Scaled

    class Visits(Feature):
        def compute(self, data):
            return data.ids.map(data.tables["visits"].groupby("id")["length"].sum()).astype(float)

    class Mean(Learner):
        def fit(self, X, y):
            self.mean = y.mean()

        def predict(self, X):
            return np.full(len(X), self.mean)

    def half(truth, guess):
        return np.sqrt(np.mean((truth - guess) ** 2)) / 2

    settings.metric, settings.extra_features = CustomMetric(half), [Scaled(), Visits()]
    settings.ensemble = Stack([Linear(), LightGBM(rounds=10), Mean()])
"""
MINE = """
from pathlib import Path
from medalist import Feature

COLUMN = (Path(__file__).parent / "column.txt").read_text()

class Scaled(Feature):
    def compute(self, data):
        from helpers.reading import factor
        return factor() * data[COLUMN]
"""


def write_visits(folder, rows):
    """Two visits for each row, whose lengths add up to its `b`."""
    visits = pd.concat([rows[["id"]].assign(length=share * rows["b"]) for share in (0.25, 0.75)])
    visits.to_csv(folder / "visits.csv", index=False)


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """A package with the user's own code, files and a side table, in Kaggle's layout. Its project is gone."""
    root, (train, test, _) = tmp_path_factory.mktemp("shipped"), tables()
    home = Folder.make(root / "home", OWN_CODE)
    (home.path / "helpers").mkdir()
    (home.path / "helpers/reading.py").write_text("def factor():\n    return float(open('data/factor.txt').read())")
    (home.path / "data").mkdir()
    (home.path / "data/factor.txt").write_text("3")
    (home.path / "column.txt").write_text("a")
    (home.path / "mine.py").write_text(MINE)
    (home.path / "private.py").write_text("TOKEN = 1")
    write_visits(home.input, pd.concat([train, test]))
    for name, rows in (("train.csv", train), ("test.csv", test)):
        rows.drop(columns="b").to_csv(home.input / name, index=False)
    for command in (["run"], ["package", root / "input/datasets/me/models"]):
        done = home.spawn(*command)
        assert done.returncode == 0, done.stdout + done.stderr
    (hidden := root / "input/competitions/contest").mkdir(parents=True)
    rows = pd.concat([new_rows()[0], test])
    rows.drop(columns="b").to_csv(hidden / "test.csv", index=False)
    write_visits(hidden, rows)
    submitted = home.table("submission.csv")
    shutil.rmtree(home.path)
    return root / "input/datasets/me/models", hidden, submitted, done.stdout


def python(*arguments, cwd):
    return subprocess.run([sys.executable, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)


def test_the_notebook_scores_hidden_rows_with_their_side_rows_after_the_project_is_gone(shipped, tmp_path):
    package, hidden, submitted, _ = shipped
    cells = json.loads((package / "notebook.ipynb").read_text())["cells"]
    code = "\n".join(cell["source"] for cell in cells if cell["cell_type"] == "code")
    done = python("-c", code.replace("/kaggle/input", str(hidden.parents[1])), cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"Scoring {hidden} with {package}" in done.stdout
    predicted, answers = pd.read_csv(tmp_path / "submission.csv")["y"], new_rows()[1]
    assert rmse(predicted[: len(answers)], answers) < 0.6
    np.testing.assert_allclose(predicted[len(answers) :], submitted["y"], atol=1e-5)


def test_hidden_rows_without_their_side_rows_are_refused(shipped, tmp_path):
    package, hidden, _, _ = shipped
    done = python("-X", "importtime", package / "predict.py", hidden / "test.csv", "out.csv", cwd=tmp_path)
    assert done.returncode == 2 and "side table 'visits'" in done.stderr and not (tmp_path / "out.csv").exists()
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pandas" in imported and not imported & {"torch", "xgboost", "catboost", "bokeh", "medalist.workspace"}


def test_a_packages_networks_predict_in_workers_and_give_the_submission(tmp_path):
    models = [NeuralNet(hidden=(8,), epochs=2), QUICK]
    ours = project(tmp_path, features=FEATURES, models=models, ensemble=Average())
    submitted, package = ours.run().submission, ours.package(tmp_path / "package").folder
    tables()[1].to_csv(tmp_path / "new.csv", index=False)
    done = python("-X", "importtime", package / "predict.py", "new.csv", "out.csv", cwd=tmp_path)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv")["y"], submitted["y"], atol=1e-5)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "lightgbm" in imported and "torch" not in imported
    assert "torch==" in (package / "requirements.txt").read_text()


def test_a_package_says_what_it_holds_and_needs_and_holds_no_more(shipped):
    package, _, _, said = shipped
    assert "It reproduces stack-linear" in said and "A package is code" in said
    assert all(name in said for name in ("side table visits", "mine.py", "helpers/reading.py", "data/factor.txt"))
    assert {path.name for path in (package / "source").iterdir()} - {"__pycache__"} == {
        "medalist",
        "mine.py",
        "helpers",
        "data",
        "column.txt",
    }
    needed = {line.partition("==")[0].lower() for line in (package / "requirements.txt").read_text().split()}
    assert {"lightgbm", "pandas", "cloudpickle"} <= needed and not needed & {"torch", "catboost", "xgboost", "ipython"}


def test_own_bytecode_is_not_run_on_another_python(shipped, tmp_path):
    package = shutil.copytree(shipped[0], tmp_path / "package", ignore=shutil.ignore_patterns("source"))
    manifest = json.loads((path := package / "medalist-package.json").read_text())
    path.write_text(json.dumps(manifest | {"python": "3.0"}))
    assert "bytecode of Python 3.0" in refusal(python(package / "predict.py", shipped[1], "out.csv", cwd=tmp_path))


def test_packaging_again_replaces_the_package_and_keeps_files_put_beside_it(ran):
    ran.says("package", "package")
    (ran.path / "package/dataset-metadata.json").write_text("{}")
    (ran.path / "package/source/stale.py").touch()
    ran.says("ensemble", "--ensemble", "average")
    ran.says("package", "package")
    manifest = json.loads((ran.path / "package/medalist-package.json").read_text())
    assert manifest["ensemble"].startswith("average") and not manifest["has_bytecode"]
    assert (ran.path / "package/dataset-metadata.json").exists() and not (ran.path / "package/source/stale.py").exists()


def test_wheels_are_fetched_with_what_they_need_but_without_torch(tmp_path, monkeypatch):
    for name, needs in (("tool", "Requires-Dist: helper\n"), ("helper", "")):
        with zipfile.ZipFile(tmp_path / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
            wheel.writestr(
                f"{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{needs}"
            )
            wheel.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    download_wheels({"tool": "1.0", "torch": "2.4"}, tmp_path / "wheels", "3.12")
    assert sorted(path.name.partition("-")[0] for path in (tmp_path / "wheels").iterdir()) == ["helper", "tool"]
