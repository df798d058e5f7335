import numpy as np
import pytest

from medalist import Discriminant, GaussianProcess, LightGBM, Model, ModernNCA
from medalist.model.learners.gaussian_process.kernel import Kernel, cholesky, invert


def test_the_gradients_are_those_of_the_marginal_likelihood():
    random = np.random.default_rng(0)
    rows, factors = random.normal(size=(60, 3)).astype(np.float32), random.uniform(0.5, 2, 60).astype(np.float32)
    targets = np.sin(2 * rows[:, :2]) * rows[:, 2:]
    kernel = Kernel(rows, np.array([0, 1, 1]), bins=3, rotates=True, signal=0.8)

    def loss():
        embedded = kernel.embed(rows)
        matrix = kernel(embedded, embedded).astype(float) + np.diag(kernel.variances[2] * factors)
        return (np.sum(targets * np.linalg.solve(matrix, targets)) / 2 + np.linalg.slogdet(matrix)[1]) / (2 * 60)

    for name, gradient in kernel.gradients(rows, targets, factors).items():
        direction = gradient / np.linalg.norm(gradient)
        kernel.parameters[name] += 0.02 * direction
        above = loss()
        kernel.parameters[name] -= 0.04 * direction
        below = loss()
        kernel.parameters[name] += 0.02 * direction
        assert (above - below) / 0.04 == pytest.approx(np.linalg.norm(gradient), rel=0.1), name


def smooth_interaction(rows, targets):
    targets["y"] = np.sin(2 * rows["a"]) * rows["b"]


def test_it_beats_trees_on_a_smooth_interaction_and_mutes_noise(make_runner):
    approximate = GaussianProcess(exact_rows=10, landmarks=30, expert_rows=120)
    trees, exact, experts = make_runner(change=smooth_interaction).run([LightGBM(), GaussianProcess(), approximate])
    assert max(exact.score, experts.score) < 0.6 * trees.score
    assert exact.importances["a"] > 5 * exact.importances.get("noise", 0)


LEARN_FROM_VALID = [GaussianProcess(steps=10), GaussianProcess(steps=10, exact_rows=10), ModernNCA(epochs=3)]


@pytest.mark.parametrize("task", ["regression", "binary"])
@pytest.mark.parametrize("learner", LEARN_FROM_VALID, ids=repr)
def test_a_validation_label_reaches_the_test_rows_but_not_its_own_prediction(make_runner, learner, task):
    runner = make_runner(task, splitter="kfold:folds=3")
    row = runner.folds.valid(0)[0]

    def flip(rows, targets):
        targets.loc[row, "y"] = 1 - targets.loc[row, "y"]

    changed = make_runner(task, flip, folder="changed")
    assert row in changed.folds.valid(0)
    before, after = (each.run([Model(learner, splits=1)])[0].predictions for each in (runner, changed))
    np.testing.assert_allclose(after.valid[0], before.valid[0], atol=1e-4)
    assert np.abs(after.test - before.test).max() > 1e-3


@pytest.mark.parametrize("learner", [GaussianProcess(steps=10), Discriminant()], ids=repr)
def test_classes_that_separate_do_not_make_it_sure_of_everything(make_runner, learner):
    def separate(rows, targets):
        rows["a"] = np.arange(len(rows)) % 3 + rows["a"] / 10
        targets["y"] = np.array(["k", "m", "z"])[np.arange(len(rows)) % 3]

    (trial,) = make_runner("multiclass", separate).run([learner])
    assert 2e-4 < trial.score < 0.03


@pytest.mark.parametrize("rows", [5, 201])
def test_a_matrix_is_inverted_from_its_factor(rows):
    values = np.random.default_rng(0).normal(size=(rows, 2 * rows)).astype(np.float32)
    matrix = values @ values.T
    np.testing.assert_allclose(invert(cholesky(matrix.copy(), 0.0)) @ matrix, np.eye(rows), atol=1e-4)
