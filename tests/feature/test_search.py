"""Feature search and the original data set, driven as the scheduler drives them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from feature_kit import assert_same_block, new_rows, toy

import medalist
from medalist.competition.metrics.names import resolve_metric
from medalist.competition.task import Task
from medalist.feature import FeatureSet, LabelEncoding, Numbers, OriginalEncoding, PerSplit
from medalist.feature.engine.library import default_features
from medalist.feature.per_split import searched_features
from medalist.feature.search.residuals import Residuals
from medalist.feature.search.terms import INPUT, Term
from medalist.feature.store import FeatureStore, compute_now
from medalist.model import LightGBM
from medalist.model.training.runner import TrialRunner
from medalist.model.trials.provenance import DefaultSet
from medalist.model.trials.store import TrialStore
from medalist.runtime.local import LocalExecutor
from medalist.runtime.spec import revive
from medalist.scheduling.budget import Budget
from medalist.scheduling.feature_search.next_round import NextRound, stored_rounds
from medalist.scheduling.feature_search.original import OriginalData
from medalist.scheduling.feature_search.proposer import FeatureSearch
from medalist.scheduling.proposer import RunState
from medalist.splitter.base import resolve_splitter
from medalist.splitter.folds import FULL

N_TRAIN, N_ROWS = 1500, 1800
BINARY = Task.of("binary", ("y",), ("0", "1"))


@pytest.fixture(scope="module")
def executor():
    with LocalExecutor(1) as executor:
        yield executor


@pytest.fixture
def begin(tmp_path, executor):
    """Opens an output folder, fits one booster, and returns the run's state."""

    def begin(c, splitter="kfold:folds=3", folder="out", features=None, folds=None):
        folds, out = folds or resolve_splitter(splitter).split(c), tmp_path / folder
        store = FeatureStore(out / "features", out / "scratch", c, folds, executor)
        sets = {"default": features or FeatureSet([Numbers(), LabelEncoding()])}
        runner = TrialRunner(c, folds, executor, store, TrialStore(out / "trials", c, folds), sets)
        runner.clock = replace(runner.clock, limit=10_000)
        runner.run([LightGBM(learning_rate=0.3, num_leaves=8, colsample_bytree=0.8, rounds=60)])
        return weighed(RunState(runner, Budget(runner), [].append))

    return begin


def weighed(state):
    state.weights = {min(state.runner.trials.usable(), key=state.runner.trials.loss): 1.0}
    return state


def step(source, state):
    """Start the first action on offer, and return what it ends with."""
    action = next(iter(source.propose(state)))
    assert action.gain > 0
    assert action.cost > 0
    result = action.start().result()
    weighed(state)
    return result


def first_round(state):
    search = FeatureSearch()
    step(search, state)
    return step(search, state)


def found(trial, runner, split):
    features = [f for f in revive(trial.recipe["features"]) if isinstance(f, PerSplit)]
    return [name for block in runner.blocks(features, split) for name in block.load(block.path)]


