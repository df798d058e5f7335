"""Fitted vocabularies: the levels of columns and of their crosses, as integer codes that new rows get too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, islice
from typing import Any, Self

import numpy as np
import pandas as pd

from medalist.feature.base import Feature
from medalist.feature.data import Data
from medalist.feature.tabular.levels import Keys, frame_of, listed, seen_share

_MIN_SEEN = 0.15
_MIN_GROWTH = 1.05


@dataclass(frozen=True, eq=False)
class Levels:
    """The distinct values of a column, in order of first appearance. Blank is a level like any other.

    Args:
        values: The levels; a level's code is its position.
    """

    values: Any

    @classmethod
    def fit(cls, column: pd.Series | np.ndarray) -> tuple[Self, np.ndarray]:
        """Return the levels of a column, and each row's code.

        Args:
            column: Values of any type.
        """
        codes, values = pd.factorize(column, use_na_sentinel=False)
        return cls(values), codes

    def __len__(self) -> int:
        return len(self.values)

    def codes(self, column: pd.Series | np.ndarray) -> np.ndarray:
        """Return each row's code. Unseen levels get codes of their own, from `len(self)` up.

        Args:
            column: Values like those that were fitted.
        """
        codes, values = pd.factorize(column, use_na_sentinel=False)
        ours, theirs = pd.Index(np.asarray(self.values)), pd.Index(np.asarray(values))
        found = ours.get_indexer(theirs)
        found[theirs.isna()] = ours.isna().argmax() if ours.hasnans else -1
        found[found < 0] = len(self) + np.arange((found < 0).sum())
        return found[codes]


def look_up(table: np.ndarray, codes: np.ndarray, default: float = np.nan) -> np.ndarray:
    """Return `table[codes]`, with `default` for the codes of unseen levels."""
    if codes.max(initial=-1) < len(table):
        return table[codes]
    padded = np.concatenate([table, np.full((1, *table.shape[1:]), default, table.dtype)])
    return padded[np.minimum(codes, len(table))]


@dataclass(frozen=True, eq=False)
class _Key:
    """A column of the `source`th given key, or the cross of two other keys, or with neither one level for all rows."""

    levels: Levels
    source: int | None = None
    column: str = ""
    parents: tuple["_Key", ...] = ()


_Coded = tuple[_Key, np.ndarray]


@dataclass(frozen=True, eq=False)
class KeyEncoder:
    """The levels of some keys and of their useful crosses.

    Example:
        encoder = KeyEncoder.fit(known, self.keys)  # In `fit`; keep it in the state.
        codes = encoder.codes(wanted, self.keys)  # In `fit` or `transform`.
    """

    _keys: dict[str, _Key] = field(default_factory=dict)

    @classmethod
    def fit(cls, data: Data, keys: Keys, degree: int = 1, limit: int | None = None) -> "KeyEncoder":
        """Return an encoder fitted on all rows, whichever are chosen, once for all cross-fitting calls.

        Args:
            data: The rows.
            keys: Columns and features. A tuple or list among them is one key: the cross of its members.
            degree: Also cross up to this many keys, where the cross is finer than its parts and test rows share it.
            limit: The most keys and crosses to keep.
        """

        def fitted(rows: Data) -> KeyEncoder:
            found = _with_crosses(rows, _given_keys(rows, keys), degree, None if limit is None else 4 * limit)
            coded = dict(islice(found, limit))
            encoder = cls({name: key for name, (key, _) in coded.items()})
            rows.shared[encoder] = {name: codes for name, (_, codes) in coded.items()}
            return encoder

        members = tuple(key if isinstance(key, str | Feature) else tuple(key) for key in listed(keys))
        return data.once((cls, members, degree, limit), fitted)

    @property
    def sizes(self) -> dict[str, int]:
        """The number of fitted levels of each key, by name."""
        return {name: len(key.levels) for name, key in self._keys.items()}

    def codes(self, data: Data, keys: Keys) -> dict[str, np.ndarray]:
        """Return each key's codes by name. Unseen levels get codes of their own, from the key's size up.

        Args:
            data: The rows to encode.
            keys: The keys that were given to `fit`.
        """
        whole = data.once(self, lambda rows: self._encode(rows, keys))
        return whole if data.chosen is None else {name: codes[data.chosen] for name, codes in whole.items()}

    def _encode(self, data: Data, keys: Keys) -> dict[str, np.ndarray]:
        frames = [frame_of(data, key) for key in listed(keys)]
        done: dict[_Key, np.ndarray] = {}

        def encoded(key: _Key) -> np.ndarray:
            if key not in done:
                if key.parents:
                    left, right = key.parents
                    done[key] = key.levels.codes(_pairs((left, encoded(left)), (right, encoded(right))))
                elif key.source is None:
                    done[key] = np.zeros(len(data), np.intp)
                else:
                    done[key] = key.levels.codes(frames[key.source][key.column])
            return done[key]

        return {name: encoded(key) for name, key in self._keys.items()}


def _pairs(left: _Coded, right: _Coded) -> np.ndarray:
    """One integer for each pair of codes; a negative one if either level is unseen."""
    (a, height), (b, width) = ((codes, len(key.levels)) for key, codes in (left, right))
    if a.max(initial=0) < height and b.max(initial=0) < width:
        return a * width + b
    return np.where((a < height) & (b < width), a * width + b, -1 - ((a << 31) + b))


def _crossed(parts: Sequence[_Coded], n_rows: int) -> _Coded:
    crossed = parts[0] if parts else (_Key(Levels(np.zeros(1))), np.zeros(n_rows, np.intp))
    for part in parts[1:]:
        levels, codes = Levels.fit(_pairs(crossed, part))
        if levels.values.max(initial=0) < 2**31:
            levels = Levels(levels.values.astype(np.int32))
        crossed = _Key(levels, parents=(crossed[0], part[0])), codes
    return crossed


def _given_keys(data: Data, keys: Keys) -> dict[str, _Coded]:
    given: dict[str, _Coded] = {}
    for source, key in enumerate(listed(keys)):
        fitted = {str(name): Levels.fit(column) for name, column in frame_of(data, key).items()}
        parts = {name: (_Key(levels, source, name), codes) for name, (levels, codes) in fitted.items()}
        if isinstance(key, str | Feature):
            given |= parts
        else:
            given[" × ".join(parts) or "all rows"] = _crossed(list(parts.values()), len(data))
    return given


def _with_crosses(
    data: Data, given: dict[str, _Coded], degree: int, attempts: int | None
) -> Iterator[tuple[str, _Coded]]:
    """A cross is useful if it splits the rows more finely than its parts do, and test rows still find their level."""
    yield from given.items()
    useful: dict[tuple[str, ...], _Coded] = {}
    for name, (key, codes) in given.items() if degree > 1 else ():
        if codes.any() and not any(np.array_equal(codes, other) for _, other in useful.values()):
            useful[name,] = key, codes
    names = [name for (name,) in useful]
    for members in islice((m for size in range(2, degree + 1) for m in combinations(names, size)), attempts):
        parents = [useful[part] for part in combinations(members, len(members) - 1) if part in useful]
        if len(parents) < len(members):
            continue
        key, codes = _crossed(parents[:2], len(data))
        is_finer = len(key.levels) >= _MIN_GROWTH * max(len(parent.levels) for parent, _ in parents)
        if is_finer and seen_share(codes, data) >= _MIN_SEEN:
            useful[members] = key, codes
            yield " × ".join(members), (key, codes)
