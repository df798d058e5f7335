"""Metrics of an order: of a group's rows, of a row's classes, or of survival times."""

from typing import Literal

import numpy as np

from medalist.competition.groups import exponential_gains, numbered
from medalist.competition.metrics.base import Metric
from medalist.competition.metrics.decoding import Decoder, TopClasses
from medalist.competition.metrics.formulas import Weights, mean, ratio
from medalist.competition.scoring import ScoredRows
from medalist.runtime.errors import InputError, unknown


class NDCG(Metric):
    """Normalized discounted cumulative gain within each group, averaged over the groups that have a relevant row.

    Args:
        k: How many of a group's first rows count; None for all.
        gain: What a row is worth: "exponential" for 2 ** relevance - 1, or "linear" for its relevance.

    Example:
        >>> Settings(metric=NDCG(5), group="query_id")  # or metric="ndcg@5"
    """

    k: int | None = None
    gain: Literal["exponential", "linear"] = "exponential"

    greater_is_better = True
    takes = "scores"
    tasks = ("ranking",)
    tracking = "close"

    def __post_init__(self) -> None:
        if self.gain not in ("exponential", "linear"):
            raise unknown("gain", self.gain, ["exponential", "linear"])
        if self.k is not None and self.k < 1:
            raise InputError(f"{self!r} needs a k of at least 1.")

    @property
    def name(self) -> str:
        return "ndcg" if self.k is None else f"ndcg@{self.k}"

    def score_rows(self, rows: ScoredRows, decoded: np.ndarray) -> float:
        codes, relevance = numbered(rows.groups, len(rows)), rows.labels[:, 0]
        gains = exponential_gains(relevance, codes) if self.gain == "exponential" else np.maximum(relevance, 0)

        def discounted(scores: np.ndarray) -> np.ndarray:
            order, places, ties = _ranked(scores, codes)
            discounts = (places < (self.k or np.inf)) / np.log2(places + 2)
            return np.bincount(codes[order], gains[order] * (np.bincount(ties, discounts) / np.bincount(ties))[ties])

        return _group_mean(discounted(decoded[:, 0]), discounted(gains), codes, rows.weights)


class MAPAtK(Metric):
    """Mean average precision of the first k answers.

    With classes, a row's k likeliest are guesses at its one true class. With a group column, a group's rows are ranked,
    those with a label above zero are relevant, and groups with no such row are left out.

    Args:
        k: How many answers count.
    """

    k: int = 3

    greater_is_better = True
    takes = "labels"
    tasks = ("multiclass", "ranking")
    tracking = "close"

    @property
    def name(self) -> str:
        return f"map@{self.k}"

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        hits = guess.reshape(len(truth), -1)[:, : self.k] == truth[:, None]
        return mean(hits.any(axis=1) / (hits.argmax(axis=1) + 1), weights)

    def score_rows(self, rows: ScoredRows, decoded: np.ndarray) -> float:
        if rows.task.has_classes:
            return super().score_rows(rows, decoded)
        codes = numbered(rows.groups, len(rows))
        order, places, ties = _ranked(decoded[:, 0], codes)
        relevant, at = (rows.labels[order, 0] > 0) * 1.0, np.arange(len(rows))
        # Tied rows count as the mean over all their orders, so that the order of the file earns nothing.
        size, tied_hits = np.bincount(ties)[ties], np.bincount(ties, relevant)[ties]
        first_tied, earlier = np.searchsorted(ties, ties), relevant.cumsum() - relevant
        hits = earlier[first_tied] - earlier[at - places] + 1 + (at - first_tied) * ratio(tied_hits - 1, size - 1, 0.0)
        precisions = (places < self.k) * tied_hits / size * hits / (places + 1)
        possible = np.minimum(np.bincount(codes[order], relevant), self.k)
        return _group_mean(np.bincount(codes[order], precisions), possible, codes, rows.weights)

    def decoder_for(self, rows: ScoredRows, predictions: np.ndarray) -> Decoder:
        return TopClasses(self.k) if rows.task.has_classes else Decoder()


class CIndex(Metric):
    """Harrell's concordance: of the pairs in which one row is known to fail first, the share that give it more risk.

    Tied risks count a half. An event comes before a row that is censored at the same time.
    """

    greater_is_better = True
    takes = "scores"
    tasks = ("survival",)
    tracking = "close"

    @property
    def name(self) -> str:
        return "c_index"

    def score_rows(self, rows: ScoredRows, decoded: np.ndarray) -> float:
        events, risks = rows.labels[:, 0], decoded[:, 0]
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        moments = 2 * np.unique(rows.labels[:, 1], return_inverse=True)[1] + (events == 0)
        later = weights.sum() - np.bincount(moments, weights).cumsum()[moments]
        # Tied risks are counted once in the right order and once in the wrong one.
        tie_breaks = [moments, -moments] if len(np.unique(risks)) < len(risks) else [moments]
        orders = [np.lexsort([tie_break, risks]) for tie_break in tie_breaks]
        right = np.mean([_inversions(moments[o], (weights * events)[o], weights[o]) for o in orders])
        return float(ratio(float(right), (weights * events) @ later))


def _ranked(scores: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows by group and falling score; then, in that order, each one's place in its group and its run of ties."""
    order = np.lexsort([-scores, codes])
    codes, scores, sizes = codes[order], scores[order], np.bincount(codes)
    ties = np.r_[0, np.cumsum((codes[1:] != codes[:-1]) | (scores[1:] != scores[:-1]))]
    return order, np.arange(len(order)) - (sizes.cumsum() - sizes)[codes], ties


def _group_mean(reached: np.ndarray, possible: np.ndarray, codes: np.ndarray, weights: Weights) -> float:
    """A group weighs the mean of its rows' weights."""
    group_weights = 1.0 if weights is None else np.bincount(codes, weights) / np.bincount(codes)
    return mean(ratio(reached, possible, 0.0), (possible > 0) * group_weights)


def _inversions(values: np.ndarray, own: np.ndarray, others: np.ndarray) -> float:
    """The sum of `own[i] * others[j]` over the pairs where j comes before i and has the greater value.

    Each pair is counted at the highest bit in which its values differ, in one pass for each bit.
    """
    total = 0.0
    for bit in reversed(range(int(values.max()).bit_length())):
        is_set, prefix = (values >> bit & 1).astype(bool), values >> bit + 1
        set_weights = others * is_set
        before = set_weights.cumsum() - set_weights
        before -= np.maximum.accumulate(np.where(np.r_[True, prefix[1:] != prefix[:-1]], before, 0))
        total += float((own * ~is_set) @ before)
        order = np.argsort(is_set, kind="stable")
        values, own, others = values[order], own[order], others[order]
    return total
