"""Teammates, outside models, second opinions and the public leaderboard."""

import json
import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from support import Folder, contents, project, refusal, rmse, tables

from medalist import InputError
from medalist.commands.submissions import Submissions

ONE_COLUMN = "settings.models = [Model(Linear(), columns=[{!r}])]"
SHARED = """
    class Shared(Feature):
        def compute(self, data):
            return data["a"] * {}
    settings.extra_features, settings.models = [Shared()], [Linear()]
"""


def linear_trial(folder):
    return next((key, record) for key, record in folder.records().items() if record["learner"] == "linear")


def outside_predictions():
    (train, test, _), formula = tables(), "2 * a - 2 * b"
    return (pd.DataFrame({"id": rows["id"], "y": rows.eval(formula)}) for rows in (train, test))


def test_two_teammates_with_one_fold_file_merge_into_a_better_ensemble(tmp_path):
    ann = Folder.make(tmp_path / "ann", ONE_COLUMN.format("a"))
    bob = Folder.make(tmp_path / "bob", ONE_COLUMN.format("b"))
    for name in ("train.csv", "test.csv"):  # Rows are aligned by id.
        pd.read_csv(bob.input / name).sample(frac=1, random_state=0).to_csv(bob.input / name, index=False)
    ann.says("run", "--seed", 7)
    bob.says("run", "--folds", ann.output / "folds.csv")
    alone, estimate = min(ann.error(), bob.error()), min(ann.summary()["cv"], bob.summary()["cv"])
    theirs = contents(bob.path)
    assert "2 new, 0 known" in ann.says("merge", bob.output)
    assert "0 new, 2 known" in ann.says("merge", bob.output)
    ann.says("ensemble")
    assert ann.error() < 0.9 * alone and ann.summary()["cv"] < 0.9 * estimate
    assert contents(bob.path) == theirs


def test_a_teammates_trial_is_never_refitted_with_another_class_of_the_same_name(tmp_path):
    ann, bob = (
        Folder.make(tmp_path / "ann", SHARED.format(2)),
        Folder.make(tmp_path / "bob", SHARED.format("data['b']")),
    )
    bob.says("model")
    ann.says("merge", bob.output, "--folds", bob.output / "folds.csv")
    ann.says("ensemble")
    assert "came from a teammate" in refusal(ann.call("predict", ann.input / "test.csv"))
    ann.configure(SHARED.format("data['b']"))
    ann.says("predict", ann.input / "test.csv")
    np.testing.assert_allclose(ann.table("predictions.csv")["y"], ann.table("submission.csv")["y"], atol=1e-4)


def test_fixing_a_shared_feature_outdates_the_teammates_trials_too(tmp_path):
    ann, bob = (Folder.make(tmp_path / name, SHARED.format(2)) for name in ("ann", "bob"))
    ann.says("model")
    bob.says("model", "--seed", 1, "--folds", ann.output / "folds.csv")
    ann.says("merge", bob.output)
    ann.configure(SHARED.format(3))
    assert "2 stored trials are outdated" in ann.says("feature")
    ann.configure(SHARED.format(2))
    assert "outdated" not in ann.says("feature")


def test_merging_into_an_empty_folder_adopts_the_folds(fresh, first_run):
    fresh.says("merge", first_run[0].output, "--seed", 5)
    fresh.says("ensemble")
    assert contents(fresh.output, "submission.csv") == contents(first_run[0].output, "submission.csv")


