"""What is measured about each column."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from medalist.competition.competition import Kind
from medalist.report.measures import fences, separation, skew, to_bins
from medalist.report.sample import Sample, as_numbers

LEAK_STRENGTH = 0.95
LONG_TAIL_SKEW = 3
RARE_ROWS = 5


@dataclass(eq=False)
class Profile:
    name: str
    kind: Kind
    values: np.ndarray
    """For the sample's rows, as `as_numbers` gives them."""
    distinct: int
    blank_train: float
    blank_test: float
    strength: float
    outcome: str
    """The outcome that `strength` was measured against."""
    drift: float
    """The AUC with which this column alone tells test rows from training rows."""
    outliers: float = 0.0
    train_counts: np.ndarray | None = None
    """For a category, the rows of each level in the whole training file."""
    unseen: float = 0.0
    """The share of test rows whose level no training row has."""
    rare: float = 0.0
    """The share of training rows whose level has fewer than `RARE_ROWS` rows."""
    flags: list[str] = field(default_factory=list)

    @property
    def is_category(self) -> bool:
        return self.kind in ("category", "key")


def profile_column(sample: Sample, name: str) -> Profile:
    column, kind = sample.competition.rows[name], sample.competition.kinds[name]
    values, n_train = as_numbers(column, sample.rows), len(sample.train)
    blank = np.isnan(values)
    bins = to_bins(values, len(values) if kind in ("category", "key") else sample.bin_count)
    strength, outcome = sample.strength(bins[:n_train])
    profile = Profile(
        name,
        kind,
        values,
        distinct=column.iloc[sample.rows].nunique() if kind == "text" else len(np.unique(values[~blank])),
        blank_train=_share(blank[:n_train]),
        blank_test=_share(blank[n_train:]),
        strength=strength,
        outcome=outcome,
        drift=separation(bins, sample.is_test, sample.is_held),
    )
    if profile.is_category:
        _measure_levels(profile, column, sample)
    long_tailed = kind == "number" and profile.distinct > 10 and _measure_tails(profile)
    flags = {
        # Groups with one label each give nothing away if the test file has other groups.
        "leak": strength >= LEAK_STRENGTH and profile.unseen < 0.5,
        "drift": profile.drift >= drift_threshold(sample),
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
