"""The honest estimate of a trial's score on unseen rows, and its standard error."""

from dataclasses import dataclass

import numpy as np

from medalist.competition.competition import Competition
from medalist.competition.metrics.builtin import Pearson, Spearman
from medalist.competition.metrics.decoding import Decoder
from medalist.ensemble.selection.library import Truth
from medalist.model.trials.trial import Trial
from medalist.splitter.folds import Folds

RESAMPLES = 100
RESAMPLE_ROWS = 3000


@dataclass(frozen=True, eq=False)
class Estimate:
    cv: float
    error: float
    """The standard error of `cv`."""
    decoder: Decoder
    """Fitted on all scored rows, for the test rows."""
    decoded: np.ndarray
    """For each scored row, by a decoder that never saw it."""


def estimate(trial: Trial, competition: Competition, folds: Folds) -> Estimate:
    """Decodes each part of the scored rows as the other parts suggest, and scores the result."""
    truth, valid = Truth.of(competition).take(folds.scored_rows), trial.predictions.valid
    parts = folds.held_back()
    pieces = [truth.take(choosing).fit_decoder(valid[choosing])(valid[scored]) for choosing, scored in parts]
    decoded = np.empty((len(valid), *pieces[0].shape[1:]), pieces[0].dtype)
    decoded[np.concatenate([scored for _, scored in parts])] = np.concatenate(pieces)
    # The earliest rows of time folds get neither chosen weights nor cut points, so they say little of the submission.
    rows = np.concatenate([scored for choosing, scored in parts if len(choosing)] or [np.arange(0)])
    if not np.isfinite(truth.take(rows).score(decoded[rows])):
        rows = np.arange(len(valid))
    counted = truth.take(rows), decoded[rows]
    cv, error = _score(*counted, folds.scored_splits[rows]), bootstrap_error(*counted, folds.units()[rows])
    return Estimate(cv, error, truth.fit_decoder(valid), decoded)


def bootstrap_error(truth: Truth, decoded: np.ndarray, units: np.ndarray) -> float:
    """Resamples whole units. On large data each resample is smaller than the data, and the spread is scaled to suit."""
    order = np.argsort(units, kind="stable")
    starts = np.flatnonzero(np.diff(units[order], prepend=units.min() - 1))
    sizes = np.diff(starts, append=len(units))
    wanted_rows = max(RESAMPLE_ROWS, len(units) / 50, 30 / _rarest_share(truth))
    n_drawn = min(len(starts), max(10, int(len(starts) * wanted_rows / len(units))))
    random, scores = np.random.default_rng(0), []
    for _ in range(RESAMPLES):
        drawn = random.integers(len(starts), size=n_drawn)
        ends = sizes[drawn].cumsum()
        rows = order[np.repeat(starts[drawn] + sizes[drawn] - ends, sizes[drawn]) + np.arange(ends[-1])]
        scores.append(truth.take(rows).score(decoded[rows]))
    finite = [score for score in scores if np.isfinite(score)]
    # Resampling n units understates their variance by (n - 1) / n, which matters for a few groups or time blocks.
    return float(np.std(finite, ddof=1) * np.sqrt(n_drawn / max(len(starts) - 1, 1))) if len(finite) > 1 else 0.0


def _score(truth: Truth, decoded: np.ndarray, splits: np.ndarray) -> float:
    """Metrics that compare rows with each other are taken within each split, where a split can be scored.

    Across splits they would compare different models' offsets, which puts a useless model below chance.
    """
    if truth.metric.takes == "scores" or isinstance(truth.metric, Pearson | Spearman):
        parts = [np.flatnonzero(splits == split) for split in np.unique(splits)]
        scores, sizes = np.array([(truth.take(part).score(decoded[part]), len(part)) for part in parts]).T
        if (defined := np.isfinite(scores)).any():
            return float(np.average(scores[defined], weights=sizes[defined]))
    return truth.score(decoded)


def _rarest_share(truth: Truth) -> float:
    """Of the classes, where the score hangs on the rare one."""
    if truth.task.kind != "binary":
        return 1.0
    positive = truth.labels.mean(axis=0)
    return max(float(np.minimum(positive, 1 - positive).min()), 1e-9)