def planted():
    """The target has an effect for each pair of shop and item, and one of a ratio. Shallow trees miss both."""
    random = np.random.default_rng(0)
    shop, item, kind = random.integers(0, 12, (3, N_ROWS))
    a, b, c = random.lognormal(size=(3, N_ROWS))
    y = random.normal(size=(12, 12))[shop, item] + np.sin(3 * np.log(a / b)) + random.normal(0, 0.3, N_ROWS)
    columns = {"shop": shop.astype(str), "item": item.astype(str), "kind": kind.astype(str), "a": a, "b": b, "c": c}
    columns["c"][:3] = np.nan, np.inf, 0
    columns["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(N_ROWS) // 10, "D")
    return toy(columns, y[:N_TRAIN])


def test_a_planted_cross_and_ratio_are_found_and_lower_the_error(begin):
    state = begin(planted())
    (plain,), trial = state.runner.trials.usable(), first_round(state)
    assert trial.score < 0.75 * plain.score
    for split in (0, 1, 2, FULL):
        assert {"item × shop target mean", "a / b"} <= set(found(trial, state.runner, split))
    cached = state.runner.features.folder.glob("*.arrow")
    assert sum(pd.read_feather(path).shape[1] for path in cached) < 100  # Of several hundred candidates a split.


def test_a_splits_validation_labels_do_not_reach_its_features(begin):
    c = planted()
    first = begin(c)
    folds, labels = first.runner.folds, c.labels.copy()
    labels[folds.valid(0)] = 5 * c.rows["c"].to_numpy()[folds.valid(0), None].clip(0, 9).round() % 7
    second = begin(replace(c, labels=np.nan_to_num(labels)), folder="other", folds=folds)

    def matrices(state):
        features = revive(first_round(state).recipe["features"])
        blocks = ([b.load(b.path) for b in state.runner.blocks(features, split)] for split in (0, 1))
        return [pd.concat([block for block in each if block.shape[1]], axis=1) for each in blocks]

    before, after = matrices(first), matrices(second)
    pd.testing.assert_frame_equal(before[0], after[0])
    assert list(before[1]) != list(after[1])


def test_cv_stays_at_chance_with_shuffled_labels_while_a_choice_on_all_rows_does_not(begin):
    random = np.random.default_rng(1)
    columns = {f"k{n}": random.integers(0, 6, 700).astype(str) for n in range(14)}
    c = toy(columns, random.permutation(np.arange(600) % 2), task=BINARY)
    c = replace(c, metric=medalist.AUC())
    state = begin(c, "kfold:folds=5")
    trial = first_round(state)
    assert trial.score < 0.55
    # Each split's choice saw the other splits' validation labels, so pooling them is the leak that is avoided.
    pooled = [f for slot in revive(trial.recipe["features"])[2:] for f in slot.choices.values()]
    own, leaked = state.runner.run(
        medalist.Model(medalist.Linear(form="scaled"), features)
        for features in (revive(trial.recipe["features"])[2:], pooled)
    )
    assert own.score < 0.55 < leaked.score


def test_a_second_run_goes_on_from_the_first(begin):
    first_round(begin(planted()))
    state, search, said = begin(planted()), FeatureSearch(), []
    state.say = said.append
    plain = found(step(search, state), state.runner, 0)
    assert "a / b" in plain
    assert not [name for name in plain if "target" in name]
    step(search, state)
    assert "round 2" in said[0]
    names = found(step(search, state), state.runner, 0)
    assert "a / b" in names
    assert len(names) == len(set(names)) > len(plain) + 5


def test_a_damaged_record_starts_the_search_again(begin, tmp_path):
    trial = first_round(begin(planted()))
    next((tmp_path / "out" / "feature_search").iterdir()).write_text('{"rounds": [[[[1')
    state, said = begin(planted()), []
    state.say = said.append
    step(FeatureSearch(), state)
    assert "round 1" in said[0]
    assert trial.key in {t.key for t in state.runner.trials.usable()}


def test_winners_score_new_rows_and_can_be_pasted(begin):
    c = planted()
    folds = resolve_splitter("kfold:folds=3").split(c)
    state = begin(c, features=FeatureSet(default_features(c, folds)), folds=folds)
    recipe = first_round(state).recipe
    features = [f for f in revive(recipe["features"]) if isinstance(f, PerSplit)]
    again = state.runner.features.fitted([(f, 1) for f in features]).transform(new_rows(c, c.test_rows))
    for new, block in zip(again, state.runner.blocks(features, 1), strict=True):
        assert_same_block(new, block.load(block.path), c.test_rows)
    finals = searched_features(2 * recipe["features"])
    assert repr(finals) == repr([f.final for f in features if f.final]) != "[]"
    public = {name: getattr(medalist, name) for name in {*medalist.feature.__all__} & {*medalist.__all__}}
    pasted = eval(repr(finals), public)
    for ours, theirs in zip(compute_now(finals, c, folds), compute_now(pasted, c, folds), strict=True):
        pd.testing.assert_frame_equal(ours, theirs)


def test_other_folds_get_none_of_the_choices(begin):
    trial = first_round(begin(planted()))
    other = begin(planted(), "kfold:folds=4", "other").runner
    blocks = other.blocks(revive(trial.recipe["features"])[2:], 0)
    assert {block.load(block.path).shape for block in blocks} == {(N_ROWS, 0)}


def test_a_winner_that_fails_costs_only_itself(begin):
    state = begin(planted())
    a, b, shop = (Term("column", (), INPUT, name) for name in ("a", "b", "shop"))
    good, bad = Term("/", (a, b)), Term("/", (a, shop))
    search = NextRound(state.runner, stored_rounds(state.runner), state.runner.size(medalist.Model(LightGBM())))
    assert search.computable({good: 0.1, bad: 0.2}, 0) == {good: 0.1}


def test_time_folds_get_no_statistic_of_later_rows(begin):
    state = begin(planted(), "time:by=day")
    names = found(first_round(state), state.runner, FULL)
    assert "item × shop target mean" in names
    assert not [name for name in names if " count" in name or " per " in name]


@pytest.mark.parametrize("kind", ["multiclass", "two targets", "survival"])
def test_other_tasks_find_the_planted_cross(begin, kind):
    c = planted()
    y = c.labels
    task, labels, metric = {
        "multiclass": (Task.of("multiclass", ("y",), tuple("abcd")), np.digitize(y, [-1, 0, 1]), medalist.Mlogloss()),
        "two targets": (Task.of("regression", ("y", "z")), np.hstack([y, -y]), medalist.RMSE()),
        "survival": (Task.of("survival", ("event", "t")), np.hstack([y < 2, np.exp(y)]), resolve_metric("c_index")),
    }[kind]
    state = begin(replace(c, task=task, labels=labels.astype(float), metric=metric))
    assert any(name.startswith("item × shop target") for name in found(first_round(state), state.runner, 0))


def test_a_key_that_only_names_what_the_folds_keep_together_gains_nothing():
    random = np.random.default_rng(0)
    customers, even = np.arange(2000) // 10, np.ones(2000)
    residuals = (random.normal(size=200)[customers] + random.normal(0, 0.1, 2000))[:, None]
    assert Residuals(residuals, even, even, [500] * 4).gain(customers) == 0
    mixed = random.permutation(2000)
    assert Residuals(residuals[mixed], even, even, [500] * 4).gain(customers[mixed]) > 100


def test_the_users_choice_of_features_is_kept_to(begin):
    own = [Numbers(), LabelEncoding()]
    assert not list(FeatureSearch().propose(begin(planted(), features=DefaultSet(own))))
    state = begin(planted(), features=DefaultSet(own, None, own, ["TargetEncoding"]))
    names = found(first_round(state), state.runner, 0)
    assert names
    assert not [name for name in names if "target" in name]


def with_original(flipped=False):
    """Few training rows, and many outside ones with the same effect for each shop, or the opposite one."""
    random = np.random.default_rng(0)
    shop = random.integers(0, 150, 3300)
    y = random.normal(size=150)[shop] + random.normal(0, 0.3, 3300)
    c = toy({"shop": shop.astype(str), "x": random.normal(size=3300)}, y[:200])
    return replace(c, n_test=100, extra_labels=y[300:, None] * (-1 if flipped else 1))


@pytest.mark.parametrize("flipped", [False, True])
def test_original_rows_are_tried_as_rows_and_as_statistics(begin, flipped):
    state, source = begin(with_original(flipped)), OriginalData()
    (plain,) = state.runner.trials.usable()
    _, as_rows, as_statistics = (step(source, state) for _ in range(3))
    assert (as_rows.score < 0.8 * plain.score) != flipped
    assert as_statistics.score < 0.6 * plain.score
    assert not list(source.propose(state))
    later, source = begin(with_original(flipped)), OriginalData()
    step(source, later)
    assert not list(source.propose(later))


def test_original_statistics_use_outside_labels_alone_and_are_blank_for_those_rows():
    c = with_original()
    folds = resolve_splitter("kfold:folds=3").split(c)
    (block,), (same,) = (
        compute_now([OriginalEncoding("shop", smoothing=0)], one, folds) for one in (c, replace(c, labels=-c.labels))
    )
    pd.testing.assert_frame_equal(block, same)
    outside = pd.Series(c.extra_labels[:, 0] - c.extra_labels.mean()).groupby(c.rows["shop"][300:].to_numpy()).mean()
    np.testing.assert_allclose(block.iloc[:300, 0], outside[c.rows["shop"][:300]], atol=1e-5)
    assert block.iloc[300:, 0].isna().all()
