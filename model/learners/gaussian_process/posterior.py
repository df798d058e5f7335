"""Conditioning on the labelled rows: exactly, or by Nyström's approximation with local experts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack, solve_triangular

from medalist.model.learners.gaussian_process.kernel import Embedded, Kernel, cholesky

_ROWS_AT_ONCE = 4000
_OVERLAP = 4
"""How many experts see a row, on average."""


@dataclass(frozen=True, eq=False)
class Experts:
    """Exact processes on overlapping neighbourhoods. A row gets the mean of the nearest two.

    Args:
        rows: The labelled rows.
        centres: Of the neighbourhoods.
        members: For each neighbourhood, its rows and their coefficients.
    """

    rows: Embedded
    centres: np.ndarray
    members: list[tuple[np.ndarray, np.ndarray]]

    def add_to(self, mean: np.ndarray, kernel: Kernel, asked: Embedded) -> None:
        """Add the experts' corrections to a mean.

        Args:
            mean: Rows x outputs, changed in place.
            kernel: The learnt kernel.
            asked: The rows to predict.
        """
        slabs = _distances_to(self.centres, kernel.places(asked))
        nearest = np.concatenate([np.argpartition(distances, 1, axis=1)[:, :2] for distances in slabs])
        for cell, (members, coefficients) in enumerate(self.members):
            if len(own := np.flatnonzero((nearest == cell).any(axis=1))):
                mean[own] += _weighted_sums(kernel, asked[own], self.rows[members], coefficients) / 2


@dataclass(frozen=True, eq=False)
class Posterior:
    """The posterior mean, as a function of standardised rows.

    Args:
        kernel: The learnt kernel.
        landmarks: The rows that span it: all the labelled rows if it is exact.
        coefficients: Each landmark's weight in each output.
        curves: Each additive feature's weight in each output.
        experts: They model what the landmarks leave unexplained.
    """

    kernel: Kernel
    landmarks: Embedded
    coefficients: np.ndarray
    curves: np.ndarray
    experts: Experts | None = None

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.vstack([self._mean(slab) for slab in np.array_split(values, 1 + len(values) // 100_000)])

    def _mean(self, values: np.ndarray) -> np.ndarray:
        asked = self.kernel.embed(values)
        mean = asked.additive @ self.curves + _weighted_sums(self.kernel, asked, self.landmarks, self.coefficients)
        if self.experts:
            self.experts.add_to(mean, self.kernel, asked.without_curves())
        return mean


def condition_exactly(
    kernel: Kernel, rows: Embedded, targets: np.ndarray, noise: np.ndarray, sizes: list[int]
) -> list[Posterior]:
    """Return the posterior given the first so many rows, for each size. One Cholesky factor serves them all.

    Args:
        kernel: The learnt kernel.
        rows: The labelled rows.
        targets: Their standardised targets.
        noise: Each row's noise variance.
        sizes: Ascending; the last is the number of rows.
    """
    solved = _nested_solve(cholesky(kernel(rows, rows), noise), targets, sizes)
    return [
        Posterior(kernel, rows.without_curves()[:size], coefficients, rows.additive[:size].T @ coefficients)
        for size, coefficients in zip(sizes, solved, strict=True)
    ]


def condition_by_experts(
    kernel: Kernel,
    rows: Embedded,
    targets: np.ndarray,
    noise: np.ndarray,
    sizes: list[int],
    landmarks: int,
    expert_rows: int,
    seed: int,
) -> list[Posterior]:
    """Like `condition_exactly`, in time that grows linearly with the rows.

    Args:
        kernel: The learnt kernel.
        rows: The labelled rows.
        targets: Their standardised targets.
        noise: Each row's noise variance.
        sizes: Ascending; the last is the number of rows.
        landmarks: The rank of the global mean.
        expert_rows: The rows of each expert; 0 for none.
        seed: For the landmarks and the neighbourhoods.
    """
    random = np.random.default_rng(seed)
    chosen = rows.without_curves()[random.permutation(sizes[0])[:landmarks]]
    spanned, residuals = _global_mean(kernel, rows, chosen, targets, noise, sizes)
    posteriors = [Posterior(kernel, chosen, weights[: len(chosen)], weights[len(chosen) :]) for weights in spanned]
    if not expert_rows:
        return posteriors
    rows = rows.without_curves()
    centres, neighbourhoods = _neighbourhoods(kernel.places(rows), sizes[0], expert_rows, random)
    experts = [Experts(rows, centres, []) for _ in sizes]
    for members in neighbourhoods:
        factor = cholesky(kernel(rows[members], rows[members], additive=False), noise[members])
        for own, size, residual in zip(experts, sizes, residuals, strict=True):
            known = members[members < size]
            own.members.append((known, _nested_solve(factor, residual[known], [len(known)])[0]))
    return [replace(posterior, experts=own) for posterior, own in zip(posteriors, experts, strict=True)]


def _global_mean(
    kernel: Kernel, rows: Embedded, landmarks: Embedded, targets: np.ndarray, noise: np.ndarray, sizes: list[int]
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """For each size, ridge regression on the Nyström and the additive features, and its residuals."""
    variance = sum(kernel.variances[:2])
    whiten = lapack.strtri(cholesky(kernel(landmarks, landmarks, additive=False), 1e-3 * variance), lower=True)[0]
    features = np.empty((len(rows), len(landmarks) + rows.additive.shape[1]), np.float32)
    features[:, len(landmarks) :] = rows.additive
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        slab = slice(start, start + _ROWS_AT_ONCE)
        features[slab, : len(landmarks)] = kernel(rows[slab], landmarks, additive=False) @ whiten.T
    # What the landmarks cannot explain of a row counts as further noise.
    spanned_variance = np.einsum("ij,ij->i", *[features[:, : len(landmarks)]] * 2)
    precision = (noise + np.maximum(variance - spanned_variance, 0))[:, None] ** -0.5
    features *= precision
    gram, moments = np.eye(features.shape[1]), np.zeros((features.shape[1], targets.shape[1]))
    spanned, residuals = [], []
    for start, size in zip([0, *sizes], sizes, strict=False):
        gram += features[start:size].T @ features[start:size]
        moments += features[start:size].T @ (targets * precision)[start:size]
        weights = np.linalg.solve(gram, moments).astype(np.float32)
        residuals.append(targets[:size] - features[:size] @ weights / precision[:size])
        spanned.append(np.vstack([whiten.T @ weights[: len(landmarks)], weights[len(landmarks) :]]))
    return spanned, residuals


def _neighbourhoods(
    points: np.ndarray, n_train: int, size: int, random: np.random.Generator
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Centres from a few steps of k-means, and the rows nearest to each, in ascending order."""
    count, size = max(2, _OVERLAP * len(points) // size), min(size, len(points))
    sample = points[random.permutation(n_train)[: 60 * count]]
    centres = sample[:count].copy()
    for _ in range(4):
        cells = np.concatenate([distances.argmin(axis=1) for distances in _distances_to(centres, sample)])
        totals, counts = np.zeros_like(centres), np.bincount(cells, minlength=len(centres))[:, None]
        np.add.at(totals, cells, sample)
        np.divide(totals, counts, out=centres, where=counts > 0)
    nearest = (np.argpartition(d, size - 1, axis=1)[:, :size] for d in _distances_to(points, centres))
    return centres, [np.sort(members) for slab in nearest for members in slab]


def _distances_to(points: np.ndarray, asked: np.ndarray) -> Iterator[np.ndarray]:
    """Slabs of squared distances, less a constant for each asked row."""
    halves, step = np.square(points).sum(axis=1) / 2, max(1, 2**22 // len(points))
    return (halves - asked[start : start + step] @ points.T for start in range(0, len(asked), step))


def _nested_solve(factor: np.ndarray, targets: np.ndarray, sizes: list[int]) -> list[np.ndarray]:
    """The leading block of a Cholesky factor is the factor of the leading block."""
    padded = np.zeros((len(factor), targets.shape[1]), np.float32)
    padded[: len(targets)] = targets
    forward = solve_triangular(factor, padded, lower=True, check_finite=False)
    masked = (forward * (np.arange(len(factor)) < size)[:, None] for size in sizes)
    solved = (solve_triangular(factor, part, lower=True, trans="T", check_finite=False) for part in masked)
    return [coefficients[:size] for coefficients, size in zip(solved, sizes, strict=True)]


def _weighted_sums(kernel: Kernel, asked: Embedded, rows: Embedded, coefficients: np.ndarray) -> np.ndarray:
    step = max(1, 2**23 // len(rows))
    slabs = (kernel(asked[start : start + step], rows, additive=False) for start in range(0, len(asked), step))
    return np.vstack([slab @ coefficients for slab in slabs])
