"""A trial is outdated by a change to the user's code or data that it used, and by nothing else."""

import json
import shutil

import pandas as pd
import pytest
from support import Folder, contents, project, refusal, tables

from medalist import InputError, LightGBM, Linear, Model
from medalist.runtime.spec import Spec

CONFIG = """
    class Gap(Feature):
        def compute(self, data):
            with open("factor.txt") as file:
                return float(file.read()) * (data["a"] - data["b"])
    settings.features, settings.extra_features = [Numbers(["a", "b"]), LabelEncoding()], [Gap()]
    settings.models = [Linear()]
"""
OLD_CONFIG = """
from medalist import *
class Gap(Feature):
    def compute(self, data):
        return data["a"] - data["b"]
settings = Settings(workers=1)
"""


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(Spec, "registry", {name: kind for name, kind in Spec.registry.items() if name != "Feature.Gap"})


@pytest.fixture(scope="module")
def fitted_once(tmp_path_factory):
    folder = Folder.make(tmp_path_factory.mktemp("fitted") / "run", CONFIG)
    (folder.path / "factor.txt").write_text("2")
    assert folder.spawn("run").returncode == 0
    return folder


@pytest.fixture
def fitted(fitted_once, tmp_path):
    return Folder(shutil.copytree(fitted_once.path, tmp_path / "fitted"))


@pytest.fixture
def version_1(tmp_path, request):
    return Folder(shutil.copytree(request.config.rootpath / "tests/fixtures/version_1", tmp_path / "old"))


def configured(config):
    return lambda folder: folder.configure(config)


def rewritten(change):
    def rewrite(folder):
        for path in (folder.input / "train.csv", folder.input / "test.csv"):
            change(pd.read_csv(path)).to_csv(path, index=False)

    return rewrite


def with_extra_rows(folder):
    tables(seed=1)[0].assign(colour="pink").to_csv(folder.path / "original.csv", index=False)
    folder.configure(CONFIG + "    settings.extra_train = 'original.csv'")


def causes(folder):
    folder.says("leaderboard")
    return {record.get("outdated_because", "") for record in folder.records().values()}


HARMLESS = {
    "reordered rows": rewritten(lambda table: table.sample(frac=1, random_state=0)),
    "a new column": rewritten(lambda table: table.assign(fresh=table["a"] ** 2)),
    "an unused column changed": rewritten(lambda table: table.assign(noise=-table["noise"])),
    "a renamed feature": configured(CONFIG.replace("Gap", "Difference")),
    "a docstring": configured(CONFIG.replace("data):", "data):\n            'How far apart.'")),
    "another metric": configured(CONFIG + "    settings.metric = 'mae'"),
    "an added feature": configured(CONFIG + "    settings.features += [Numbers(['noise'])]"),
    "extra rows": with_extra_rows,
}
HARMFUL = {
    "the feature Gap changed": configured(CONFIG.replace('] - data["b"]', '] + data["b"]')),
    "the feature Gap was removed": configured(CONFIG.replace("[Gap()]", "[]")),
    "the feature LabelEncoding was removed": configured(CONFIG + "    settings.without_features = ['LabelEncoding']"),
    "the file factor.txt changed": lambda folder: (folder.path / "factor.txt").write_text("30"),
    "the column colour was removed": configured(CONFIG + "    settings.drop = ['colour']"),
    "the column b changed": rewritten(lambda table: table.assign(b=table["b"][::-1].to_numpy())),
}


@pytest.mark.parametrize("change", HARMLESS)
def test_a_harmless_change_outdates_nothing(change, fitted):
    HARMLESS[change](fitted)
    assert causes(fitted) == {""}


@pytest.mark.parametrize("cause", HARMFUL)
def test_a_change_to_what_a_trial_used_outdates_it_by_name_until_it_is_undone(cause, fitted, fitted_once):
    HARMFUL[cause](fitted)
    said = fitted.says("leaderboard")
    assert f"2 outdated: {cause}" in said and "Choose as final" not in said
    shutil.copytree(fitted_once.path, fitted.path, ignore=shutil.ignore_patterns("output"), dirs_exist_ok=True)
    assert causes(fitted) == {""}


def test_a_trial_is_still_refitted_after_its_feature_is_renamed(fitted):
    fitted.configure(CONFIG.replace("Gap", "Difference"))
    key, record = next(item for item in fitted.records().items() if item[1]["kind"] == "model")
    assert float(fitted.says("model", "--rerun", key).split()[-1]) == pytest.approx(record["score"])


def test_a_change_of_suggestions_outdates_nothing(tmp_path):
    train, test, _ = tables()
    project(tmp_path, features=None, models=[Linear()]).model()
    data = {
        name: rows.assign(shade=rows["colour"][::-1].to_numpy()) for name, rows in [("train", train), ("test", test)]
    }
    assert project(tmp_path, features=None, **data).leaderboard()["status"].tolist() == ["finished"]


def test_another_release_or_python_outdates_nothing(fitted):
    key, record = next(item for item in fitted.records().items() if item[1]["kind"] == "model")
    provenance = record["provenance"]
    provenance |= {"release": "0.0", "python": "3.0"}
    provenance["features"][-1]["key"] = "0" * 16
    (listed := fitted.output / "inputs" / f"{provenance['inputs']}.json").unlink()
    listed.with_stem("1" * 16).write_text(json.dumps([["column", "", "a", "parsed otherwise"]]))
    provenance["inputs"] = "1" * 16
    (fitted.output / "trials" / f"{key}.json").write_text(json.dumps(record))
    assert causes(fitted) == {""}
    HARMFUL["the feature Gap changed"](fitted)
    assert causes(fitted) == {"the feature Gap changed"}


