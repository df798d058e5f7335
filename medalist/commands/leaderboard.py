"""All trials as one table."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from medalist.model.trials.store import TrialStore
from medalist.model.trials.trial import Trial
from medalist.runtime.files import atomic

COLUMNS = ["trial", "learner", "level", "status", "score", "spread", "seconds", "best", "origin", "params", "reason"]


def leaderboard(store: TrialStore) -> pd.DataFrame:
    """Usable trials first, best on top. `best` marks each learner's best; `spread` is the deviation over splits."""
    usable = set(store.usable())
    ranked = sorted(store.all(), key=lambda trial: (trial not in usable, store.loss(trial)))
    best = {trial.learner: trial for trial in reversed(ranked) if trial in usable}
    return pd.DataFrame([_row(trial, best.get(trial.learner) is trial) for trial in ranked], columns=COLUMNS)


def _row(trial: Trial, is_best: bool) -> tuple:
    scores = [score for score in trial.split_scores if score is not None]
    return (
        trial.name,
        trial.learner,
        trial.level,
        "outdated" if trial.outdated else trial.status,
        trial.score,
        float(np.std(scores)) if len(scores) > 1 else None,
        round(trial.seconds, 2),
        is_best,
        trial.origin,
        json.dumps(trial.params, ensure_ascii=False),
        trial.reason,
    )


def write_for_people(table: pd.DataFrame, path: Path) -> None:
    """A CSV in which text that a spreadsheet would run as a formula stays text."""
    safe = table.map(lambda cell: f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell)
    with atomic(path) as temporary:
        safe.to_csv(temporary, index=False)
