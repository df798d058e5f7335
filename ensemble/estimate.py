"""The honest estimate of a trial's score on unseen rows, and its standard error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from medalist.competition.competition import Competition
from medalist.competition.metrics.decoding import Decoder
from medalist.competition.scoring import ScoredRows
from medalist.ensemble.coverage import held_back, validated_splits
from medalist.model.trials.trial import Trial
from medalist.splitter.folds import Folds

RESAMPLES = 100
RESAMPLE_ROWS = 3000


@dataclass(frozen=True, eq=False)
class Estimate:
    """A trial's score as it can be expected on unseen rows.

    Args:
        cv: The score.
        error: Its standard error.
        decoder: Fitted on all the rows that the trial validated, for the test rows.
        decoded: For each scored row, by a decoder that never saw it; NaN in a split that the trial lacks.
    """

    cv: float
    error: float
    decoder: Decoder
    decoded: np.ndarray


def estimate(trial: Trial, competition: Competition, folds: Folds) -> Estimate:
    """Decode each part of the scored rows with a decoder that is fitted on the other parts, and score the result.

    Args:
        trial: With predictions.
        competition: Has the labels and the metric.
        folds: That the trial was validated on.
    """
    scored, valid = ScoredRows.of(competition, folds.scored_rows, folds.scored_splits), trial.predictions.valid
    splits = validated_splits(trial, folds)
    has = splits[folds.scored_splits]
    parts = [(known[has[known]], held[has[held]]) for known, held in held_back(folds, splits[None]) if has[held].any()]
    pieces = [scored.take(known).fit_decoder(valid[known])(valid[held]) for known, held in parts]
    shape = len(valid), *pieces[0].shape[1:]
    decoded = np.empty(shape, pieces[0].dtype) if has.all() else np.full(shape, np.nan)
    decoded[np.concatenate([held for _, held in parts])] = np.concatenate(pieces)
    # The earliest rows of time folds get neither chosen weights nor cut points, so they say little of the submission.
    rows = np.concatenate([held for known, held in parts if len(known)] or [np.arange(0)])
    if not np.isfinite(scored.take(rows).score(decoded[rows].astype(pieces[0].dtype))):
        rows = np.flatnonzero(has)
    counted = scored.take(rows), decoded[rows].astype(pieces[0].dtype)
    cv, error = _score(*counted, folds.scored_splits[rows]), bootstrap_error(*counted, folds.units()[rows])
    return Estimate(cv, error, scored.take(has).fit_decoder(valid[has]), decoded)


def telling_splits(
    members: Sequence[Trial], blend: Callable[[np.ndarray, np.ndarray], np.ndarray], scored: ScoredRows, folds: Folds
) -> np.ndarray:
    """Return a mask of the splits on which a blend can be judged, where some of its members lack some splits.

    A split counts if its own members score within a standard error of all the members, on the splits that have all.
    On any other, the out-of-fold predictions are those of quite another blend than the one that is submitted.

    Args:
        members: The blend's.
        blend: Given a mask of the members and positions among the scored rows, gives those members' blend there.
        scored: The scored rows.
        folds: The splits.
    """
    covers = np.array([validated_splits(member, folds) for member in members])
    rows = np.flatnonzero(np.asarray(covers.all(axis=0))[folds.scored_splits])
    if covers.all() or not len(rows):
        return np.ones(folds.n_splits, bool)
    common = scored.take(rows)
    whole = common.decode(blend(np.ones(len(members), bool), rows))
    score, error = common.score(whole), bootstrap_error(common, whole, folds.units()[rows])
    sets, set_of_split = np.unique(covers.T, axis=0, return_inverse=True)
    tells = [
        own.all() or (own.any() and abs(common.score(common.decode(blend(own, rows))) - score) <= error) for own in sets
    ]
    return np.array(tells)[set_of_split.ravel()]


def bootstrap_error(scored: ScoredRows, decoded: np.ndarray, units: np.ndarray) -> float:
    """Return the standard error of a score. On large data each resample is smaller, and the spread is scaled to suit.

    Args:
        scored: The rows.
        decoded: The predictions for them.
        units: A number for each row; rows with the same number are resampled together.
    """
    order = np.argsort(units, kind="stable")
    starts = np.flatnonzero(np.diff(units[order], prepend=units.min() - 1))
    sizes = np.diff(starts, append=len(units))
    wanted_rows = max(RESAMPLE_ROWS, len(units) / 50, 30 / _rarest_share(scored))
    n_drawn = min(len(starts), max(10, int(len(starts) * wanted_rows / len(units))))
    random, scores = np.random.default_rng(0), []
    for _ in range(RESAMPLES):
        drawn = random.integers(len(starts), size=n_drawn)
        ends = sizes[drawn].cumsum()
        rows = order[np.repeat(starts[drawn] + sizes[drawn] - ends, sizes[drawn]) + np.arange(ends[-1])]
        # A group that is drawn twice counts as two groups, not as one of twice the size.
        scores.append(scored.take(rows).apart(np.repeat(np.arange(n_drawn), sizes[drawn])).score(decoded[rows]))
    finite = [score for score in scores if np.isfinite(score)]
    # Resampling n units understates their variance by (n - 1) / n, which matters for a few groups or time blocks.
    return float(np.std(finite, ddof=1) * np.sqrt(n_drawn / max(len(starts) - 1, 1))) if len(finite) > 1 else 0.0


def _score(scored: ScoredRows, decoded: np.ndarray, splits: np.ndarray) -> float:
    """Metrics that compare rows with each other are taken within each split, where a split can be scored.

    Across splits they would compare different models' offsets, which puts a useless model below chance.
    """
    if scored.metric.compares_rows and scored.groups is None:
        parts = [np.flatnonzero(splits == split) for split in np.unique(splits)]
        scores, sizes = np.array([(scored.take(part).score(decoded[part]), len(part)) for part in parts]).T
        if (defined := np.isfinite(scores)).any():
            return float(np.average(scores[defined], weights=sizes[defined]))
    return scored.score(decoded)


def _rarest_share(scored: ScoredRows) -> float:
    """Of the classes, where the score hangs on the rare one."""
    if not scored.task.is_binary:
        return 1.0
    positive = scored.labels.mean(axis=0)
    return max(float(np.minimum(positive, 1 - positive).min()), 1e-9)
