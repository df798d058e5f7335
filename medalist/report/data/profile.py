"""What is measured about each column."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from medalist.competition.competition import Kind
from medalist.report.data.sample import Sample
from medalist.report.measures import as_numbers, fences, separation, skew, to_bins

LEAK_STRENGTH = 0.95
LONG_TAIL_SKEW = 3
RARE_ROWS = 5


@dataclass(eq=False)
class Profile:
    """One column, as the sample shows it.

    Args:
        name: The column's name.
        kind: Its kind.
        values: For the sample's rows, as `as_numbers` gives them.
        bins: The bin of each value; each level is a bin.
        distinct: How many values or levels it has.
        blank_train: The share of training rows in which it is blank.
        blank_test: The same for test rows.
        strength: The share of the variance of `outcome` that it explains.
        outcome: The outcome that it explains best.
        drift: The AUC with which it alone tells test rows from training rows.
        outliers: The share of far outliers.
        train_counts: For an input category, the rows of each level in the whole training file.
        unseen: The share of test rows whose level no training row has.
        rare: The share of training rows whose level has fewer than `RARE_ROWS` rows.
        flags: What stands out, such as "drift".
    """

    name: str
    kind: Kind
    values: np.ndarray
    bins: np.ndarray
    distinct: int
    blank_train: float
    blank_test: float
    strength: float
    outcome: str
    drift: float
    outliers: float = 0.0
    train_counts: np.ndarray | None = None
    unseen: float = 0.0
    rare: float = 0.0
    flags: list[str] = field(default_factory=list)

    @property
    def is_category(self) -> bool:
        """Whether its values are levels."""
        return self.kind in ("category", "key")


def profile_column(sample: Sample, name: str) -> Profile:
    """Measure one of a sample's columns, by its name."""
    column, kind = sample.columns[name], sample.kinds[name]
    values, n_train = as_numbers(column), len(sample.train)
    blank = np.isnan(values)
    bins = to_bins(values, len(values) if kind in ("category", "key") else sample.bin_count)
    strength, outcome = sample.strength(bins[:n_train])
    profile = Profile(
        name,
        kind,
        values,
        bins,
        distinct=column.nunique(),
        blank_train=_share(blank[:n_train]),
        blank_test=_share(blank[n_train:]),
        strength=strength,
        outcome=outcome,
        drift=separation(bins, sample.is_test, sample.is_held),
    )
    if profile.is_category and name not in sample.side_names:
        _measure_levels(profile, sample.competition.rows[name], sample)
    long_tailed = kind == "number" and profile.distinct > 10 and _measure_tails(profile)
    # Under time folds a column that tells the time follows a trend, which is no leak. Nor do groups with one label
    # each give anything away, if the test file has other groups.
    is_expected = name in sample.split_by or (kind == "date" and sample.folds.kind.name == "time")
    flags = {
        "leak": strength >= LEAK_STRENGTH and profile.unseen < 0.5 and not is_expected,
        "splits the folds": name in sample.split_by,
        "drift": profile.drift >= drift_threshold(sample) and name not in sample.split_by,
        "blanks": max(profile.blank_train, profile.blank_test) >= 0.05,
        "test-only levels": profile.unseen >= 0.01,
        "rare levels": profile.rare >= 0.05,
        "long tail": long_tailed,
        "outliers": profile.outliers > 0,
    }
    profile.flags = [flag for flag, raised in flags.items() if raised]
    return profile


def drift_threshold(sample: Sample) -> float:
    """An AUC that matters, and that chance does not reach even among thousands of columns."""
    held_test, held_train = (max(len(rows) / 2, 1) for rows in (sample.test, sample.train))
    standard_error = np.sqrt((1 / held_test + 1 / held_train) / 12)
    return max(0.6, 0.5 + 4.5 * standard_error)


def _measure_levels(profile: Profile, column: pd.Series, sample: Sample) -> None:
    codes = column.array.codes
    counts = np.bincount(codes[: sample.competition.n_train] + 1, minlength=len(column.array.categories) + 1)[1:]
    test = codes[sample.test]
    profile.train_counts = counts
    profile.distinct = len(counts)
    profile.unseen = np.count_nonzero(counts[test[test >= 0]] == 0) / max(len(test), 1)
    profile.rare = counts[counts < RARE_ROWS].sum() / sample.competition.n_train


def _measure_tails(profile: Profile) -> bool:
    """Record the outliers, and say whether the rest has a long tail."""
    known = profile.values[~np.isnan(profile.values)]
    low, high = fences(known)
    profile.outliers = _share((known < low) | (known > high))
    return abs(skew(known.clip(low, high))) > LONG_TAIL_SKEW


def _share(marks: np.ndarray) -> float:
    return np.count_nonzero(marks) / max(len(marks), 1)