@pytest.mark.parametrize(
    ("name", "change", "seed", "named"),
    [
        ("train.csv", lambda table: table, 1, "other folds"),
        ("train.csv", lambda table: table.assign(y=table["y"] * 2), 0, "other labels"),
        ("train.csv", lambda table: table[1:], 0, "other training ids"),
        ("test.csv", lambda table: table.assign(id="x" + table["id"]), 0, "other test ids"),
    ],
)
def test_a_refused_merge_names_the_difference(name, change, seed, named, fresh, first_run):
    (fresh.input / "sample_submission.csv").unlink()
    change(pd.read_csv(fresh.input / name)).to_csv(fresh.input / name, index=False)
    fresh.says("split", "--seed", seed)
    assert named in refusal(fresh.call("merge", first_run[0].output))
    assert fresh.records() == {}


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_teammates_folder_is_only_data(fresh, ran, tmp_path):
    key, record = linear_trial(ran)
    odd = tmp_path / "odd/trials"
    odd.mkdir(parents=True)
    shutil.copy(ran.output / "folds.csv", odd.parent)
    with np.load(ran.output / "trials" / f"{key}.npz") as archive:
        arrays = dict(archive)
    sound = [
        {"learner": "../../../escaped"},
        {"learner": '=HYPERLINK("x")', "origin": "@home", "reason": "+1", "params": {"a": "\x1b[2J"}},
        {"learner": "<script>alert(1)</script>", "recipe": {"$spec": "os.system", "features": 7}},
        {"learner": "linear", "score": 1e-9, "split_scores": ["x"], "rounds": [None], "recipe": {"a": 1}},
    ]
    malformed = [
        {"key": "../../escaped"},
        {"learner": 7},
        {"kind": "shell"},
        {"reason": "\ud800"},
        {"version": float("inf")},
        {"members": {"0123456789abcdef": 1.0}},
        {"importances": {"a": "high"}},
        {"fingerprint": []},
    ]
    broken = [
        {"valid": np.array([Trap(tmp_path / "sprung")], object)},
        {"valid": arrays["valid"][1:]},
        {"test": arrays["test"] * np.nan},
        {"test": arrays["test"].astype(str)},
    ]
    cases = [(changes, {}) for changes in sound + malformed] + [({}, changes) for changes in broken]
    for number, (changes, other_arrays) in enumerate(cases):
        name = f"{number:02x}" * 8
        (odd / f"{name}.json").write_text(json.dumps(record | {"key": name} | changes))
        np.savez(odd / f"{name}.npz", **arrays | other_arrays)
    for name, text in {"list": "[]", "deep": "[" * 100_000, "cut": '{"key', "a b\n": "{}"}.items():
        (odd / f"{name}.json").write_text(text)
    (odd.parent / "config.py").write_text(f"import os; os.mkdir({str(tmp_path / 'sprung')!r})")

    def outside():
        return {path for path in tmp_path.rglob("*") if not path.is_relative_to(fresh.output)}

    before = outside()
    assert "4 new, 0 known, 16 left out" in fresh.says("merge", odd.parent)
    said = fresh.says("ensemble") + fresh.says("leaderboard") + fresh.says("export") + fresh.says("clean")
    assert outside() == before and "\x1b" not in said
    assert fresh.error() < 0.45
    table = fresh.table("leaderboard.csv")
    assert table["score"].min() > 0.25, "scores are computed here, not taken on trust"
    assert {'\'=HYPERLINK("x")', "'@home", "'+1"} <= set(table.to_numpy().ravel())
    assert not table.map(lambda cell: isinstance(cell, str) and cell.startswith(tuple("=+-@"))).any(axis=None)
    assert "<script>alert(1)" not in (fresh.output / "report.html").read_text()
    assert "os.system is not defined" in refusal(fresh.call("model", "--rerun", "02" * 8))
    assert "cannot be refitted" in refusal(fresh.call("model", "--rerun", "03" * 8))


def test_a_record_from_a_newer_release_is_refused(ran):
    key, record = linear_trial(ran)
    (ran.output / "trials" / f"{key}.json").write_text(json.dumps(record | {"version": 999}))
    assert "Upgrade" in refusal(ran.call("leaderboard"))


def test_export_and_import_round_trip_with_shuffled_rows(ran):
    key, record = linear_trial(ran)
    files = ran.says("export", key).split()
    for path in files:
        pd.read_csv(ran.path / path).sample(frac=1, random_state=0).to_csv(ran.path / f"{path}.mixed.csv", index=False)
    name, _, score = ran.says("import", *(f"{path}.mixed.csv" for path in files), "--name", "back").split()
    assert float(score) == pytest.approx(record["score"])
    for first, second in zip(files, ran.says("export", name.rstrip(":")).split(), strict=True):
        pd.testing.assert_frame_equal(pd.read_csv(ran.path / first), pd.read_csv(ran.path / second))


