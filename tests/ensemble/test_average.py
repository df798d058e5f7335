import numpy as np
import pytest
from ensemble_kit import KINDS, add, add_noisy, make_runner
from scipy.stats import gmean, rankdata

from medalist.ensemble.average import Average, Vote
from medalist.ensemble.base import recombine
from medalist.ensemble.postprocess import PostProcess
from medalist.ensemble.selection.bagged import Selection
from medalist.runtime.errors import InputError
from medalist.runtime.keys import content_key


def answers_of(trials):
    return np.array([trial.predictions.test for trial in trials], float)


def test_plain_and_geometric_means_with_weights(tmp_path):
    runner = make_runner(tmp_path)
    trials = add_noisy(runner, [0.5, 1.0, 1.0])
    plain, geometric = (Average(["m2", "m0"], [3, 1], kind).build(runner, trials) for kind in ("plain", "geometric"))
    chosen = answers_of(trials)[[2, 0]]
    assert plain.members == {trials[2].key: 0.75, trials[0].key: 0.25}
    assert plain.predictions.test == pytest.approx(np.average(chosen, 0, [3, 1]))
    assert geometric.predictions.test == pytest.approx(gmean(chosen, 0, weights=np.array([3, 1])[:, None, None]))


def test_rmsle_is_averaged_in_logarithms(tmp_path):
    runner = make_runner(tmp_path, "rmsle")
    trials = [add(runner, "low", np.full(1700, 0.0)), add(runner, "high", np.full(1700, 99.0))]
    assert Average().build(runner, trials).predictions.test == pytest.approx(9.0)


def test_a_rank_average_follows_the_mean_rank_in_any_row_order(tmp_path):
    runner = make_runner(tmp_path, "auc")
    first, second = np.random.default_rng(0).random((2, 1700)).round(2)
    trials = [add(runner, "wide", first), add(runner, "narrow", 0.5 + second / 1000)]
    trial = Average(kind="rank").build(runner, trials)
    mean_rank, test = rankdata(answers_of(trials), axis=1).mean(axis=0)[:, 0], trial.predictions.test[:, 0]
    assert np.corrcoef(rankdata(test), rankdata(mean_rank))[0, 1] > 0.999
    backwards = {member.key: member.predictions.test[::-1] for member in trials}
    assert recombine(trial, backwards, runner.competition)[::-1, 0] == pytest.approx(test)


def test_hard_soft_and_weighted_votes(tmp_path):
    runner = make_runner(tmp_path, "mlogloss")
    opinions = {"x": [0.4, 0.35, 0.25], "y": [0.4, 0.3, 0.3], "z": [0.0, 1.0, 0.0]}
    trials = [add(runner, name, np.tile(row, (1700, 1))) for name, row in opinions.items()]

    def tally(*args, **options):
        return Vote(*args, **options).build(runner, trials).predictions.test[0]

    assert tally() == pytest.approx([2 / 3, 1 / 3, 0], abs=1e-4)
    assert tally(kind="soft") == pytest.approx([0.8 / 3, 1.65 / 3, 0.55 / 3])
    assert tally(["x", "y", "z"], [1, 1, 3]) == pytest.approx([0.4, 0.6, 0], abs=1e-4)
    assert tally(["x", "z"]).argmax() == 1


def test_a_hard_vote_on_numbers_is_the_median(tmp_path):
    runner = make_runner(tmp_path)
    trials = add_noisy(runner, [1.0] * 3)
    assert Vote().build(runner, trials).predictions.test == pytest.approx(np.median(answers_of(trials), axis=0))


@pytest.mark.parametrize("metric", ["rmsle", "auc", "mlogloss", "qwk"])
def test_every_kind_helps_on_every_task(tmp_path, metric):
    runner = make_runner(tmp_path, metric)
    trials = add_noisy(runner, [1.5] * 7)
    for ensemble in (Average(), Average(kind="rank"), Average(kind="geometric"), Vote(kind="soft")):
        trial = ensemble.build(runner, trials)
        assert runner.trials.loss(trial) < min(map(runner.trials.loss, trials))
        if KINDS[metric] == "multiclass":
            assert trial.predictions.test.sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_members_by_count_name_and_nesting(tmp_path):
    runner = make_runner(tmp_path)
    trials = add_noisy(runner, [2.0, 0.5, 1.0, 3.0])
    inner = Average(2).build(runner, trials)
    outer = Selection([Average(2), trials[0].name, trials[3]]).build(runner, trials)
    assert set(inner.members) == {trials[1].key, trials[2].key}
    assert (max(outer.members, key=outer.members.get), outer.level) == (inner.key, 2)


def test_post_processing_is_scored_out_of_fold_and_applied_to_the_test_rows(tmp_path):
    def correct(predictions, rows):
        return predictions + rows["a"]

    runner = make_runner(tmp_path)
    flat = add(runner, "flat", np.full(1700, 10.0))
    trial = PostProcess(function=correct).build(runner, [flat])
    again = recombine(trial, {flat.key: flat.predictions.test}, runner.competition, {content_key(correct): correct}.get)
    assert trial.score == pytest.approx(0.5, abs=0.03)
    assert trial.predictions.test[:, 0] == pytest.approx(10 + runner.competition.rows["a"][1500:].to_numpy())
    assert again == pytest.approx(trial.predictions.test)


@pytest.mark.parametrize(
    ("ensemble", "message"),
    [
        (Average("m9"), "no finished trial or learner 'm9'"),
        (Average([]), "no finished trial"),
        (Average(weights=[1]), "one weight for each"),
        (Average(kind="median"), "kind of average"),
        (Average(kind="geometric"), "never negative"),
        (Vote(weights=[1, -1]), "none negative"),
        (PostProcess(function=lambda predictions, rows: predictions[1:]), "shape it was given"),
    ],
)
def test_bad_settings_are_named(tmp_path, ensemble, message):
    runner = make_runner(tmp_path, labels=np.linspace(-1, 1, 1500)[:, None])
    with pytest.raises(InputError, match=message):
        ensemble.build(runner, add_noisy(runner, [1.0, 1.0]))
