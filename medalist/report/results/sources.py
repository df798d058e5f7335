"""The columns that models learn from, traced back to the competition's columns and tables."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.feature.engine.blocks import find_block
from medalist.feature.engine.cache import FeatureCache
from medalist.feature.per_split import PerSplit
from medalist.feature.store import FeatureStore
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError
from medalist.runtime.spec import leaves, revive
from medalist.splitter.folds import Folds

MOST_SOURCES = 6
"""A column that is made from more counts as a source of its own."""
_BOUNDARY = re.compile(r"[\s,=()]")


class Source(NamedTuple):
    """A column of the competition's.

    Args:
        table: A side table, or empty for the training file.
        column: Empty for a side table's rows as a whole, as in their count.
    """

    table: str
    column: str

    def __str__(self) -> str:
        return f"{self.table}.{self.column}" if self.table and self.column else self.column or f"{self.table} (rows)"


@dataclass(frozen=True)
class _Feature:
    name: str
    sources: tuple[Source, ...]
    blocks: dict[int, str]
    """The name of its output on each split that has it."""


class FeatureColumns:
    """Finds the output columns of some trials' features in the cache. It computes nothing.

    Args:
        competition: The data.
        folds: Its splits.
        trials: Models whose columns are wanted.
        store: The feature cache. Without one, a column is traced by its name alone.
    """

    def __init__(
        self, competition: Competition, folds: Folds, trials: Iterable[Trial], store: FeatureStore | None
    ) -> None:
        self.competition, self.folds, self.store = competition, folds, store
        self._known = {name: Source("", name) for name in competition.kinds}
        for name, table in competition.tables.items():
            side = {name: Source(name, "")} | {f"{name}.{column}": Source(name, column) for column in table}
            self._known = side | self._known
        self._frames: dict[str, pd.DataFrame | None] = {}
        self._features: dict[str, _Feature] = {}
        described: dict[str, Any] = {}
        for trial in trials:
            described |= dict(zip(trial.feature_keys, trial.described_features, strict=False))
        for key, recipe in described.items():
            if store and key.isalnum():  # A teammate's record may hold any text.
                self._add(store, key, recipe)

    def sources(self, name: str) -> list[Source]:
        """Return what a column is made from: those of its feature's inputs that its name mentions, or else all.

        Args:
            name: An output column, or a sparse feature.
        """
        feature = self._features.get(name) or self._features.get(name.partition(" ")[0])
        inputs = feature.sources if feature else ()
        tables = {source.table for source in inputs}
        mentioned = self._mentioned(name)
        if inputs:
            mentioned = [
                source for source in mentioned if source in inputs or (source.table and source.table in tables)
            ]
        found = mentioned or list(inputs)
        return found if 0 < len(found) <= MOST_SOURCES else [Source("", f"({feature.name if feature else name})")]

    def is_plain(self, name: str) -> bool:
        """Return whether a column is the same on all splits, as those that use no labels are.

        Args:
            name: An output column.
        """
        return name in self._features and not any("." in block for block in self._features[name].blocks.values())

    def values(self, name: str, positions: np.ndarray) -> pd.Series | None:
        """Return a column as the models saw it while validating, or None if the cache lacks it.

        Args:
            name: An output column or an input column.
            positions: Rising positions among the folds' `scored_rows`.
        """
        rows, splits = self.folds.scored_rows[positions], self.folds.scored_splits[positions]
        if name in self.competition.kinds:
            return self.competition.rows[name].take(rows).reset_index(drop=True)
        blocks = self._features[name].blocks if name in self._features else {}
        pieces = [
            frame[name].take(rows[splits == split]).set_axis(np.flatnonzero(splits == split))
            for split, block in blocks.items()
            if (frame := self._load(block)) is not None and name in frame
        ]
        if not pieces:
            return None
        values = pd.concat(pieces).reindex(range(len(rows)))  # A searched column is absent from some splits.
        return values if values.dtype.kind in "fiub" else values.astype("category")

    def _add(self, store: FeatureStore, key: str, recipe: dict[str, Any]) -> None:
        splits, kind = range(self.folds.n_splits), recipe["$spec"].partition(".")[2]
        blocks = {split: key if self._load(key) is not None else f"{key}.{split}" for split in splits}
        if kind == PerSplit.__name__:
            with suppress(InputError):
                chosen = revive(recipe)
                blocks = {split: store.block_key(chosen, split) for split in splits}
        feature = _Feature(kind, self._read_by(store, key, recipe), blocks)
        frames = [frame for frame in map(self._load, set(blocks.values())) if frame is not None]
        self._features |= dict.fromkeys({name for frame in frames for name in frame} or [kind], feature)

    def _load(self, block: str) -> pd.DataFrame | None:
        """Dense outputs are mapped into memory, so this reads little."""
        if block not in self._frames:
            stored = find_block(self.store.folder, block) if self.store else None
            self._frames[block] = stored.load(stored.path) if stored and stored.path.suffix == ".arrow" else None
        return self._frames[block]

    def _read_by(self, store: FeatureStore, key: str, recipe: dict[str, Any]) -> tuple[Source, ...]:
        """What a feature's arguments name, or else what it was seen to read. Keys only lead to a side table."""
        texts = {path: value for path, value in leaves(recipe) if isinstance(value, str)}
        joins = tuple(path.removesuffix("table") for path in texts if path.rpartition(".")[2] == "table")
        found = [Source(texts[f"{join}table"], texts.get(f"{join}column", "")) for join in joins]
        own = [text for path, text in texts.items() if not path.startswith(joins)]
        found += [Source("", text) for text in own if text in self.competition.kinds]
        if not found and (reads := FeatureCache(store.folder).reads(key)):
            found = [Source(name, "") for name in sorted(reads.tables)]
            found += [Source("", name) for name in self.competition.kinds if name in reads.columns]
        return tuple(dict.fromkeys(found))

    def _mentioned(self, name: str) -> list[Source]:
        """The longest known names among the runs of its words."""
        cuts = [match.start() for match in _BOUNDARY.finditer(name)]
        found, reached = [], 0
        for start in [0, *(cut + 1 for cut in cuts)]:
            stops = (stop for stop in [len(name), *reversed(cuts)] if stop > start and name[start:stop] in self._known)
            if start >= reached and (stop := next(stops, 0)):
                found.append(self._known[name[start:stop]])
                reached = stop
        return list(dict.fromkeys(found))
