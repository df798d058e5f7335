"""A later run redoes only what changed, and `clean` frees only what nothing needs."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from support import Folder, contents, project, refusal, tables

OWN_FEATURES = """
    import helpers

    class Base(Feature):
        def compute(self, data):
            return helpers.scaled(data["a"])

    class Derived(Feature):
        needs = [Base()]
        def compute(self, data):
            return data[Base()] + 1

    settings.extra_features = [Base(), Derived()]
    settings.models = [Linear(), Model(LightGBM(rounds=5), features=[Numbers()])]
"""
LEAKY = """
    class Hint(Feature):
        def compute(self, data):
            return {hint}
    settings.extra_features = [Hint()]
"""


def test_a_moved_folder_redoes_nothing(ran, first_run):
    said = ran.says("run")
    assert "0 computed, 2 cached" in said and "outdated" not in said
    assert contents(ran.output / "trials") == contents(first_run[0].output / "trials")


def test_an_edit_recomputes_that_feature_and_its_dependants_alone(fresh):
    def computed():
        done = fresh.spawn("feature", env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
        assert done.returncode == 0, done.stderr
        return done.stdout

    helpers = fresh.path / "helpers.py"
    helpers.write_text("def scaled(column):\n    return 2 * column\n")
    fresh.configure(OWN_FEATURES)
    assert "4 computed" in computed()
    helpers.write_text("# A remark.\ndef unused(): pass\n\ndef scaled(column):\n    return 2 * column\n")
    fresh.configure(OWN_FEATURES.replace("+ 1", "+ 2"))
    assert "1 computed (Derived), 3 cached" in computed()
    helpers.write_text("def scaled(column):\n    return 3 * column\n")
    assert "2 computed (Base, Derived), 2 cached" in computed()


def test_changed_data_outdates_features_and_trials(ran):
    test = pd.read_csv(ran.input / "test.csv")
    before = ran.table("submission.csv")["y"]
    test.assign(a=test["a"] + 1).to_csv(ran.input / "test.csv", index=False)
    said = ran.says("run")
    assert "2 computed" in said and "3 stored trials are outdated" in said
    assert (ran.table("submission.csv")["y"] - before).mean() == pytest.approx(2, abs=0.3)


def test_a_leak_once_fixed_leaves_the_ensemble_and_clean_frees_it_as_asked(fresh):
    labels = pd.read_csv(fresh.input / "train.csv")["y"].tolist()
    fresh.configure(LEAKY.format(hint=f"np.resize({labels}, len(data))"))
    fresh.says("run", "--name", "leaky")
    leaky, cached = fresh.records().keys(), contents(fresh.output / "features").keys()
    assert fresh.summary()["cv"] < 0.1

    fresh.configure(LEAKY.format(hint="data['a'] ** 2"))
    fresh.says("run", "--name", "fixed")
    assert fresh.summary()["cv"] > 0.25 and fresh.error() < 0.45
    assert {key for key, record in fresh.records().items() if record["outdated"]} == leaky
    assert "Choose as final: fixed\n" in fresh.says("leaderboard")

    (fresh.output / "features/notes.txt").write_text("mine")
    before = contents(fresh.output)
    fresh.says("clean")
    gone = {path.removeprefix("features/") for path in before.keys() - contents(fresh.output).keys()}
    assert gone <= cached and len({name.partition(".")[0] for name in gone}) == 1
    assert "0 computed, 3 cached" in fresh.says("feature")
    fresh.says("clean", "--outdated", "--yes")
    assert len(fresh.records()) == 3 and not leaky & fresh.records().keys()


def test_a_users_edited_learner_outdates_its_trials(fresh):
    config = """
        class Peeks(Learner):
            def fit_predict(self, problem):
                return Fitted(problem.valid.labels * {share}, np.zeros((len(problem.test), 1)))
        settings.models = [Peeks(depths=(1, 2)), Linear()]
    """
    fresh.configure(config.format(share=1))
    fresh.says("model")
    assert "outdated" not in fresh.says("leaderboard")
    fresh.configure(config.format(share=0))
    assert "1 stored trials are outdated" in fresh.says("ensemble")
    assert fresh.summary()["cv"] > 0.25 and fresh.error() < 0.45


def test_clean_deletes_trials_and_folds_only_when_asked(ran):
    before = contents(ran.output)
    ran.says("clean")
    assert contents(ran.output) == before
    ran.says("clean", "--all-trials", "--yes")
    assert not contents(ran.output / "trials") and (ran.output / "folds.csv").exists()
    assert (ran.output / "submissions/s001.csv").exists()


def test_new_labels_need_new_folds_and_old_trials_are_kept_apart(ran):
    train, old = pd.read_csv(ran.input / "train.csv"), contents(ran.output / "trials")
    train.assign(y=train["y"] + 100).to_csv(ran.input / "train.csv", index=False)
    assert "labels" in refusal(ran.call("run"))
    ran.says("clean", "--fold-file")
    assert "3 stored trials belong to other data or folds" in ran.says("run")
    assert ran.error() == pytest.approx(100, abs=0.5)
    assert old.items() <= contents(ran.output / "trials").items()


def test_another_metric_scores_the_stored_trials_again(ran):
    before = ran.table("leaderboard.csv").set_index("trial")["score"]
    ran.says("ensemble", "--metric", "mae")
    after = ran.table("leaderboard.csv").set_index("trial")["score"]
    assert np.all((0.5 * before < after[before.index]) & (after[before.index] < 0.9 * before))


def test_a_submission_edited_by_hand_is_kept(ran):
    (ran.output / "submission.csv").write_text("id,y\nby hand,1\n")
    ran.says("ensemble")
    assert b"id,y\nby hand,1\n" in contents(ran.output, "submissions/*.csv").values()


def test_a_features_exception_is_shown_with_its_name_and_line(fresh):
    fresh.configure(LEAKY.format(hint="{}['absent']"))
    line = (fresh.path / "config.py").read_text().splitlines().index("        return {}['absent']") + 1
    message = refusal(fresh.call("run"))
    assert f"Feature Hint failed at config.py, line {line}: KeyError: 'absent'" in message
    assert message.startswith("Traceback") and "return {}['absent']" in message


def test_a_trial_costs_its_predictions_and_a_record(ran):
    ran.configure("settings.models = [Random(LightGBM(rounds=40, min_child_samples=2), trials=15)]")
    before = sum(map(len, contents(ran.output).values())) - (ran.output / "report.html").stat().st_size
    ran.says("model", "--model-disk", 0)
    after = sum(map(len, contents(ran.output).values())) - (ran.output / "report.html").stat().st_size
    predictions = 8 * (150 + 50 * 4)
    assert len(ran.records()) == 18
    assert {path.suffix for path in ran.output.glob("trials/*")} == {".json", ".npz"}
    assert after - before < 15 * (predictions + 5000)


def test_a_version_1_folder_opens_whole(tmp_path, request):
    stored = request.config.rootpath / "tests/fixtures/version_1"
    folder = Folder(shutil.copytree(stored, tmp_path / "old"))
    flags = ["--metric", "logloss"]
    records = folder.records()
    names = [f"{record['learner']}-{key[:6]}" for key, record in records.items()]
    assert len(names) == 3
    assert "3 splits" in folder.says("split", *flags)
    assert contents(folder.output, "folds.csv") == contents(stored / "output", "folds.csv")
    folder.says("export", *names, "--to", "again", *flags)
    for path in (stored / "exports").iterdir():
        pd.testing.assert_frame_equal(pd.read_csv(folder.path / "again" / path.name), pd.read_csv(path))
    said = folder.says("leaderboard", *flags)
    for name, record in zip(names, records.values(), strict=True):
        assert any(name in line and f"{record['score']:.5f}" in line for line in said.splitlines())
    assert "s001" in said and "0.43210" in said
    assert "3 new" in Folder(folder.path).says("merge", stored / "output", "--output", "merged", *flags)


@pytest.mark.parametrize("hidden_by", ["drop", "absence"])
def test_folds_may_follow_a_column_that_no_feature_sees(hidden_by, tmp_path):
    train, test, _ = tables()
    train = train.assign(patient=[f"p{row % 15}" for row in range(len(train))])
    train.loc[3, "y"] = None
    if hidden_by == "drop":
        test = test.assign(patient="p99", junk="01/02/2020")
    hiding = {"drop": ["patient", "junk"]} if hidden_by == "drop" else {"target": "y"}
    made = project(tmp_path, train=train, test=test, splitter="group:by=patient,folds=3", **hiding)
    folds, patients = made.split(), train.drop(3)["patient"].to_numpy()
    for split in range(3):
        assert set(patients[folds.train(split)]).isdisjoint(patients[folds.valid(split)])
    assert not any("patient" in name for name in made.run().final.importances)
    assert set(made.rescore(by="patient")["slice"]) <= {"unseen", *patients}


def test_time_folds_survive_dropping_their_date(tmp_path):
    train, test, _ = tables()
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(range(len(train) + len(test)), "D")
    data = {"train": train.assign(day=days[: len(train)]), "test": test.assign(day=days[len(train) :])}
    before = project(tmp_path, **data, splitter=None).split()
    after = project(tmp_path, **data, splitter=None, drop=["day"])
    assert before.kind.time == "day" and after.split().key == before.key
    assert after.run().cv < 0.5