def test_an_imported_model_is_scored_submitted_and_refused_for_new_rows(tmp_path):
    (valid, test), ours = outside_predictions(), project(tmp_path)
    trial = ours.import_trial(valid[::-1], test[::-1], "formula")
    assert trial.score == pytest.approx(rmse(valid["y"], tables()[0]["y"]))
    np.testing.assert_allclose(ours.ensemble().submission["y"].astype(float), test["y"], atol=1e-6)
    with pytest.raises(InputError, match=trial.name):
        ours.predict(tables()[1])


def test_rows_without_ids_are_exchanged_by_their_place_in_the_file(tmp_path):
    train, test = (table.drop(columns="id") for table in tables()[:2])
    valid, answers = (table.assign(id=range(len(table))) for table in outside_predictions())
    ours = project(tmp_path, train=train, test=test)
    _, exported = ours.export([ours.import_trial(valid, answers).name])
    np.testing.assert_allclose(ours.ensemble().submission["y"].astype(float), answers["y"], atol=1e-6)
    np.testing.assert_allclose(pd.read_csv(exported).sort_values("id"), answers)


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda table: table[2:], "lack 2 ids"),
        (lambda table: pd.concat([table, table[:1]]), "more than once"),
        (lambda table: pd.concat([table, table[:1].assign(id="stranger")]), "stranger"),
        (lambda table: table.assign(fold=np.arange(len(table)) % 3), "other folds"),
        (lambda table: table.assign(y=table["y"].mask(table.index == 3)), "not a number"),
        (lambda table: table.assign(z=0), "just one"),
    ],
)
def test_a_refused_import_names_the_difference(spoil, named, tmp_path):
    valid, test = outside_predictions()
    with pytest.raises(InputError, match=named):
        project(tmp_path).import_trial(spoil(valid), test)


def test_rescoring_on_other_folds_equals_a_run_on_them_and_joins_no_ensemble(ran, tmp_path):
    other = project(tmp_path / "other", splitter="kfold:folds=2")
    expected = other.model().set_index("learner").loc["linear", "score"]
    before = contents(ran.output / "trials")
    said = ran.says("rescore", linear_trial(ran)[0], "--on", tmp_path / "other/folds.csv")
    assert [float(word) for word in said.split()[-2:]] == pytest.approx([linear_trial(ran)[1]["score"], expected], 1e-4)
    assert "automatic-" in ran.says("rescore", "--on", tmp_path / "other/folds.csv")
    assert contents(ran.output / "trials") == before


def test_rescoring_by_slice_gives_each_slices_own_score(tmp_path):
    train, test, _ = tables()
    train, test = train.assign(shop=[f"s{min(row, 75)}" for row in range(150)]), test.assign(shop="s75")
    (valid, answers), ours = outside_predictions(), project(tmp_path, train=train, test=test, kinds={"shop": "key"})
    name = ours.import_trial(valid, answers).name
    by_colour, by_shop = (ours.rescore([name], by=by).set_index("slice") for by in ("colour", "shop"))
    red = train["colour"] == "red"
    assert by_colour.loc["red", "rmse"] == pytest.approx(rmse(valid["y"][red], train["y"][red]))
    assert by_shop["rows"].to_dict() == {"seen": 75, "unseen": 75}
    assert by_shop.loc["unseen", "rmse"] == pytest.approx(rmse(valid["y"][:75], train["y"][:75]))


def test_feedback_is_kept_and_shown_beside_the_local_score(ran):
    ran.says("feedback", "s001", 0.5)
    ran.says("ensemble")
    assert re.search(rf"s001 .*{ran.summary()['cv']:.5f} .*0\.50000", ran.says("leaderboard"))


@pytest.mark.parametrize(("test_rows", "final"), [(10, ["a", "b"]), (100_000, ["b", "c"])])
def test_the_final_choice_weighs_each_score_by_its_rows(test_rows, final, tmp_path):
    kept = Submissions(tmp_path)
    for name, cv, public in [("a", 0.1, 0.3), ("b", 0.2, 0.2), ("c", 0.3, 0.1)]:
        kept.current.write_text(name)
        kept.keep(name, metric="rmse", direction=-1, cv=cv, cv_rows=1000, test_rows=test_rows)
        kept.feedback(name, public)
    assert kept.table(public_share=0.3).query("final")["name"].tolist() == final
