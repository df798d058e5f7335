"""What the comparisons of train and test share: a sample of each, and tests of significance.

Evidence is in nats: minus the logarithm of a bound on the chance of such a finding after a random split.
"""

import numpy as np

from medalist.competition.competition import Competition

FEWEST_TEST_ROWS = 20
"""A smaller test file is likely to be a stub that stands in for hidden rows."""
_FALSE_ALARMS = 1e-4


def sample_rows(competition: Competition, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw training rows and test rows in a random order that does not depend on their order in the files.

    Args:
        competition: Whose rows to draw.
        most: The most rows to draw from each side.
    """
    rng = np.random.default_rng(0)
    train, test = (
        rows[rng.choice(len(rows), min(most, len(rows)), replace=False)]
        for rows in (competition.id_order, competition.test_rows)
    )
    return train, test


def is_significant(evidence: float, comparisons: int = 1) -> bool:
    """Tell whether a random split would give such evidence less than once in 10,000 tables.

    Args:
        evidence: In nats.
        comparisons: How many findings this one was picked from.
    """
    return bool(evidence > np.log(max(comparisons, 1) / _FALSE_ALARMS))


def share_evidence(share: float, chance: float, rows: int) -> float:
    """Return the evidence that a share differs from chance: Chernoff's bound on the binomial tail.

    Args:
        share: The share of the rows that have some property.
        chance: The share that is expected.
        rows: How many rows there are.
    """
    sides = ((share, chance), (1 - share, 1 - chance))
    return float(rows * sum(found * np.log(found / max(expected, 1e-12)) for found, expected in sides if found > 0))


def twin_evidence(train_share: float, n_train: int, test_share: float, n_test: int) -> float:
    """Return the evidence that training rows have a twin in training more often than test rows do.

    It is half that of a likelihood-ratio test, because twins come in pairs and so are not independent.

    Args:
        train_share: The share of training rows that have a twin among the other training rows.
        n_train: The number of training rows.
        test_share: The share of test rows that have a twin among the training rows.
        n_test: The number of test rows.
    """
    if train_share <= test_share:
        return 0.0
    pooled = (train_share * n_train + test_share * n_test) / (n_train + n_test)
    return (share_evidence(train_share, pooled, n_train) + share_evidence(test_share, pooled, n_test)) / 2
