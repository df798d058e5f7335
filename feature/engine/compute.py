"""Running one feature on one split: cross-fitting, and checking what the author returned."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.base import Feature, SupervisedFeature
from medalist.feature.data import Block, Data, Labels
from medalist.runtime.errors import InputError, places

Pairs = Sequence[tuple[np.ndarray, np.ndarray]]


class FeatureError(InputError):
    """A feature raised, or returned something that is not one row per row."""


def compute_block(
    feature: Feature, data: Data, upstream: Mapping[str, Block], labels: Labels | None = None, pairs: Pairs = ()
) -> Block:
    """The output for all rows. A supervised feature runs once per (known, wanted) pair; other rows stay blank."""
    data = replace(data, upstream=upstream, shared={})
    try:
        if not isinstance(feature, SupervisedFeature):
            return _as_block(feature.compute(data), feature, data)
        assert labels is not None
        pieces = []
        for known, wanted in pairs:
            weights = None if labels.weights is None else labels.weights[known]
            told = Labels(labels.values[known], labels.task, known, weights)
            asked = data.take(wanted)
            pieces.append(_as_block(feature.compute(data.take(known), told, asked), feature, asked))
        return _scatter(pieces, np.concatenate([wanted for _, wanted in pairs]), len(data))
    except Exception as error:
        inside = [(file, line) for file, line in places(error) if file != __file__]
        own = [f" at {file}, line {line}" for file, line in inside if file == inside[0][0]]
        where = own[-1] if own else ""
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise FeatureError(f"Feature {feature.name} failed{where}: {cause}") from error


def _as_block(output: Any, feature: Feature, data: Data) -> Block:
    if output is None:
        raise InputError("compute returned nothing. Return one value for each row.")
    block = sparse.csr_matrix(output, dtype=np.float32) if sparse.issparse(output) else _as_frame(output, feature)
    if block.shape[0] != len(data):
        raise InputError(f"it returned {block.shape[0]} rows for {len(data)}. Return one value for each row, in order.")
    if not isinstance(block, pd.DataFrame):
        return block
    # A sorted or grouped result still carries the rows' index, which says where each value belongs.
    if not isinstance(block.index, pd.RangeIndex) or block.index.step != 1:
        places = block.index.get_indexer(data.positions) if block.index.is_unique else np.array([-1])
        if (places >= 0).all():
            block = block.take(places)
    return block.reset_index(drop=True)


def _as_frame(output: Any, feature: Feature) -> pd.DataFrame:
    frame = output.to_frame(feature.name) if isinstance(output, pd.Series) else pd.DataFrame(output)
    if isinstance(frame.columns, pd.RangeIndex):
        names = [feature.name] if frame.shape[1] == 1 else [f"{feature.name} {i}" for i in frame.columns]
    else:
        names = [str(name) for name in frame.columns]
    frame = frame.set_axis(distinct(names), axis=1)
    for name in frame.select_dtypes(object, exclude="str"):
        column = frame[name].convert_dtypes()
        frame[name] = column.astype(float if pd.api.types.is_numeric_dtype(column) else "str")
    return frame


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with a number after any that came before."""
    taken: dict[str, None] = {}
    for name in names:
        free, copy = name, 1
        while free in taken:
            copy += 1
            free = f"{name} ({copy})"
        taken[free] = None
    return list(taken)


def _scatter(pieces: list[Block], positions: np.ndarray, n_rows: int) -> Block:
    if isinstance(pieces[0], pd.DataFrame):
        return pd.concat(pieces).set_axis(positions).reindex(pd.RangeIndex(n_rows))
    stacked = sparse.vstack(pieces).tocoo()
    return sparse.csr_matrix((stacked.data, (positions[stacked.row], stacked.col)), (n_rows, stacked.shape[1]))
