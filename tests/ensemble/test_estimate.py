import numpy as np
import pytest
from ensemble_kit import add, add_noisy, make_runner
from sklearn.metrics import f1_score

from medalist.ensemble.estimate import estimate


@pytest.mark.parametrize(("n", "folds"), [(1000, "random"), (1000, "repeats"), (30_000, "random")])
def test_the_error_of_a_mean_is_the_textbook_one(tmp_path, n, folds):
    runner = make_runner(tmp_path, "mae", n, folds)
    errors = np.abs(runner.competition.labels - 10)
    found = estimate(add(runner, "flat", np.full(n + 200, 10.0)), runner.competition, runner.folds)
    assert found.cv == pytest.approx(errors.mean())
    assert found.error == pytest.approx(errors.std() / np.sqrt(n), rel=0.2)


def test_groups_are_resampled_whole(tmp_path):
    by_group = np.random.default_rng(0).exponential(size=50)
    runner = make_runner(tmp_path, "mae", 1500, "group", labels=np.tile(by_group, 30)[:, None])
    found = estimate(add(runner, "flat", np.zeros(1700)), runner.competition, runner.folds)
    assert found.error == pytest.approx(by_group.std(ddof=1) / np.sqrt(50), rel=0.2)


def test_a_threshold_is_never_scored_on_the_rows_that_chose_it(tmp_path):
    runner = make_runner(tmp_path, "f1", 300)
    competition, labels = runner.competition, runner.competition.labels[runner.folds.scored_rows]
    trials = add_noisy(runner, [1.0] * 8)
    found = [estimate(trial, competition, runner.folds) for trial in trials]
    assert np.mean([each.cv for each in found]) < np.mean([trial.score for trial in trials])
    valid, (choosing, scored) = trials[0].predictions.valid, runner.folds.held_back()[0]
    decoder = competition.metric.fit_decoder(competition.task, labels[choosing], valid[choosing])
    assert np.array_equal(found[0].decoded[scored], decoder(valid[scored]))
    assert found[0].cv == pytest.approx(f1_score(labels, found[0].decoded))
    assert f1_score(labels, found[0].decoder(valid)) == pytest.approx(trials[0].score)


def test_a_model_that_predicts_its_training_mean_is_at_chance_not_below(tmp_path):
    runner = make_runner(tmp_path, "auc", 200)
    means = np.array([runner.competition.labels[runner.folds.train(split)].mean() for split in range(5)])
    trial = add(runner, "mean", means[np.arange(400) % 5])
    assert trial.score < 0.48
    assert estimate(trial, runner.competition, runner.folds).cv == pytest.approx(0.5)
