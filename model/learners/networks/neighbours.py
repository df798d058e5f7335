"""Predicting from softly weighed neighbours, without measuring the distance to each of them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from scipy.cluster.vq import kmeans2
from torch import Tensor

NEAR_CELLS = 16
LEAST_CELL_ROWS = 80
PAIRS_AT_ONCE = 2**22
"""Of a row to predict and a cell."""
WIDEST_EXPONENT = 40
"""Beyond it a weight could overflow, or become a subnormal number, which is very slow."""


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Labelled rows in cells. As in the Barnes-Hut method, only near cells are opened, and a far one counts as one row.

    Args:
        places: The rows' coordinates, cell after cell.
        answers: Each row's weight times its target, and then the weight alone.
        sizes: The rows of each cell.
    """

    places: Tensor
    answers: Tensor
    sizes: list[int]

    @classmethod
    def of(cls, places: Tensor, targets: np.ndarray, weights: np.ndarray) -> Self:
        """Sort rows into cells by k-means.

        Args:
            places: The rows' coordinates.
            targets: Their ideal predictions.
            weights: Their weights.
        """
        points = places.cpu().numpy()
        count = 1 + min(len(points) // LEAST_CELL_ROWS, int(2 * len(points) ** 0.5))
        cells = kmeans2(points, np.unique(points[:: len(points) // count], axis=0), iter=3, minit="matrix")[1]
        order = np.argsort(cells, kind="stable")
        # A little of the mean in every row keeps any class from being ruled out.
        softened = targets + 1e-3 * (targets.mean(axis=0) - targets)
        answers = np.column_stack([softened, np.ones(len(targets))]) * weights.clip(1e-6)[:, None]
        sizes = np.unique(cells, return_counts=True)[1].tolist()
        return cls(places[order], torch.from_numpy(answers[order]).to(places), sizes)

    def predict(self, asked: Tensor, sharpnesses: list[float]) -> np.ndarray:
        """Return the neighbours' mean target, as sharpnesses x rows x the targets' width.

        Args:
            asked: The coordinates of the rows to predict.
            sharpnesses: Each multiplies the distances, whose negative exponentials are the weights.
        """
        slabs = asked.split(PAIRS_AT_ONCE // len(self.sizes))
        sums = torch.cat([self._sums(slab, sharpnesses) for slab in slabs], dim=1).cpu().numpy().astype(np.float64)
        return sums[..., :-1] / sums[..., -1:]

    def cpu(self) -> Self:
        """Return a copy that needs no GPU."""
        return replace(self, places=self.places.cpu(), answers=self.answers.cpu())

    def _sums(self, asked: Tensor, sharpnesses: list[float]) -> Tensor:
        def weights(excess: Tensor) -> Tensor:
            exponents = excess * excess.new_tensor(sharpnesses).neg()[:, None, None]
            return exponents.clamp_(-WIDEST_EXPONENT, WIDEST_EXPONENT).exp_()

        places, answers = self.places.split(self.sizes), self.answers.split(self.sizes)
        centres = torch.stack([cell.mean(0) for cell in places])
        spreads = torch.stack(
            [(cell - centre).square().sum(1).mean() for cell, centre in zip(places, centres, strict=True)]
        )
        squared = _squared_distances(asked, centres)
        near = squared.topk(min(NEAR_CELLS, len(centres)), largest=False, sorted=False).indices
        distances = squared.add_(spreads).sqrt_()
        least = distances.amin(1, keepdim=True)
        sums = weights(distances.sub_(least).scatter_(1, near, torch.inf)) @ torch.stack([a.sum(0) for a in answers])
        askers = (near.ravel().argsort(stable=True) // near.shape[1]).split(near.ravel().bincount().tolist())
        for cell, answer, rows in zip(places, answers, askers, strict=False):
            for some in rows.split(1 + 2**16 // len(cell)):
                excess = _squared_distances(asked.index_select(0, some), cell).sqrt_().sub_(least.index_select(0, some))
                sums.index_add_(1, some, weights(excess) @ answer)
        return sums


def _squared_distances(left: Tensor, right: Tensor) -> Tensor:
    products = torch.addmm(right.square().sum(1), left, right.T, alpha=-2)
    return products.add_(left.square().sum(1, keepdim=True)).clamp_(min=1e-4)
