"""The kernel, and the gradient of the marginal likelihood by which its hyperparameters are learnt."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from medalist.model.learners.ramps import Ramps

JITTER = 2e-4
"""The least noise variance, which keeps a single-precision Cholesky factor stable."""


@dataclass(frozen=True, eq=False)
class Embedded:
    """Rows as the kernel's three parts see them.

    Args:
        smooth: Coordinates for the Matérn 5/2 part.
        rough: Coordinates for the Matérn 1/2 part.
        additive: Features of the linear part.
    """

    smooth: np.ndarray
    rough: np.ndarray
    additive: np.ndarray

    def __len__(self) -> int:
        return len(self.smooth)

    def __getitem__(self, rows: np.ndarray | slice) -> "Embedded":
        return Embedded(self.smooth[rows], self.rough[rows], self.additive[rows])

    def without_curves(self) -> "Embedded":
        """Return the rows without the additive features, which take most of the memory."""
        return Embedded(self.smooth, self.rough, self.additive[:, :0].copy())


class Kernel:
    """A smooth and a rough Matérn kernel, each with a length scale per column, plus one curve per column.

    Each number is first warped by a learnt monotone curve. All indicators of one category share their scales.

    Args:
        values: Standardised training rows.
        sources: A number for each column; columns with the same number share their scales.
        bins: The pieces of each curve.
        rotates: Also learn a linear mix of the columns, which takes many rows to pay.
        signal: The share of the variance that is not noise, to start from.
    """

    def __init__(self, values: np.ndarray, sources: np.ndarray, bins: int, rotates: bool, signal: float) -> None:
        self.ramps, self.sources = Ramps.fit(values, bins), sources
        heights = self.ramps.transform(values[:: 1 + len(values) // 5000])
        self.centres, columns, count = heights.mean(axis=0), self.ramps.columns, sources.max() + 1
        # The warp starts halfway between the values and their ranks.
        per_column = np.bincount(columns)[columns]
        self.rises = np.where(per_column > 1, 0.5 * self.ramps.width + 1.7 / per_column, self.ramps.width.clip(0, 2))
        self.steps = 1 / np.sqrt(per_column)
        start = -0.5 * np.log(count)
        self.parameters = {
            "scales": np.array([[start], [start - 1.0]]).repeat(count, axis=1),
            "curves": np.full(count, start - 0.6 + 0.5 * np.log(signal)),
            "warp": np.zeros(len(columns)),
            "variances": np.log([0.625 * signal, 0.375 * signal, 1 - signal]),
        }
        if rotates:
            self.parameters["rotations"] = np.zeros((2, len(sources), len(sources)))

    @property
    def variances(self) -> list[float]:
        """Of the smooth part, the rough part and the noise."""
        smooth, rough, noise = np.exp(self.parameters["variances"]).tolist()
        return [smooth, rough, noise + JITTER * (1 + smooth + rough)]

    def embed(self, values: np.ndarray) -> Embedded:
        """Return rows as the kernel sees them.

        Args:
            values: Standardised rows.
        """
        return self._forward(values)[0]

    def places(self, rows: Embedded) -> np.ndarray:
        """Return coordinates in which near rows are those that the kernel holds most alike.

        Args:
            rows: Embedded by this kernel.
        """
        smooth, rough, _ = self.variances
        return np.hstack([rows.smooth * (smooth / 6) ** 0.5, rows.rough * rough**0.5])

    def relevance(self) -> np.ndarray:
        """Return about how much variance the kernel gives to each source."""
        smooth, rough = np.exp(self.parameters["scales"]).clip(0, 1)
        return self.variances[0] * smooth**2 / 3 + self.variances[1] * rough**2 + np.exp(2 * self.parameters["curves"])

    def __call__(self, left: Embedded, right: Embedded, additive: bool = True) -> np.ndarray:
        """Return the covariances of two sets of rows, without noise.

        Args:
            left: Rows.
            right: Rows.
            additive: Whether to include the curves.
        """
        smooth, rough, _ = self.variances
        matrix = np.empty((len(left), len(right)), np.float32)
        step = max(16, 2**16 // len(right))  # A slab that stays in the processor's cache.
        pairs = [_distance_factors(a, b) for a, b in ((left.smooth, right.smooth), (left.rough, right.rough))]
        if additive:
            np.matmul(left.additive, right.additive.T, out=matrix)
        else:
            matrix[:] = 0
        for start in range(0, len(left), step):
            near, far = (_distances(a[start : start + step], b) for a, b in pairs)
            matrix[start : start + step] += smooth * _matern(near, np.exp(-near)) + rough * np.exp(-far)
        return matrix

    def gradients(self, values: np.ndarray, targets: np.ndarray, noise_factors: np.ndarray) -> dict[str, np.ndarray]:
        """Return the gradient of a batch's negative log marginal likelihood, per row and output.

        Args:
            values: Standardised rows.
            targets: Their standardised targets.
            noise_factors: Each row's multiple of the noise variance.
        """
        rows, heights, scaled = self._forward(values)
        smooth, rough, noise = self.variances
        near, far = (_distances(*_distance_factors(z, z)) for z in (rows.smooth, rows.rough))
        np.fill_diagonal(far, 0)
        decay, rough_part = np.exp(-near), np.exp(-far)
        smooth_part = _matern(near, decay)
        matrix = smooth * smooth_part + rough * rough_part + rows.additive @ rows.additive.T
        inverse = invert(cholesky(matrix, noise * noise_factors))
        weights = inverse @ targets
        slope = (inverse - weights @ (weights.T / targets.shape[1])) / (2 * len(targets))

        by_distance = [slope * (1 + near) * decay * (-smooth / 3), slope * rough_part / (far + 1e-2) * -rough]
        by_place = [
            2 * (pull.sum(axis=1)[:, None] * z - pull @ z)
            for pull, z in zip(by_distance, (rows.smooth, rows.rough), strict=True)
        ]
        found = {}
        if "rotations" in self.parameters:
            found["rotations"] = np.array([z.T @ pull for z, pull in zip(scaled, by_place, strict=True)])
            by_place = [pull + pull @ mix.T for pull, mix in zip(by_place, self._single("rotations"), strict=True)]
        scales = np.exp(self._single("scales"))[:, self.sources]
        by_warped = by_place[0] * scales[0] + by_place[1] * scales[1]
        by_curve = 2 * (slope @ rows.additive * rows.additive).sum(axis=0)
        by_noise = np.exp(self.parameters["variances"][2]) * (slope.diagonal() @ noise_factors)
        return found | {
            "scales": np.array(
                [np.bincount(self.sources, (z * pull).sum(axis=0)) for z, pull in zip(scaled, by_place, strict=True)]
            ),
            "curves": np.bincount(self.sources[self.ramps.columns], by_curve),
            "warp": (by_warped[:, self.ramps.columns] * heights).sum(axis=0),
            "variances": np.array([smooth * np.vdot(slope, smooth_part), rough * np.vdot(slope, rough_part), by_noise]),
        }

    def _single(self, name: str) -> np.ndarray:
        return self.parameters[name].astype(np.float32)

    def _forward(self, values: np.ndarray) -> tuple[Embedded, np.ndarray, list[np.ndarray]]:
        """The embedded rows, with each ramp's part in the warp and the coordinates before rotation."""
        centred = self.ramps.transform(values) - self.centres
        heights = centred * (self.rises * np.exp(self.parameters["warp"])).astype(np.float32)
        warped = np.add.reduceat(heights, self.ramps.starts, axis=1)
        placed = scaled = [warped * scales[self.sources] for scales in np.exp(self._single("scales"))]
        if "rotations" in self.parameters:
            placed = [z + z @ mix for z, mix in zip(scaled, self._single("rotations"), strict=True)]
        curves = self.steps * np.exp(self.parameters["curves"])[self.sources[self.ramps.columns]]
        return Embedded(placed[0], placed[1], centred * curves.astype(np.float32)), heights, scaled


