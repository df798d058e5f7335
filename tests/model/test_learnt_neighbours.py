import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from medalist import Model, ModernNCA
from medalist.model.learners.networks.modules import NeighbourNet, PeriodicEmbedding
from medalist.model.learners.networks.neighbours import NEAR_CELLS, Neighbours
from medalist.model.learners.networks.training import Trainer


@pytest.mark.parametrize(("patch_rows", "are_near"), [(32, True), (0, False)])
def test_a_batch_of_learnt_neighbours_holds_each_rows_near_rows(patch_rows, are_near):
    class Watched(NeighbourNet):
        def batch_loss(self, values, targets):
            batches.append(values[:, 0].sort().values)
            return super().batch_loss(values, targets)

    batches, rows = [], torch.linspace(-1, 1, 2048)[:, None]
    torch.manual_seed(0)
    network = Watched(PeriodicEmbedding(rows.numpy(), 1, 0.0), (8, 4), 0.0, "squared")
    Trainer(network, rows, rows, None, 2, 64, 1e-3, 0.0, seed=0, patch_rows=patch_rows).train(2)
    second_epoch = batches[32:]
    assert torch.equal(torch.cat(second_epoch).sort().values, rows[:, 0])
    gap = torch.cat([batch.diff() for batch in second_epoch]).median()
    assert (gap < 2 * (rows[1] - rows[0])) == are_near


@pytest.mark.parametrize(("rows", "tolerance"), [(1, 1e-4), (500, 1e-3), (6000, 0.02)])
def test_opening_only_near_cells_gives_the_mean_over_all_rows(rows, tolerance):
    random = np.random.default_rng(0)
    known, asked = (random.normal(0, 3, (count, 4)).astype(np.float32) for count in (rows, 300))
    targets, weights = np.sin(known[:, :2]), random.uniform(0.2, 2, rows)
    neighbours = Neighbours.of(torch.from_numpy(known), targets, weights)
    assert (len(neighbours.sizes) > NEAR_CELLS) == (rows == 6000)
    for sharpness, found in zip([1.0, 2.0], neighbours.predict(torch.from_numpy(asked), [1.0, 2.0]), strict=True):
        closeness = weights * np.exp(-sharpness * cdist(asked, known))
        assert np.abs(found - closeness @ targets / closeness.sum(axis=1, keepdims=True)).mean() < tolerance


def test_copies_of_one_row_and_a_row_far_from_all_get_the_mean():
    neighbours = Neighbours.of(torch.ones(400, 3), np.arange(400.0)[:, None] % 2, np.ones(400))
    assert neighbours.predict(torch.tensor([[1.0, 1, 1], [1e4, 0, 0]]), [1.0]) == pytest.approx(0.5, abs=1e-4)


def test_training_stops_once_it_only_learns_noise(make_runner):
    def noise(rows, targets):
        targets["y"] = np.random.default_rng(0).normal(size=len(targets)) + rows["a"][: len(targets)]

    (trial,) = make_runner(change=noise).run([Model(ModernNCA(epochs=100), splits=1)])
    assert trial.best_round <= 50
