"""All trials as one table."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from medalist.model.trials.dropped import DROPPED
from medalist.model.trials.store import TrialStore
from medalist.model.trials.trial import Trial
from medalist.runtime.files import atomic

COLUMNS = ["trial", "learner", "level", "status", "score", "spread", "seconds", "best", "origin", "params", "reason"]


def leaderboard(store: TrialStore) -> pd.DataFrame:
    """Usable trials first, best on top. `best` marks each learner's best; `spread` is the deviation over splits."""
    usable = set(store.usable())
    ranked = sorted(store.all(), key=lambda trial: (trial not in usable, store.loss(trial)))
    best = {trial.learner: trial for trial in reversed(ranked) if trial in usable}
    rows = [_row(trial, _status(trial), best.get(trial.learner) is trial) for trial in ranked]
    rows += [_row(trial, _elsewhere(trial, store), False) for trial in store.foreign]
    return pd.DataFrame(rows, columns=COLUMNS)


def save_leaderboard(store: TrialStore) -> pd.DataFrame:
    """Write leaderboard.csv beside the store's folder, and return its table."""
    write_for_people(table := leaderboard(store), store.folder.parent / "leaderboard.csv")
    return table


def _status(trial: Trial) -> str:
    return "dropped" if trial.outdated_because == DROPPED else "outdated" if trial.outdated else trial.status


def _elsewhere(trial: Trial, store: TrialStore) -> str:
    ours = store.alignment.fingerprint
    return "other folds" if trial.fingerprint | {"folds": ours["folds"]} == ours else "other data"


def _row(trial: Trial, status: str, is_best: bool) -> tuple:
    scores = [score for score in trial.split_scores if isinstance(score, int | float)]
    return (
        trial.name,
        trial.learner,
        trial.level,
        status,
        trial.score,
        float(np.std(scores)) if len(scores) > 1 else None,
        round(trial.seconds, 2),
        is_best,
        trial.origin,
        json.dumps(trial.params, ensure_ascii=False),
        trial.reason or trial.outdated_because,
    )


def write_for_people(table: pd.DataFrame, path: Path) -> None:
    """A CSV in which text that a spreadsheet would run as a formula stays text."""
    safe = table.map(lambda cell: f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell)
    with atomic(path) as temporary:
        safe.to_csv(temporary, index=False)
