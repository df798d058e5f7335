"""Earlier trials' predictions as the input of a later one."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.competition.groups import mean_by_row
from medalist.competition.metrics.base import Metric
from medalist.competition.task import Task
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError
from medalist.splitter.folds import FULL, Folds


def raw_scores(trials: Sequence[Trial], competition: Competition, folds: Folds, split: int) -> pd.DataFrame:
    """The trials' predictions for all rows, side by side, as log-odds or in the metric's working space.

    A row that this split validates takes this split's prediction, and any other row the mean over the splits that
    validated it. Rows that none did stay blank.

    Args:
        trials: Validated on every split.
        competition: The data.
        folds: Its splits.
        split: The split that the stacker is fitted on.
    """
    rows, own = folds.scored_rows, folds.scored_splits == split
    answers = {}
    for trial in trials:
        predictions = trial.predictions
        values = answers[trial.name] = mean_by_row(predictions.valid, rows, len(competition.rows))
        values[rows[own]], values[competition.test_rows] = predictions.valid[own], predictions.test
    return input_frame(answers, competition.task, competition.metric)


def input_frame(answers: Mapping[str, np.ndarray], task: Task, metric: Metric) -> pd.DataFrame:
    """Return some trials' predictions as a stacker sees them: side by side, as raw scores.

    Args:
        answers: Each trial's predictions in the target's units, by its name.
        task: What is predicted.
        metric: Sets the working space and the loss.
    """
    loss, columns = task.loss(metric.objective), {}
    for trial, values in answers.items():
        for name, column in zip(task.prediction_names, loss.to_raw(metric.to_working(values)).T, strict=True):
            columns[trial if task.width == 1 else f"{trial} {name}"] = column
    return pd.DataFrame(columns)


def pseudo_labels(trial: Trial, competition: Competition, split: int) -> np.ndarray | None:
    """Labels for the test rows from the trial's model of this split, which never trained on its validation rows.

    Args:
        trial: The teacher.
        competition: The data.
        split: The split that the student is fitted on.
    """
    by_split = trial.predictions.test_by_split
    if by_split is None:
        return None
    predicted = trial.predictions.test if split == FULL else by_split[split]
    if competition.task.plain is not competition.task:
        raise InputError(
            f"pseudo_labels does not suit a {competition.task.kind} task, whose predictions are no labels."
        )
    if not competition.task.predicts_probabilities:
        return competition.metric.to_working(predicted)
    is_per_target = competition.task.width == len(competition.task.targets)
    return predicted.round() if is_per_target else predicted.argmax(axis=1)[:, None].astype(float)
