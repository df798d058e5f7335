"""Fitted features, as one picklable object that computes their outputs for new rows."""

import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from medalist.feature.base import Feature, defines_compute
from medalist.feature.data import Block, Data, Labels, Reads
from medalist.feature.engine.blocks import take_rows
from medalist.feature.engine.carried import SAMPLE_ROWS, CarriedRows, find_rows, fingerprints
from medalist.feature.engine.compute import Computed, blamed_on
from medalist.feature.engine.outputs import as_block
from medalist.feature.engine.side_tables import SideTables
from medalist.feature.engine.supervision import Supervision
from medalist.runtime.errors import InputError
from medalist.runtime.origins import is_users_code


@dataclass(frozen=True, eq=False)
class Step:
    """One feature as it was fitted on one split.

    Args:
        feature: The feature.
        computed: Its output, state and reads in the run.
        sources: The places of the steps that it builds on, in the order of `Feature.upstream`.
        labels: The labels that it learnt from, if it is supervised.
    """

    feature: Feature
    computed: Computed
    sources: Sequence[int]
    labels: Labels | None = None


def ordered_steps(
    pairs: Iterable[tuple[Feature, int]],
    supervision: Supervision,
    identify: Callable[[Feature, int], Hashable],
    obtain: Callable[[Feature, int, Mapping[Feature, Block]], Computed],
) -> tuple[list[Step], list[int]]:
    """Return the pairs and all that they build on, each once and in order, and the places of the pairs among them.

    Args:
        pairs: Features, each with the number of a split.
        supervision: The labels and folds.
        identify: Gives equal values for pairs that have the same output.
        obtain: Fits or loads a pair, given the outputs that it builds on.
    """
    steps: list[Step] = []
    places: dict[Hashable, int] = {}

    def add(feature: Feature, split: int) -> int:
        feature = feature.on_split(supervision.folds, split)
        if (identity := identify(feature, split)) not in places:
            sources = [add(source, split) for source in feature.upstream()]
            upstream = {
                source: steps[at].computed.block for source, at in zip(feature.upstream(), sources, strict=True)
            }
            places[identity] = len(steps)
            steps.append(Step(feature, obtain(feature, split, upstream), sources, supervision.known(feature, split)))
        return places[identity]

    return steps, [add(feature, split) for feature, split in pairs]


