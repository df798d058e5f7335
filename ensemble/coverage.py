"""Trials that were validated on only some of the splits: finding them, ranking them, and holding rows back for them."""

from collections.abc import Iterable

import numpy as np

from medalist.competition.competition import Competition
from medalist.competition.groups import numbered
from medalist.model.trials.trial import Trial
from medalist.splitter.folds import Folds, Pairs

_SUBPARTS = 3


def validated_splits(trial: Trial, folds: Folds) -> np.ndarray:
    """Return a mask of the splits for which a trial has out-of-fold predictions."""
    if None not in trial.split_scores:
        return np.ones(folds.n_splits, bool)
    return np.bincount(folds.scored_splits, np.isnan(trial.predictions.valid).any(axis=1), folds.n_splits) == 0


def held_back(folds: Folds, covers: np.ndarray) -> Pairs:
    """Return `folds.held_back()`, with any part that holds most of some trial's rows cut into smaller ones.

    Otherwise nothing about that trial could be chosen for the only rows on which it can be scored.

    Args:
        folds: The splits.
        covers: Trials x splits, from `validated_splits`.
    """
    has_rows = [splits[folds.scored_splits] for splits in np.unique(covers, axis=0) if not splits.all()]
    pairs = []
    for known, held in folds.held_back():
        if not any(2 * rows[held].sum() > rows.sum() for rows in has_rows):
            pairs.append((known, held))
            continue
        units = numbered(folds.units()[held], len(held))
        by_time = folds.kind.name == "time"
        parts = units * _SUBPARTS // (units.max() + 1) if by_time else units % _SUBPARTS
        for part in np.unique(parts):
            pairs.append((np.union1d(known, held[parts < part if by_time else parts != part]), held[parts == part]))
    return pairs


def best_first(trials: Iterable[Trial], competition: Competition) -> list[Trial]:
    """Sort trials by their scores. One that lacks some splits is placed by its lead over the others on those it has.

    Args:
        trials: Any trials. Those with no score come last.
        competition: Whose metric scored them.
    """
    trials, loss = list(trials), competition.metric.loss
    losses = {trial: np.inf if trial.score is None else loss(trial.score) for trial in trials}
    by_split = {
        trial: {split: loss(score) for split, score in enumerate(trial.split_scores) if score is not None}
        for trial in trials
        if trial.score is not None
    }
    most = max(map(len, by_split.values()), default=0)
    references = sorted((trial for trial in by_split if len(by_split[trial]) == most), key=losses.__getitem__)[:5]
    for trial, own in by_split.items():
        if 0 < len(own) < most:
            implied = [
                losses[other] + np.mean([own[split] - by_split[other][split] for split in own])
                for other in references
                if own.keys() <= by_split[other].keys()
            ]
            losses[trial] = float(np.median(implied)) if implied else losses[trial]
    return sorted(trials, key=lambda trial: (losses[trial], trial.key))
