"""What the default run does with pretrained models. No test depends on the clock: the limits are far off."""

import numpy as np
import pytest
from feature_kit import toy

from medalist import InputError, LightGBM, Model, Transformer
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.text import reading
from medalist.feature.text.reading import Reading
from medalist.model.learners.transformer.costs import Speed
from medalist.model.learners.transformer.plans import Workload
from medalist.runtime.clock import Clock
from medalist.scheduling.budget import Budget
from medalist.scheduling.proposer import RunState
from medalist.scheduling.text.proposer import PretrainedText
from medalist.splitter.folds import FoldKind

LONG = 100_000


def exhaust(runner, proposer, weights=None):
    """Take every action that is offered, after a first model. Return what was said and how many there were."""
    runner.run([LightGBM(rounds=10, learning_rate=0.3)])
    said, taken = [], 0
    state = RunState(runner, Budget(runner) if runner.clock.is_limited else None, said.append, weights or {})
    while action := next(iter(proposer.propose(state)), None):
        assert action.gain > 0 and 0 < action.cost < state.budget.free and taken < 10
        action.start().result()
        taken += 1
    return said, taken


def test_a_long_run_embeds_and_fine_tunes_and_a_second_one_repeats_nothing(make_runner, tiny):
    runner = make_runner(limit=LONG)
    assert exhaust(runner, PretrainedText(tiny))[0] == []
    made = [trial.learner for trial in runner.trials.usable() if trial.search]
    assert sorted(made) == ["lightgbm", "linear", "svm", "transformer"]
    assert exhaust(make_runner(limit=LONG), PretrainedText(tiny)) == ([], 0)


def test_a_model_that_earns_weight_is_validated_on_the_other_splits_and_kept(make_runner, tiny):
    runner = make_runner(limit=LONG, folds=3)
    model = Model(Transformer("review", model=tiny, epochs=1), splits=1)
    first = runner.start(model, search=f"tuned {tiny}", step=99).result()
    exhaust(runner, PretrainedText(tiny), {first: 0.5})
    (whole,) = [trial for trial in runner.trials.usable() if trial.learner == "transformer"]
    assert whole.extends == first.key and None not in whole.split_scores
    assert sorted(runner.trials.models.load(whole.key)) == [0, 1, 2]


@pytest.mark.parametrize(("limit", "model"), [(np.inf, None), (LONG, False)])
def test_nothing_is_offered_in_a_counted_run_or_when_turned_off(make_runner, offline, limit, model):
    assert exhaust(make_runner(limit=limit), PretrainedText(model)) == ([], 0)


def test_nothing_is_offered_in_the_last_seconds(make_runner, offline):
    runner = make_runner()
    runner.run([LightGBM(rounds=10, learning_rate=0.3)])  # Before the clock starts, however slow the machine is.
    runner.clock = Clock(5)
    assert exhaust(runner, PretrainedText()) == ([], 0)


def test_nothing_is_offered_where_the_text_does_not_matter(make_runner, offline):
    runner = make_runner(lambda rows, mood: {"y": rows["size"]}, limit=LONG)
    assert exhaust(runner, PretrainedText()) == ([], 0)


def test_offline_the_run_says_one_line_and_goes_on(make_runner, offline):
    (line,), taken = exhaust(make_runner(limit=LONG), PretrainedText())
    assert line.startswith("Going on without") and "could not be downloaded" in line and taken == 1


def test_even_a_short_run_learns_from_static_embeddings(make_runner, static, monkeypatch):
    monkeypatch.setattr("medalist.scheduling.text.proposer.STATIC_ENGLISH", static)
    monkeypatch.setattr("medalist.scheduling.text.encoders.LEAST_SECONDS", 2 * LONG)
    runner = make_runner(limit=LONG)
    exhaust(runner, PretrainedText())
    made = {trial.learner: trial.score for trial in runner.trials.usable() if trial.search}
    assert sorted(made) == ["lightgbm", "linear", "svm"] and made["linear"] < 0.3


def test_a_wrong_folder_is_refused_at_once(tmp_path):
    with pytest.raises(InputError, match=r"has no config\.json"):
        PretrainedText(tmp_path)


def reading_of(columns):
    c = toy(columns, text=columns)
    return Reading.of(DataProfile(Data.of(c), c.task, FoldKind()))


@pytest.mark.parametrize(
    ("text", "model"),
    [
        ("The café was full of people and it took an hour", reading.SMALL_ENGLISH),
        ("Stainless Steel Hex Bolt 25-Pack", reading.SMALL_ENGLISH),
        ("Makanan ini tidak enak dan pelayanan yang lambat", reading.SMALL_MULTILINGUAL),
        ("Das Essen ist kalt und der Kellner kam nicht", reading.SMALL_MULTILINGUAL),
        ("送餐太慢了，味道一般", reading.SMALL_MULTILINGUAL),
    ],
)
def test_the_model_suits_the_language(text, model):
    assert reading_of({"t": [f"{text} {n}" for n in range(20)]}).models()[0] == model


def test_a_search_is_read_as_a_pair_but_a_tag_is_left_out():
    things = np.repeat(["hammer", "garden", "window", "carpet", "ladder"], 8)
    titles = [f"{thing if n % 3 else 'steel'} number {n} in a box" for n, thing in enumerate(things)]
    search = reading_of({"title": titles, "query": things})
    assert search.columns == ["query", "title"] and search.models()[1] == reading.SMALL_RERANKER
    assert reading_of({"tag": things, "post": [f"my {t} number {n}" for n, t in enumerate(things)]}).columns == ["post"]


@pytest.mark.parametrize("rows", [4000, 40_000, 400_000])
def test_more_time_never_buys_less_training(rows):
    work, speed = (
        Workload(rows, rows // 4, rows // 10, 5, False, side_by_side=2, is_pair=True),
        Speed(6, 384, 25, 1.2e-5),
    )
    assert work.best_plan(speed, 10, 5) is None
    limits = np.geomspace(20, 1e5, 40)
    plans = [(plan, limit) for limit in limits if (plan := work.best_plan(speed, limit, 0.6 * limit))]
    assert all(plan.cost <= limit and plan.wall <= 0.6 * limit for plan, limit in plans)
    training = [plan.layers * plan.epochs * (plan.sample or rows) for plan, _ in plans]
    assert training == sorted(training) and (plans[-1][0].layers, plans[-1][0].splits) == (6, 5)
