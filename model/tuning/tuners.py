"""Ways to pick the next point of a search space."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from medalist.model.tuning.space import Choice, Dimension
from medalist.runtime.spec import Spec

Units = Mapping[str, float]
"""A point, as its place in 0..1 along each dimension."""
History = Sequence[tuple[Units, float]]
"""Points tried, with their losses."""

ATTEMPTS = 100
"""After this many repeats in a row, a small space counts as used up."""


class Tuner(Spec):
    """Searches the dimensions written into `model`, or with none, its learner's own space.

    Args:
        model: A learner or a `Model`. With no `Uniform`, `Integer` or `Choice` in it, the learner's own space is used.
        trials: How many in all, earlier runs included, so raising it extends the search. None sets no count.
        seconds: The most wall time to spend in each run.
    """

    model: Any
    trials: int | None = 20
    seconds: float | None = None

    def candidates(self, space: Mapping[str, Dimension], history: History, seed: Sequence[int]) -> Iterator[Units]:
        """Yield points in order of preference; the search takes the first that it has not tried.

        Args:
            space: The dimensions, by their path in the model.
            history: The points tried so far, with their losses.
            seed: For this step's random numbers.
        """
        raise NotImplementedError

    @property
    def learns(self) -> bool:
        """Whether its choice depends on `history`."""
        return False


class Grid(Tuner):
    """Tries every combination of the dimensions' values.

    Args:
        model: A learner or a `Model`. With no `Uniform`, `Integer` or `Choice` in it, the learner's own space is used.
        trials: How many in all, earlier runs included, so raising it extends the search. None sets no count.
        seconds: The most wall time to spend in each run.
        points: How many values to take along each range.

    Example:
        Grid(LightGBM(num_leaves=Choice([15, 63]), reg_lambda=Uniform(0.1, 10, log=True)))
    """

    trials: int | None = None
    points: int = 3

    def candidates(self, space: Mapping[str, Dimension], history: History, seed: Sequence[int]) -> Iterator[Units]:
        for units in product(*(dimension.grid(self.points) for dimension in space.values())):
            yield dict(zip(space, units, strict=True))


class Random(Tuner):
    """Tries points that are drawn at random.

    Args:
        model: A learner or a `Model`. With no `Uniform`, `Integer` or `Choice` in it, the learner's own space is used.
        trials: How many in all, earlier runs included, so raising it extends the search. None sets no count.
        seconds: The most wall time to spend in each run.
    """

    def candidates(self, space: Mapping[str, Dimension], history: History, seed: Sequence[int]) -> Iterator[Units]:
        for units in np.random.default_rng(seed).random((ATTEMPTS, len(space))):
            yield dict(zip(space, units.tolist(), strict=True))


class TPE(Random):
    """Tries points near those that did well, with hyperopt's tree-structured Parzen estimator.

    Args:
        model: A learner or a `Model`. With no `Uniform`, `Integer` or `Choice` in it, the learner's own space is used.
        trials: How many in all, earlier runs included, so raising it extends the search. None sets no count.
        seconds: The most wall time to spend in each run.
        warm_up: How many random points come first.

    Example:
        TPE(LightGBM(num_leaves=Integer(4, 256, log=True)), trials=50)
    """

    warm_up: int = 5

    @property
    def learns(self) -> bool:
        return True

    def candidates(self, space: Mapping[str, Dimension], history: History, seed: Sequence[int]) -> Iterator[Units]:
        if len(history) >= max(1, self.warm_up):
            yield _suggest(space, history, int(np.random.default_rng(seed).integers(2**31)))
        yield from super().candidates(space, history, seed)


def _suggest(space: Mapping[str, Dimension], history: History, seed: int) -> Units:
    from hyperopt import JOB_STATE_DONE, STATUS_OK, Domain, Trials, hp, tpe

    sizes = {path: len(dimension.options) for path, dimension in space.items() if isinstance(dimension, Choice)}
    priors = {path: hp.choice(path, range(sizes[path])) if path in sizes else hp.uniform(path, 0, 1) for path in space}
    domain, seen = Domain(lambda _: 0.0, priors), Trials()
    for number, (units, loss) in enumerate(history):
        values = {path: [int(unit * sizes[path]) if path in sizes else unit] for path, unit in units.items()}
        misc = {"tid": number, "cmd": domain.cmd, "idxs": {path: [number] for path in space}, "vals": values}
        (document,) = seen.new_trial_docs([number], [None], [{"loss": loss, "status": STATUS_OK}], [misc])
        seen.insert_trial_doc(document | {"state": JOB_STATE_DONE})
    seen.refresh()
    (suggestion,) = tpe.suggest([len(history)], domain, seen, seed, n_startup_jobs=0, verbose=False)
    drawn = {path: float(values[0]) for path, values in suggestion["misc"]["vals"].items()}
    return {path: (drawn[path] + 0.5) / sizes[path] if path in sizes else drawn[path] for path in space}
