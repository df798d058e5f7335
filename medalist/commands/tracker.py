"""Following trials as they finish."""

import threading

import numpy as np

from medalist.ensemble.coverage import best_first, validated_splits
from medalist.model.trials.trial import Trial
from medalist.workspace import Workspace


class Tracker:
    """Announces each trial, and keeps the best so far on disk as the submission.

    Args:
        workspace: The command's. Its store's `on_add` is kept as `replaced`, and still called.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.store = workspace, workspace.runner.trials
        self.has_submission = (workspace.output / "submission.csv").exists()
        self.lock, self.replaced = threading.Lock(), self.store.on_add

    def __call__(self, trial: Trial) -> None:
        c, folds, progress = self.workspace.competition, self.workspace.folds, self.workspace.progress
        self.replaced(trial)
        with self.lock:
            progress.traceback(trial.traceback)
            done, splits = validated_splits(trial, folds).sum() if trial.load else 0, folds.n_splits
            some = f" on {done} of {splits} splits" if done < splits else ""
            if self._leads(trial):
                self.has_submission, progress.best = True, f"{trial.score:.5f}{some}"
                known = np.isfinite(trial.predictions.valid).all(axis=1)
                decode = self.store.scored_rows.take(known).fit_decoder(trial.predictions.valid[known])
                c.layout.write(decode(trial.predictions.test), self.workspace.output / "submission.csv")
            if trial.status == "finished":
                score = "undefined" if trial.score is None else f"{trial.score:.5f}"
                cut = ", cut short by the clock" if trial.cut_at else ""
                progress.event(f"{trial.name:<24} {c.metric.name} {score} {trial.seconds:6.1f}s{some}{cut}")
            else:
                progress.event(f"{trial.name:<24} {trial.status}: {trial.reason}")

    def _leads(self, trial: Trial) -> bool:
        """A trial on few splits is compared on those splits, which may be easier than the others."""
        ranked = best_first(self.store.usable(), self.workspace.competition)
        return trial in (ranked[:1] if self.has_submission else ranked)