def cholesky(matrix: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
    """Return the lower Cholesky factor of a kernel matrix plus noise, adding more noise if rounding demands it.

    Args:
        matrix: Its diagonal is changed.
        noise: The variance to add to the diagonal.
    """
    for attempt in range(12):
        matrix.flat[:: len(matrix) + 1] += noise * 4**attempt
        factor, failed = lapack.spotrf(matrix.T, lower=True)
        if not failed:
            return factor
    raise ValueError("the kernel matrix is not positive definite")


def invert(factor: np.ndarray) -> np.ndarray:
    """Return a matrix's inverse.

    Args:
        factor: Its lower Cholesky factor.
    """
    lower = _invert_lower(factor)
    return lower.T @ lower


def _invert_lower(factor: np.ndarray) -> np.ndarray:
    """By halves, so that most of the work is matrix products. At 400 rows, LAPACK alone takes over twice as long."""
    if len(factor) <= 64:
        return lapack.strtri(factor, lower=True)[0]
    half, inverse = len(factor) // 2, np.zeros_like(factor)
    inverse[:half, :half] = first = _invert_lower(factor[:half, :half])
    inverse[half:, half:] = second = _invert_lower(factor[half:, half:])
    inverse[half:, :half] = -second @ factor[half:, :half] @ first
    return inverse


def _distance_factors(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two matrices whose product holds the squared distances. Centring first keeps small distances exact."""
    centre = right.mean(axis=0)
    a, b = left - centre, right - centre
    squares = [np.square(rows).sum(axis=1, keepdims=True) for rows in (a, b)]
    return np.hstack([-2 * a, squares[0], np.ones_like(squares[0])]), np.vstack(
        [b.T, np.ones_like(squares[1].T), squares[1].T]
    )


def _distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    # The cap spares the processor subnormal numbers, which are very slow.
    squared = left @ right
    return np.sqrt(squared.clip(0, 400, out=squared), out=squared)


def _matern(distance: np.ndarray, decay: np.ndarray) -> np.ndarray:
    return (1 + distance * (1 + distance / 3)) * decay
