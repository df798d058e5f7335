"""Fits on a real GPU. They are skipped on a machine that has none."""

import numpy as np
import pytest

from medalist import CatBoost, ModernNCA, NeuralNet, RealMLP, TabM, XGBoost
from medalist.runtime.machine import usable_gpus

pytestmark = pytest.mark.skipif(not usable_gpus(), reason="this machine has no GPU")

LEARNERS = [
    NeuralNet(),
    RealMLP(),
    TabM(shared=True),
    ModernNCA(),
    XGBoost(device="cuda", learning_rate=0.2),
    CatBoost(task_type="GPU", learning_rate=0.2, rounds=150),
]


@pytest.mark.parametrize(("task", "most"), [("regression", 0.6), ("binary", 0.35), ("multiclass", 0.55)])
@pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: learner.name)
def test_it_learns_on_the_gpu_and_its_kept_model_predicts_without_one(make_runner, learner, task, most):
    runner = make_runner(task)
    (trial,) = runner.run([learner])
    assert (trial.status, trial.reason) == ("finished", "")
    assert trial.score < most
    np.testing.assert_allclose(runner.predict_kept(trial), trial.predictions.test, rtol=1e-3, atol=1e-3)
