import numpy as np
import pytest
from sklearn.metrics import mean_pinball_loss

from medalist.model.learners.light_gbm import LightGBM
from medalist.model.learners.xg_boost import XGBoost
from medalist.model.model import Model


def rounds_and_answers(runner, learner):
    (trial,) = runner.run([Model(learner)])
    assert trial.status == "finished", trial.reason
    return np.mean(trial.rounds), trial.predictions.test[:, 0]


@pytest.mark.parametrize("kind", [LightGBM, XGBoost])
def test_early_stopping_follows_an_objective_that_is_a_function(make_runner, kind):
    def far_above(labels, raw):
        return raw - (labels + 5), np.ones(len(labels))

    runner = make_runner()
    answers = rounds_and_answers(runner, kind(objective=far_above))[1]
    assert (answers - runner.answers["y"]).mean() == pytest.approx(5, abs=0.3)


def test_early_stopping_follows_a_named_objective_whatever_the_metric(make_runner):
    learner = LightGBM(objective="quantile", alpha=0.98)
    by_rmse, by_pinball = make_runner(), make_runner(metric="pinball@0.98", folder="other")
    (rounds, answers), (own_rounds, own) = (rounds_and_answers(runner, learner) for runner in (by_rmse, by_pinball))
    assert rounds == own_rounds
    assert answers == pytest.approx(own)
    truth = by_rmse.answers["y"]
    constant = np.full(len(truth), truth.quantile(0.98))
    assert mean_pinball_loss(truth, answers, alpha=0.98) < 0.8 * mean_pinball_loss(truth, constant, alpha=0.98)


def test_mape_does_not_depend_on_the_scale_of_the_target(make_runner):
    def score(scale):
        def rescale(rows, targets):
            targets["y"] = np.exp(targets["y"] / 2) * scale

        return make_runner(change=rescale, metric="mape", folder=str(scale)).run([Model(LightGBM())])[0].score

    assert [score(1e-4), score(1e6)] == pytest.approx([score(1.0)] * 2, rel=0.02)