def test_a_version_1_folder_ensembles_with_all_its_trials(version_1):
    version_1.says("ensemble", "--ensemble", "average", "--workers", 1)
    assert len(version_1.records()[version_1.summary()["final"]]["members"]) == 2


def test_a_version_1_trial_is_outdated_by_its_features_removal_or_later_edit(version_1):
    (config := version_1.path / "config.py").write_text("")
    assert causes(version_1) == {"the feature Gap was removed"}
    config.write_text(OLD_CONFIG)
    assert causes(version_1) == {""}
    config.write_text(OLD_CONFIG.replace(" - ", " + "))
    assert causes(version_1) == {"the feature Gap changed"}


def test_a_version_1_trial_that_was_outdated_stays_so(version_1):
    path = version_1.output / "trials/8682688fe74770bf.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"outdated": True}))
    for _ in range(2):
        assert "2 outdated: its code or data changed before" in version_1.says("leaderboard")


def test_a_dropped_trial_takes_its_stack_along_and_never_comes_back_by_itself(ran, first_run):
    ran.configure("settings.models += [Model(LightGBM(rounds=5), inputs=[Model(Linear())])]")
    ran.says("model")
    name = ran.table("leaderboard.csv").query("learner == 'linear'")["trial"].item()
    assert "stack-lightgbm" in ran.says("drop", name)
    ran.says("run")
    assert ran.summary()["trials"] == 1
    ran.says("drop", name, "--undo")
    assert set(ran.table("leaderboard.csv")["status"]) == {"finished"}

    ran.says("drop", name)
    ran.says("clean", "--outdated", "--yes")
    assert "0 new" in ran.says("merge", first_run[0].output)
    rewritten(lambda table: table[::-1])(ran)
    ran.configure()
    ran.says("run")
    assert ran.table("leaderboard.csv").query("learner == 'linear'")["status"].tolist() == ["dropped"]


def test_importing_again_under_one_name_replaces_the_trial(tmp_path):
    (train, test, _), ours = tables(), project(tmp_path)
    answers = test[["id"]].assign(y=test["a"])
    ours.import_trial(train[["id", "y"]], answers, "mine")
    assert ours.ensemble().cv < 1e-6
    honest = ours.import_trial(train[["id"]].assign(y=train["a"]), answers, "mine")
    assert list(ours.ensemble().final.members) == [honest.key]
    assert ours.leaderboard().query("learner == 'mine'")["trial"].tolist() == [honest.name]
    assert ours.submissions()["final"].sum() == 1


def test_trials_on_earlier_folds_stay_listed_and_can_be_refitted(ran, tmp_path):
    ran.says("clean", "--fold-file")
    old = contents(ran.output / "trials")
    ran.configure("settings.splitter = 'kfold:folds=2'")
    assert ran.says("leaderboard").count("other folds") == 3
    assert "no current trial" in refusal(ran.call("export"))
    ran.says("refit")
    refitted = ran.table("leaderboard.csv").query("status == 'finished'")
    expected = project(tmp_path / "other", splitter="kfold:folds=2").model()
    assert refitted["score"].tolist() == pytest.approx(expected["score"].tolist())
    assert old.items() <= contents(ran.output / "trials").items()


def test_features_and_predictions_come_as_frames_by_id(tmp_path):
    train, test, _ = tables()
    train, test = train.assign(id=range(150, 0, -1)), test.assign(id=range(1049, 999, -1))
    ours = project(tmp_path, train=train, test=test, id="id", models=[Linear(), Model(LightGBM(rounds=5))])
    with pytest.raises(InputError, match="no current trial"):
        ours.oof()
    scores = ours.model().set_index("trial")["score"]
    errors = ours.oof().sub(train.set_index("id")["y"], axis=0)
    assert (errors**2).mean(skipna=False).pow(0.5).to_dict() == pytest.approx(scores.to_dict())
    best = ours.test_predictions([scores.idxmin()]).squeeze()
    assert best.index.tolist() == test["id"].tolist()
    assert (best - test.set_index("id").eval("2 * a - 2 * b")).abs().max() < 1.5
    both = pd.concat([train, test]).set_index("id")
    assert (ours.matrix().loc[both.index, "a"] - both["a"]).abs().max() < 1e-6


def test_a_new_run_in_a_version_1_folder_keeps_its_folds_and_adds_to_its_trials(version_1):
    (version_1.path / "config.py").write_text(OLD_CONFIG)
    folds, old = contents(version_1.output, "folds.csv"), version_1.records()
    version_1.says("run", "--trials", 1, "--ensemble", "average")
    members = version_1.records()[version_1.summary()["final"]]["members"]
    assert {key for key, record in old.items() if record["kind"] == "model"} < members.keys()
    assert contents(version_1.output, "folds.csv") == folds


def test_a_library_on_the_python_path_is_not_taken_for_the_users_code(fresh, monkeypatch):
    (site := fresh.path / "site" / "some_tool-1.0.dist-info").mkdir(parents=True)
    (site / "RECORD").write_text("sometool.py,,\n")
    (tool := site.parent / "sometool.py").write_text("def double(values):\n    return 2 * values\n")
    monkeypatch.setenv("PYTHONPATH", str(site.parent), prepend=":")
    fresh.configure("""
        import sometool
        class Twice(Feature):
            def compute(self, data):
                return sometool.double(data["a"])
        settings.extra_features, settings.models = [Twice()], [Linear()]
    """)
    assert fresh.spawn("run").returncode == 0
    tool.write_text("def double(values):\n    return values + values\n")
    said = fresh.spawn("leaderboard").stdout
    assert "finished" in said and "outdated" not in said
