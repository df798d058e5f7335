"""Following trials as they finish."""

import threading

import numpy as np

from medalist.model.trials.trial import Trial
from medalist.workspace import Workspace


class Tracker:
    """Announces each trial, and keeps the best so far on disk as the submission."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.store = workspace, workspace.runner.trials
        has_submission = (workspace.output / "submission.csv").exists()
        self.best_loss = min(map(self.store.loss, self.store.usable() if has_submission else []), default=np.inf)
        self.lock = threading.Lock()

    def __call__(self, trial: Trial) -> None:
        c, progress, rows = self.workspace.competition, self.workspace.progress, self.workspace.folds.scored_rows
        with self.lock:
            if trial.status == "finished" and self.store.loss(trial) < self.best_loss:
                self.best_loss, progress.best = self.store.loss(trial), f"{trial.score:.5f}"
                weights = None if c.weights is None else c.weights[rows]
                decode = c.metric.fit_decoder(c.task, c.labels[rows], trial.predictions.valid, weights)
                c.layout.write(decode(trial.predictions.test), self.workspace.output / "submission.csv")
            if trial.status == "finished":
                score = "undefined" if trial.score is None else f"{trial.score:.5f}"
                cut = ", cut short by the clock" if trial.cut_at else ""
                progress.event(f"{trial.name:<24} {c.metric.name} {score} {trial.seconds:6.1f}s{cut}")
            else:
                progress.event(f"{trial.name:<24} {trial.status}: {trial.reason}")
