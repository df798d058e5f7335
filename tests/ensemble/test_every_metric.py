"""Whatever the metric, the ensemble serves it, and the estimate is of what is submitted."""

import pickle

import numpy as np
import pytest
from ensemble_kit import add, add_noisy, draw, kind_of, link, make_runner

from medalist.competition.metrics.names import METRICS
from medalist.competition.scoring import ScoredRows
from medalist.ensemble.automatic import Automatic
from medalist.ensemble.average import Average, Vote
from medalist.ensemble.base import FittedCombination
from medalist.ensemble.blend import Blend
from medalist.ensemble.estimate import estimate
from medalist.ensemble.selection.bagged import Selection
from medalist.ensemble.stack import Stack
from medalist.model.learners.light_gbm import LightGBM
from medalist.model.learners.linear import Linear
from medalist.runtime.local import LocalExecutor


def pinball(truth, guess):
    return np.maximum(0.9 * (truth - guess), 0.1 * (guess - truth)).mean()


def too_low_is_worse(truth, guess):
    return np.mean(np.where(guess < truth, 8, 1) * np.square(truth - guess))


def share_within_one(truth, guess):
    return np.mean(np.abs(truth - guess - 1) < 1)


EVERY_METRIC = [*METRICS, "map@2", "pinball@0.9", "interval@0.9", pinball, too_low_is_worse, share_within_one]


def on_new_rows(runner, kind, signal, decoded):
    labels, groups = draw(kind, signal, np.random.default_rng(5)), np.arange(len(signal)) // 30
    c = runner.competition
    return ScoredRows(c.task, c.metric, labels, groups=groups if c.group else None).score(decoded)


@pytest.mark.parametrize("metric", EVERY_METRIC, ids=lambda metric: getattr(metric, "__name__", metric))
def test_the_submission_is_no_worse_than_its_best_member_and_cv_describes_it(tmp_path, metric):
    runner, kind = make_runner(tmp_path, metric, 1000, "group"), kind_of(metric)
    c, random = runner.competition, np.random.default_rng(2)

    def members(signal):
        """Two that smooth losses like, and sharper ones that are shifted or shrunk, which some metrics prefer."""
        noise = random.normal(size=(5, *signal.shape))
        blurred = [signal + 0.7 * noise[0], signal + 0.7 * noise[1], signal + 3 * noise[2]]
        return [link(kind, each) for each in [*blurred, signal + 0.1 * noise[3] + 0.8, signal / 4 + 0.02 * noise[4]]]

    trials = [add(runner, f"m{at}", each) for at, each in enumerate(members(c.rows[["a", "b", "c"]].to_numpy()))]
    final = Automatic().build(runner, trials)
    found = estimate(final, c, runner.folds)
    best = min(c.metric.loss(estimate(trial, c, runner.folds).cv) for trial in trials)
    assert c.metric.loss(found.cv) < best + 1.5 * found.error

    signal = random.normal(size=(6000, 3)) * 1.5
    answers = dict(zip([trial.key for trial in trials], members(signal), strict=True))
    decoded = found.decoder(FittedCombination.of(final, c)(answers))
    assert on_new_rows(runner, kind, signal, decoded) == pytest.approx(found.cv, abs=3.5 * found.error)


@pytest.fixture(scope="module")
def executor():
    with LocalExecutor(1) as executor:
        yield executor


@pytest.mark.parametrize("metric", ["ndcg@10", "interval@0.9", "c_index", "samples_f1", "pinball@0.9", "poisson"])
def test_every_ensemble_works_on_every_task(tmp_path, executor, metric):
    runner = make_runner(tmp_path, metric, 500, "group", executor)
    c = runner.competition
    trials = runner.run([Linear(), LightGBM(learning_rate=0.3, num_leaves=4)])
    ideal, useless = (c.metric.loss(estimate(t, c, runner.folds).cv) for t in add_noisy(runner, [0.0, 8.0]))
    useless = min(useless, ideal + 2 * abs(ideal))
    for ensemble in (Average(), Average(kind="rank"), Vote(), Selection(), Stack(), Blend()):
        trial = ensemble.build(runner, trials)
        assert c.metric.loss(estimate(trial, c, runner.folds).cv) < ideal + (useless - ideal) / 3, ensemble
        if trial.kind == "ensemble":
            fitted = pickle.loads(pickle.dumps(FittedCombination.of(trial, c)))
            assert fitted({t.key: t.predictions.test for t in trials}) == pytest.approx(
                trial.predictions.test, abs=1e-6
            )
