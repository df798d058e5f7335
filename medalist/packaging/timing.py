"""How long trials take to predict, measured on this machine and scaled to the number of hidden rows."""

import time
from dataclasses import dataclass
from graphlib import TopologicalSorter

import numpy as np

from medalist.competition.competition import Competition
from medalist.feature.data import Data
from medalist.packaging.fitted_model import FittedModel
from medalist.packaging.pipeline import Pipeline, sources_of

MOST_TIMED_ROWS = 5000


@dataclass(frozen=True)
class Costs:
    """The time that a pipeline's parts take.

    Args:
        seconds: For each member by its key, and for each step of the features.
        needs: The steps that each member takes its features from.
    """

    seconds: dict[str, float]
    needs: dict[str, list[str]]

    def total(self, keys: set[str]) -> float:
        """Return the seconds for some members, with each feature counted once.

        Args:
            keys: The members, and all that they build on.
        """
        return sum(self.seconds[part] for part in keys.union(*(self.needs[key] for key in keys)))


def own_rows(competition: Competition, count: int) -> Data:
    """Return the run's test rows, and then training rows, in the form that new rows have.

    Args:
        competition: The data.
        count: How many rows to take at most.
    """
    positions = np.concatenate([competition.test_rows, np.arange(competition.n_train)])[:count]
    data = Data.of(competition).take(positions)
    return Data.of_new(data.frame(), data.ids)


def measure_costs(pipeline: Pipeline, competition: Competition, rows: int, cores: int | None) -> Costs:
    """Time each part on a small and on a large sample, and extend the line through those times.

    Args:
        pipeline: The members to time.
        competition: Lends its rows.
        rows: The number of rows to give the time for.
        cores: How many to use; by default all.
    """
    large = own_rows(competition, min(rows, MOST_TIMED_ROWS))
    small = own_rows(competition, 1 + len(large) // 10)
    _time(pipeline, small, cores)  # The first call imports libraries.
    few, many = _time(pipeline, small, cores), _time(pipeline, large, cores)
    stretch = (rows - len(large)) / max(1, len(large) - len(small))
    seconds = {part: took + stretch * max(0.0, took - few.seconds[part]) for part, took in many.seconds.items()}
    return Costs(seconds, many.needs)


def _time(pipeline: Pipeline, data: Data, cores: int | None) -> Costs:
    blocks, answers, costs = pipeline.transform(data), dict[str, np.ndarray](), Costs({}, {})
    steps = dict(zip(pipeline.block_keys, pipeline.features.seconds, strict=True))
    costs.seconds.update({f"step {place}": took for each in steps.values() for place, took in each.items()})
    for key in TopologicalSorter({key: sources_of(each) for key, each in pipeline.members.items()}).static_order():
        started, member = time.perf_counter(), pipeline.members[key]
        answers |= pipeline.apply([key], data, blocks, answers, cores)
        costs.seconds[key] = time.perf_counter() - started
        own = [block for split in member.splits for block in split.blocks] if isinstance(member, FittedModel) else []
        costs.needs[key] = sorted({f"step {place}" for block in own for place in steps[block]})
    return costs
