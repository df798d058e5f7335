"""Running one feature on one split, with cross-fitting if it learns from labels."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.base import Feature, SupervisedFeature, defines_compute
from medalist.feature.data import Block, Data, Labels, Reads
from medalist.feature.engine.opened import files_read
from medalist.feature.engine.outputs import as_block
from medalist.runtime.errors import InputError, places
from medalist.runtime.keys import file_key
from medalist.runtime.origins import is_built_in

Pairs = Sequence[tuple[np.ndarray, np.ndarray]]


class FeatureError(InputError):
    """A feature raised an exception, or returned something that is not one row per row."""


@dataclass(frozen=True, eq=False)
class Computed:
    """The result of fitting a feature.

    Args:
        block: The output for all rows.
        state: What `fit` returned, for a supervised feature on the last pair. None if it only has `compute`.
        reads: What it read.
    """

    block: Block
    state: Any
    reads: Reads


def fit_feature(
    feature: Feature, data: Data, upstream: Mapping[Feature, Block], labels: Labels | None = None, pairs: Pairs = ()
) -> Computed:
    """Fit a feature and compute its output for all rows.

    Args:
        feature: The feature.
        data: All rows.
        upstream: The outputs of the features that it builds on.
        labels: The labels of all training rows, for a supervised feature.
        pairs: The (known, wanted) rows of each call of a supervised feature. Rows that are never wanted stay blank.
    """
    data = replace(data, upstream=upstream, shared={}, reads=Reads())
    with blamed_on(feature), files_read(feature) as files:
        if isinstance(feature, SupervisedFeature):
            assert labels is not None
            state, block = _cross_fit(feature, data, labels, pairs)
        else:
            has_state = not defines_compute(type(feature))
            state, output = feature.fit_transform(data) if has_state else (None, feature.compute(data))
            block = as_block(output, feature.name, data)
    data.reads.files = {str(path): file_key(path) for path in sorted(files)}
    return Computed(block, state, data.reads)


def _cross_fit(feature: SupervisedFeature, data: Data, labels: Labels, pairs: Pairs) -> tuple[Any, Block]:
    state, pieces = None, []
    for known, wanted in pairs:
        asked = data.take(wanted)
        if defines_compute(type(feature)):
            output = feature.compute(data.take(known), labels.take(known), asked)
        else:
            state = feature.fit(data.take(known), labels.take(known))
            output = feature.transform(state, asked)
        pieces.append(as_block(output, feature.name, asked))
    return state, _scatter(pieces, np.concatenate([wanted for _, wanted in pairs]), len(data))


@contextmanager
def blamed_on(feature: Feature) -> Iterator[None]:
    """Turn any exception into a `FeatureError` that names the feature and its line."""
    try:
        yield
    except FeatureError:
        raise
    except Exception as error:
        framework = Path(__file__).parent, Path(inspect.getfile(Feature))
        calls = [(Path(file), line) for file, line in places(error)]
        inside = [(file, line) for file, line in calls if file not in framework and file.parent not in framework]
        own = [f" at {file}, line {line}" for file, line in inside if file == inside[0][0]]
        if isinstance(error, InputError) and is_built_in(type(feature).__module__):
            own = []  # Its message says what to do, and its line is of no use to the user.
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise FeatureError(f"Feature {feature.name} failed{own[-1] if own else ''}: {cause}") from error


def _scatter(pieces: list[Block], positions: np.ndarray, n_rows: int) -> Block:
    if isinstance(pieces[0], pd.DataFrame):
        return pd.concat(pieces).set_axis(positions).reindex(pd.RangeIndex(n_rows))
    stacked = sparse.vstack(pieces).tocoo()
    return sparse.csr_matrix((stacked.data, (positions[stacked.row], stacked.col)), (n_rows, stacked.shape[1]))