class FittedFeatures:
    """Features with their fitted state. `FeatureStore.fitted` and `fit_now` make one.

    It holds the side tables that the features read. For a feature that has only `compute`, it also holds the columns
    and labels that this read; `carried` lists all that.

    Args:
        steps: The features, each after those that it builds on.
        outputs: The places of the steps whose outputs `transform` returns.
        data: The run's rows.

    Example:
        fitted = store.fitted([(Counts("shop"), 0), (TargetEncoding("shop"), 0)])
        counts, means = fitted.transform(Data.of_new(rows, ids))
    """

    def __init__(self, steps: Sequence[Step], outputs: Sequence[int], data: Data) -> None:
        reads = Reads()
        for step in steps:
            reads |= step.computed.reads
        self.files = [Path(path) for path, digest in reads.files.items() if digest]
        """The data files that the features opened, and will open again."""
        self.seconds = [dict[int, float]() for _ in outputs]
        """For each output, how long each step behind it took in the last `transform`, by the step's place."""
        columns = {str(name): column for name, column in data.all_rows.items() if name in reads.columns}
        self._steps = [_detached(step, steps, data, columns) for step in steps]
        users = [step.computed.reads.tables for step in steps if is_users_code(type(step.feature).__module__)]
        self._sides = SideTables(data, reads.tables, set().union(*users))
        self._outputs, self._columns = list(outputs), sorted({*columns, *self._sides.keys} & set(data.kinds))
        self._kinds, self._table_kinds = dict(data.kinds), dict(data.table_kinds)
        # Test rows come first, so that they are the match where a training row has the same id and contents.
        self._n_train, self._fingerprints = data.n_train, np.roll(self._fingerprints_of(data), -data.n_train)

    def transform(self, new: Data) -> list[Block]:
        """Return each output for new rows, computed in this process. The run's own test rows get the run's values.

        Args:
            new: The rows, from `Data.of_new`.
        """
        if missing := [name for name in self._columns if name not in new.all_rows]:
            raise InputError(f"The new rows lack the columns {', '.join(missing)}, which the features read.")
        found = find_rows(self._fingerprints, self._fingerprints_of(new))
        positions = np.where(found < 0, -1, (found + self._n_train) % len(self._fingerprints))
        replaced = self._sides.replaced(new)
        new = replace(new, kinds=self._kinds, table_kinds=self._table_kinds, _fit_positions=positions)
        new = self._sides.complete(new)
        blocks: list[Block] = []
        costs: list[dict[int, float]] = []
        for place, step in enumerate(self._steps):
            start, feature, state = time.perf_counter(), step.feature, step.computed.state
            upstream = dict(zip(feature.upstream(), (blocks[source] for source in step.sources), strict=True))
            data = replace(new, upstream=upstream, shared={}, reads=Reads())
            with blamed_on(feature):
                if isinstance(state, CarriedRows):
                    tables = replaced & step.computed.reads.tables
                    block = state.transform(feature, self._sides.with_runs_rows(data, tables), checks=not tables)
                else:
                    block = as_block(feature.transform(state, data), feature.name, data)
                blocks.append(_with_columns_of(step.computed.block, block))
            earlier = {other: seconds for source in step.sources for other, seconds in costs[source].items()}
            costs.append(earlier | {place: time.perf_counter() - start})
        self.seconds = [costs[place] for place in self._outputs]
        return [blocks[place] for place in self._outputs]

    def carried(self) -> list[str]:
        """Return a line for each piece of the competition's data that is held as it is."""
        lines = [f"The side table {name} ({len(table):,} rows)" for name, table in self._sides.tables.items()]
        for step in self._steps:
            if isinstance(rows := step.computed.state, CarriedRows):
                held = [str(rows.ids.name), *rows.columns, *(f"{f.name}'s output" for f in step.feature.upstream())]
                labels = "" if rows.labels is None else ", and training labels"
                lines.append(f"For {step.feature.name}: {', '.join(held)} of {len(rows.ids):,} rows{labels}")
            elif isinstance(phrase := getattr(step.computed.state, "carries", None), str):
                lines.append(f"For {step.feature.name}: {phrase}")
        return list(dict.fromkeys(lines))

    def _fingerprints_of(self, data: Data) -> np.ndarray:
        return fingerprints(pd.concat([data.ids, data.frame(self._columns)], axis=1))


def _detached(step: Step, steps: Sequence[Step], data: Data, columns: dict[str, pd.Series]) -> Step:
    """The step with a state that holds all that it needs, and with only the columns of its output."""
    block, state, reads = step.computed.block, step.computed.state, step.computed.reads
    if defines_compute(type(step.feature)):
        state = CarriedRows(
            {name: column for name, column in columns.items() if name in reads.columns},
            data.ids,
            data.n_train,
            data.n_test,
            [steps[source].computed.block for source in step.sources],
            step.labels,
            take_rows(block, np.arange(min(data.n_train, SAMPLE_ROWS))),
        )
    header = pd.DataFrame(columns=block.columns) if isinstance(block, pd.DataFrame) else block[:0]
    return Step(step.feature, Computed(header, state, reads), step.sources)


def _with_columns_of(header: Any, block: Any) -> Block:
    """No model knows a column that only the new rows give, such as the indicator of a new level."""
    if isinstance(header, pd.DataFrame):
        return block.reindex(columns=header.columns)
    if block.shape[1] != header.shape[1]:
        raise InputError(
            f"it returned {block.shape[1]} columns for the new rows, and {header.shape[1]} in the run. "
            "Fix its columns in `fit`, apply them in `transform`, and run again."
        )
    return block
