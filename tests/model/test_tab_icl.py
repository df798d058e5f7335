"""On tiny checkpoints with random weights: these tests show that it loads and predicts, and nothing of its score."""

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from tabicl._model.tabicl import TabICL as Network

from medalist import InputError, Linear, TabICL
from medalist.model.learners.tab_icl import CLASSIFIER, REPOSITORY
from medalist.runtime.clock import Clock
from medalist.scheduling.budget import Budget
from medalist.scheduling.pretrained_tables import PretrainedTables
from medalist.scheduling.proposer import RunState


def save_checkpoint(path, classifies):
    blocks = {
        f"{part}_{name}": count for part in ("col", "row", "icl") for name, count in [("num_blocks", 1), ("nhead", 2)]
    }
    config = {"max_classes": 10 if classifies else 0, "num_quantiles": 99, "embed_dim": 8, "col_num_inds": 4, **blocks}
    torch.manual_seed(0)
    network = Network(**config)
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save({"config": config, "state_dict": network.state_dict()}, path)
    return path


@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_it_predicts_and_its_kept_model_needs_no_checkpoint(make_runner, tmp_path, task):
    runner, path = make_runner(task), save_checkpoint(tmp_path / "tiny.ckpt", task != "regression")
    (trial,) = runner.run([TabICL(model_path=path, n_estimators=1)])
    assert (trial.status, trial.reason) == ("finished", "")
    assert trial.predictions.test.shape == (150, runner.competition.task.width) and trial.predictions.test.std(0).all()
    path.unlink()
    np.testing.assert_allclose(runner.predict_kept(trial), trial.predictions.test, rtol=1e-3, atol=1e-4)


def test_a_missing_checkpoint_is_named(make_runner):
    with pytest.raises(InputError, match=r"nowhere\.ckpt"):
        make_runner().run([TabICL(model_path="nowhere.ckpt")])


@pytest.mark.parametrize(
    ("is_cached", "seconds", "line"),
    [(True, 600, None), (False, 600, "could not be downloaded"), (True, 2, "more time")],
)
def test_the_default_run_offers_it_or_says_why_not(make_runner, tmp_path, monkeypatch, is_cached, seconds, line):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    if is_cached:
        folder = tmp_path / "hub" / f"models--{REPOSITORY.replace('/', '--')}"
        save_checkpoint(folder / "snapshots" / "main" / CLASSIFIER, classifies=True)
    runner, said, proposer = make_runner("binary"), [], PretrainedTables()
    weights = {runner.run([Linear()])[0]: 1.0}
    runner.clock = Clock(seconds)
    state = RunState(runner, Budget(runner), said.append, weights)
    for fetching in list(proposer.propose(state)):
        fetching.start().result()
    assert len(list(proposer.propose(state))) == (line is None)
    assert [line in text for text in said] == [True] * bool(line)
