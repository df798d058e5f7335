"""Applying a feature that has only `compute` to new rows, by running it on them together with the run's rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from medalist.competition.strings import STRING
from medalist.feature.base import Feature, SupervisedFeature
from medalist.feature.data import Block, Data, Labels
from medalist.feature.engine.blocks import stack_rows, take_rows
from medalist.feature.engine.outputs import as_block
from medalist.runtime.errors import InputError
from medalist.runtime.origins import is_users_code

SAMPLE_ROWS = 1000
_MIN_AGREEMENT = 0.3


def fingerprints(frame: pd.DataFrame) -> np.ndarray:
    """Return a hash of each row that does not depend on a category's codes, a date's unit or an id's type."""
    plain = {}
    for place, (_, column) in enumerate(frame.items()):
        if column.dtype.kind in "iu":
            column = column.astype(STRING)
        plain[place] = column.dt.as_unit("us") if column.dtype.kind == "M" else column
    return pd.util.hash_pandas_object(pd.DataFrame(plain), index=False).to_numpy()


def find_rows(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return where each wanted fingerprint is among the known, or -1. Equal ones are paired off in order."""

    def numbered(hashes: np.ndarray) -> np.ndarray:
        return hashes + pd.Series(hashes).groupby(hashes, sort=False).cumcount().to_numpy(np.uint64)

    return pd.Index(numbered(known)).get_indexer(numbered(wanted))


@dataclass(frozen=True, eq=False)
class CarriedRows:
    """The state of a feature that has only `compute`: what it read of the run's rows.

    Args:
        columns: The input columns that it read.
        ids: The ids of the run's rows.
        n_train: The number of training rows.
        n_test: The number of test rows.
        upstream: The run's outputs of the features that it builds on, in the order of `Feature.upstream`.
        labels: For a supervised feature, the labels of the split's training rows.
        sample: Its output for the first training rows.
    """

    columns: dict[str, pd.Series]
    ids: pd.Series
    n_train: int
    n_test: int
    upstream: Sequence[Block]
    labels: Labels | None
    sample: Block

    def transform(self, feature: Feature, new: Data, checks: bool) -> Block:
        """Return the feature's output for new rows.

        Args:
            feature: The feature.
            new: The new rows, with the outputs of the features that it builds on.
            checks: Whether to check that the output for the training rows still means what it did.
        """
        order, places = self._arrange(new)

        def merged(old: Any, fresh: Any) -> Any:
            return take_rows(stack_rows(old, fresh), order)

        rows = {name: merged(column, new[name]) for name, column in self.columns.items()}
        outputs = zip(feature.upstream(), self.upstream, strict=True)
        whole = replace(
            new,
            _rows=pd.DataFrame(rows, index=pd.RangeIndex(len(order))),
            _ids=merged(self.ids, new.ids.rename(self.ids.name)),
            n_train=self.n_train,
            n_test=self.n_test + len(order) - len(self.ids),
            upstream={source: merged(block, new.upstream[source]) for source, block in outputs},
            _fit_positions=np.append(np.arange(len(self.ids)), new.fit_positions)[order],
        )
        if isinstance(feature, SupervisedFeature):
            assert self.labels is not None
            known, wanted = whole.take(self.labels.positions), whole.take(places)
            return as_block(feature.compute(known, self.labels, wanted), feature.name, wanted)
        block = as_block(feature.compute(whole), feature.name, whole)
        if (
            checks
            and is_users_code(type(feature).__module__)
            and not _agrees(self.sample, take_rows(block, np.arange(self.sample.shape[0])))
        ):
            raise InputError(
                "with the new rows added, `compute` gives the training rows values unlike those that the models "
                "learnt from, as a vocabulary, clustering or projection does when it is fitted again. "
                "Write it as `fit` and `transform`, and run again."
            )
        return take_rows(block, places)

    def _arrange(self, new: Data) -> tuple[np.ndarray, np.ndarray]:
        """The merged rows as positions into the run's rows followed by the new ones, and the new rows' places there.

        A new row replaces the run's test row of the same id, so that no row is seen twice.
        """
        n_run, end = len(self.ids), self.n_train + self.n_test
        is_training = ~new.is_new & ((new.fit_positions < self.n_train) | (new.fit_positions >= end))
        sources = np.where(is_training, new.fit_positions, n_run + np.arange(len(new)))
        test, fresh = np.arange(self.n_train, end), sources[~is_training]
        found = find_rows(fingerprints(self.ids.iloc[test].to_frame()), fingerprints(new.ids[~is_training].to_frame()))
        # Where ids repeat, the row that has the same contents too is the one to replace.
        found = np.where(new.is_new[~is_training], found, new.fit_positions[~is_training] - self.n_train)
        if (found >= 0).all() and len(np.unique(found)) == len(found):
            test[found] = fresh
        else:
            test = np.append(np.delete(test, found[found >= 0]), fresh)
        order = np.concatenate([np.arange(self.n_train), test, np.arange(end, n_run)])
        return order, pd.Index(order).get_indexer(sources)


def _agrees(before: Block, after: Block) -> bool:
    if not isinstance(before, pd.DataFrame):
        if before.shape != after.shape:
            return False
        lengths = np.sqrt(before.multiply(before).sum() * after.multiply(after).sum())
        return bool(before.multiply(after).sum() >= _MIN_AGREEMENT * lengths)
    return all(_column_agrees(before[name], after[name]) for name in before if name in after)


def _column_agrees(before: pd.Series, after: pd.Series) -> bool:
    """A count only grows, and a statistic shifts a little. Refitted codes and axes lose their relation altogether."""
    if before.dtype.kind not in "fiub" or after.dtype.kind not in "fiub":
        is_same = (before.astype(object) == after.astype(object)) | before.isna()
        return bool(is_same.mean() >= _MIN_AGREEMENT)
    before, after = before.astype(float), after.astype(float)
    change = (after - before).dropna()
    is_minor = (change != 0).mean() < 0.5 or (change >= 0).all() or (change <= 0).all()
    return bool(is_minor or not before.corr(after, method="spearman") < _MIN_AGREEMENT)
