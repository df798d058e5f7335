"""Learning a kernel's hyperparameters by Adam on the marginal likelihood of small batches of rows."""

import numpy as np

from medalist.model.learners.gaussian_process.kernel import Kernel
from medalist.model.learners.gaussian_process.likelihood import Observations

_RATES = {"rotations": 0.036, "variances": 0.18}
_USUAL_RATE = 0.12
_PRIORS = {"scales": 1.0, "curves": 1.0, "warp": 3.0, "rotations": 30.0}
"""The precision of each Gaussian prior."""
_SHARED_MEAN = ("scales", "curves")
"""Their prior only draws the columns towards each other."""
_POOL_ROWS = 30_000
_PATCHES = 4


def learn(
    kernel: Kernel, rows: np.ndarray, observed: Observations, steps: int, batch_size: int, shrinkage: float, seed: int
) -> None:
    """Change a kernel's parameters in place.

    Args:
        kernel: As first made.
        rows: The standardised training rows.
        observed: Starts with those rows' observations.
        steps: How many batches.
        batch_size: The rows of each.
        shrinkage: Multiplies the priors' precision.
        seed: For the batches.
    """
    random, parameters = np.random.default_rng(seed), kernel.parameters
    means, squares = ({name: np.zeros_like(value) for name, value in parameters.items()} for _ in range(2))
    evidence = len(rows) * observed.values.shape[1] ** 0.5
    # Drawn by precision, since a row whose observation is mostly noise says little about the kernel.
    lots = random.exponential(size=len(rows)) * observed.noise_factors[: len(rows)]
    informative = int(np.sum(1 / observed.noise_factors[: len(rows)].clip(1)))
    pool = np.argsort(lots)[: min(max(informative, 3 * batch_size), _POOL_ROWS)]
    for step in range(1, steps + 1):
        if len(rows) <= 3 * batch_size:
            batch = random.permutation(pool)[:batch_size]
        else:
            if step % 20 == 1:
                points = kernel.places(kernel.embed(rows[pool]))
            batch = pool[_patchy_batch(points, batch_size, random)]
        rate = min(1.0, 2.0 * (1 - step / (steps + 1)))
        for name, gradient in kernel.gradients(
            rows[batch], observed.values[batch], observed.noise_factors[batch]
        ).items():
            centre = parameters[name].mean(axis=-1, keepdims=True) if name in _SHARED_MEAN else 0.0
            gradient += shrinkage * _PRIORS.get(name, 0.0) / evidence * (parameters[name] - centre)
            means[name] += 0.25 * (gradient - means[name])
            squares[name] += 0.1 * (gradient**2 - squares[name])
            scale = np.sqrt(squares[name] / (1 - 0.9**step))
            # Sharing part of the scale keeps a column of no consequence from drifting as fast as the others.
            direction = means[name] / (1 - 0.75**step) / (scale + 0.3 * scale.mean() + 1e-12)
            parameters[name] -= rate * _RATES.get(name, _USUAL_RATE) * direction


def _patchy_batch(points: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """Half at random and half in a few patches of neighbours, which show what the kernel does at short range."""
    count, centres = size // (2 * _PATCHES), points[random.integers(len(points), size=_PATCHES)]
    distances = np.einsum("ij,ij->i", points, points) / 2 - centres @ points.T
    patches = np.argpartition(distances, count, axis=1)[:, :count]
    return np.union1d(patches, random.choice(len(points), size // 2, replace=False))
