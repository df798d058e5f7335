"""The rounds of feature search that are done: their winners on disk, and as features."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

from medalist.feature.base import Feature
from medalist.feature.per_split import PerSplit, training_rows_key
from medalist.feature.search.terms import Term, as_features
from medalist.runtime.files import read_json, write_json
from medalist.splitter.folds import Folds

Winners = Mapping[Term, float]
"""Terms, with the share of the squared residuals that each explains."""


class Rounds:
    """The winners of each round on each split. A damaged file counts as no rounds.

    Args:
        path: Their file, whose name must cover the features, the labels and the folds.
        folds: The splits.
        sources: The features whose output columns the terms refer to.
    """

    def __init__(self, path: Path, folds: Folds, sources: Sequence[Feature]) -> None:
        self.path, self.folds, self.sources = path, folds, sources
        self._winners: list[Sequence[Winners]] = []
        self._features: list[tuple[list[Feature], list[Feature]]] = []
        """For each round, the features that use no labels, and the target statistics."""
        with suppress(OSError, ValueError, TypeError, LookupError):
            for by_split in read_json(path)["rounds"]:
                self._admit([{Term.from_json(term): float(gain) for term, gain in won} for won in by_split])

    def __len__(self) -> int:
        return len(self._features)

    def add(self, by_split: Sequence[Winners]) -> None:
        """Save one more round.

        Args:
            by_split: The winners on each split.
        """
        rounds = [[list(won.items()) for won in each] for each in [*self._winners, by_split]]
        write_json(self.path, {"rounds": rounds})
        self._admit(by_split)

    def terms(self, split: int) -> list[Term]:
        """List a split's winners of all rounds, the latest round first.

        Args:
            split: The split's number.
        """
        return [term for by_split in reversed(self._winners) for term in by_split[split]]

    def features(self, count: int, targets: bool = True) -> list[Feature]:
        """List the features that the first few rounds found.

        Args:
            count: How many rounds.
            targets: Whether to include the target statistics.
        """
        return [f for plain, supervised in self._features[:count] for f in (plain + supervised if targets else plain)]

    def explained(self, number: int) -> float:
        """Return the share of the squared residuals that a round's winners explain, averaged over the splits.

        Args:
            number: The round's number, from 1.
        """
        return sum(sum(won.values()) for won in self._winners[number - 1]) / self.folds.n_splits

    def _admit(self, by_split: Sequence[Winners]) -> None:
        earlier = {term for each in self._winners for term in _most_agreed(each)}
        choices = [*by_split, [term for term in _most_agreed(by_split) if term not in earlier]]
        plain = self._per_split([[term for term in terms if term.operation != "target"] for terms in choices])
        supervised = self._per_split([[term for term in terms if term.operation == "target"] for terms in choices])
        self._winners.append(by_split)
        self._features.append((plain, supervised))

    def _per_split(self, choices: Sequence[Sequence[Term]]) -> list[Feature]:
        """The choices are each split's, and then that for all rows."""
        keys = [training_rows_key(self.folds, split) for split in range(self.folds.n_splits)]
        return [
            PerSplit({key: feature for key, feature in zip(keys, own, strict=True) if feature}, final)
            for *own, final in zip_longest(*(as_features(terms, self.sources) for terms in choices))
        ]


def _most_agreed(by_split: Sequence[Winners]) -> list[Term]:
    """As many terms as a split has on average: those that most splits chose, and among those the strongest."""
    votes = Counter(term for won in by_split for term in won)
    ranked = sorted(votes, key=lambda term: (-votes[term], -sum(won.get(term, 0.0) for won in by_split)))
    return ranked[: -(-votes.total() // len(by_split))]
