"""Closeness without a name: copies, near copies and entities that no column names."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.splitter.clock import as_times
from medalist.splitter.columns import groups_of
from medalist.splitter.evidence import sample_rows
from medalist.splitter.overlap import FEWEST_GROUPS, Overlap

_SAMPLE = 10_000
_MOST_COLUMNS = 200
_BINS = 64


@dataclass(frozen=True, eq=False)
class ColumnSample:
    """Some training rows and then some test rows, of the columns in which the two could be alike.

    Args:
        codes: By column, a code for each distinct value.
        bins: By column, each row's quantile bin; for a category, its code again.
        is_test: Which rows are test rows.
        shifts: By column, the total variation between its distributions on the two sides, in eight bins.
    """

    codes: dict[str, np.ndarray]
    bins: dict[str, np.ndarray]
    is_test: np.ndarray
    shifts: dict[str, float]

    @classmethod
    def of(cls, competition: Competition) -> "ColumnSample":
        """Draw the sample.

        Args:
            competition: Whose rows to draw. Of a very wide table, evenly spaced columns are taken.
        """
        names = list(competition.kinds)
        names = names[:: -(-len(names) // _MOST_COLUMNS) or 1]
        most = _SAMPLE if len(names) <= 50 or competition.n_train > 200_000 else _SAMPLE // 2
        rows = np.concatenate(sample_rows(competition, most))
        is_test = rows >= competition.n_train
        codes, bins, shifts = {}, {}, {}
        for name in names:
            values = competition.rows[name].take(rows)
            if competition.kinds[name] in ("number", "date"):
                _, codes[name], counts = np.unique(as_times(values), return_inverse=True, return_counts=True)
                bins[name] = ((counts.cumsum() - counts / 2) * _BINS // len(rows)).astype(np.intp)[codes[name]]
                coarse = bins[name] // (_BINS // 8)
            else:
                bins[name] = codes[name] = pd.factorize(values, use_na_sentinel=False)[0]
                coarse = codes[name] % 8
            train, test = (np.bincount(coarse[side], minlength=8) / side.sum() for side in (~is_test, is_test))
            shifts[name] = float(np.abs(train - test).sum() / 2)
        return cls(codes, bins, is_test, shifts)

    @property
    def alike(self) -> list[str]:
        """The columns that vary, but for those such as a serial number that set every test row apart."""
        return [name for name, codes in self.codes.items() if codes.any() and self.shifts[name] <= 0.45]

    def clumping(self, codes: np.ndarray) -> float:
        """Return how much rows with the same code stay on the same side, as a z-score under a random split.

        Adding a column that belongs to an entity to its key raises this, and adding any other column lowers it.

        Args:
            codes: One for each row.
        """
        share = self.is_test.mean()
        sizes, in_test = np.bincount(codes), np.bincount(codes, self.is_test)
        sizes, in_test = sizes[sizes > 1], in_test[sizes > 1]
        pairs = (in_test - share * sizes) ** 2 - in_test * (1 - share) ** 2 - (sizes - in_test) * share**2
        return float((pairs / sizes).sum() / (share * (1 - share) * np.sqrt(2 * max((1 - 1 / sizes).sum(), 1))))

    def overlap(self, codes: np.ndarray) -> Overlap:
        """Return the overlap of the two sides.

        Args:
            codes: One for each row.
        """
        found = Overlap.of((), codes[~self.is_test], codes[self.is_test])
        assert found is not None
        return found


def unnamed_overlaps(competition: Competition, sample: ColumnSample) -> list[Overlap]:
    """Return the keys, of any number of columns, whose values recur in training more than from training to test.

    The candidates are all columns together, each column alone, and the columns that seem to describe an entity.

    Args:
        competition: Whose rows to compare.
        sample: On which candidates are screened, before the best are measured on all rows.
    """
    alike = sample.alike
    keys: dict[tuple[str, ...], np.ndarray]
    keys = {(name,): codes for name, codes in sample.codes.items() if competition.kinds[name] == "number"}
    if len(alike) > 1:
        # A column that never repeats, such as a second id, may differ between copies.
        repeating = [name for name in alike if sample.codes[name].max() < 0.99 * len(sample.is_test)]
        keys[tuple(repeating)] = _cross(*(sample.codes[name] for name in repeating or alike))
        keys |= _entity_keys(sample, alike)
    screened = sorted(((sample.overlap(codes).apart, by) for by, codes in keys.items() if by), reverse=True)
    found = []
    for by in [by for evidence, by in screened if evidence > 4][:3]:
        groups = groups_of(competition, by, rows=competition.n_train + competition.n_test)
        overlap = Overlap.of(by, groups[: competition.n_train], groups[competition.n_train :])
        if overlap and overlap.groups >= FEWEST_GROUPS and _is_more_than_drift(overlap, sample):
            found.append(overlap)
    return found


def _is_more_than_drift(overlap: Overlap, sample: ColumnSample) -> bool:
    """Rounded measurements also recur less in a test that has drifted, but only somewhat less."""
    in_train, in_test = 1 - overlap.by_chance, 1 - overlap.unseen
    is_steady = max(sample.shifts[name] for name in overlap.by) < 0.2
    return in_test <= in_train / 3 or (is_steady and in_train >= 0.9 and in_test <= 0.75)


def _entity_keys(sample: ColumnSample, names: list[str]) -> dict[tuple[str, ...], np.ndarray]:
    """From each of the two columns that clump most, add every column that makes the key clump more."""
    scores = {name: sample.clumping(sample.codes[name]) for name in names}
    ranked, keys = sorted(names, key=lambda name: -scores[name])[:60], {}
    for start, first in enumerate(ranked[:2]):
        by, codes, best = [first], sample.codes[first], scores[first]
        for _ in range(2 * (best > 1)):
            size = len(by)
            for name in [name for name in ranked[start + 1 :] if name not in by]:
                crossed = _cross(codes, sample.codes[name])
                if (score := sample.clumping(crossed)) > 1.005 * best:
                    by, codes, best = [*by, name], crossed, score
            if len(by) == size or best < 4:
                break
        if len(by) > 1:
            keys[tuple(by)] = codes
    return keys


def _cross(codes: np.ndarray, *others: np.ndarray) -> np.ndarray:
    for other in others:
        codes = codes * (other.max() + 1) + other
        if codes.max() > 4 * len(codes):
            codes = pd.factorize(codes)[0]
    return codes
