"""One trial from start to finish, as the coordinator sees it: features, a task per split, then the record."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from medalist.model.model import Model
from medalist.model.training.fitting import Outcome, fit_split
from medalist.model.training.jobs import prepare_job
from medalist.model.training.problem import Fitted
from medalist.model.trials.trial import Predictions, Trial
from medalist.runtime.errors import InputError, TaskError
from medalist.splitter.folds import FULL

if TYPE_CHECKING:
    from medalist.model.training.runner import TrialRunner

KEPT_IMPORTANCES = 200
REFIT_ROUNDS = 1.1
"""More rows bear a few more rounds."""


@dataclass(frozen=True)
class Bounds:
    """How long a trial may take. None of it is part of the trial's key."""

    seconds: float = math.inf
    """For each split; a learner that works in rounds stops there."""
    not_after: float = math.inf
    timeout: float | None = None
    """For each split; the task is killed there."""
    is_hopeless: Callable[[float | None], bool] | None = None
    """Told the first split's score, it may end the trial."""
    cut_at: Sequence[list[int]] = ()


@dataclass(eq=False)
class Run:
    runner: "TrialRunner"
    model: Model
    """Resolved: its features are a list, and its sources are keys."""
    trial: Trial
    bounds: Bounds

    def conduct(self) -> Trial:
        runner, trial = self.runner, self.trial
        size = runner.size(self.model)
        needed, available = self.model.learner.memory(size), runner.executor.memory_per_slot()
        if needed > available:
            trial.status = "skipped"
            trial.reason = f"it needs about {needed / 2**30:.1f} GB, and a worker has {available / 2**30:.1f} GB"
            return runner.trials.add(trial)
        try:
            outcomes = self._fit_splits()
        except (TaskError, InputError) as error:
            trial.status, trial.reason = "failed", str(error)
            return runner.trials.add(trial)
        fits = [outcome.fit for outcome in outcomes]
        trial.seconds = round(sum(outcome.seconds for outcome in outcomes), 3)
        trial.fit_seconds = round(sum(outcome.fit_seconds for outcome in outcomes), 3)
        trial.rounds = [fit.rounds for fit in fits]
        if any(fit.was_cut for fit in fits):
            trial.cut_at = [fit.last_rounds for fit in fits]
            trial.key = runner.cut_key(trial.key, trial.cut_at)
        importances = Fitted.joined(fits, fits[0].valid, fits[0].test).importances
        ranked = sorted(importances.items(), key=lambda item: -item[1])
        trial.importances = {name: round(share, 6) for name, share in ranked[:KEPT_IMPORTANCES] if share > 0}
        return runner.trials.add(trial, self._predictions(fits))

    def _fit_splits(self) -> list[Outcome]:
        splits, hopeless = range(self.runner.folds.n_splits), self.bounds.is_hopeless
        outcomes = self._fit(splits[:1] if hopeless else splits)
        if hopeless and len(splits) > 1:
            if hopeless(self.runner.trials.split_scores(self._valid([outcomes[0].fit]))[1][0]):
                self.trial.status, self.trial.reason = "partial", "it was well behind on the first split"
                return outcomes
            outcomes += self._fit(splits[1:])
        if self.model.test_mode == "refit":
            outcomes += self._fit([FULL], self._refit_rounds([outcome.fit.rounds for outcome in outcomes]))
        return outcomes

    def _refit_rounds(self, by_split: Sequence[list[int]]) -> list[int]:
        counts = np.mean([rounds for rounds in by_split if len(rounds) == len(by_split[-1])], axis=0)
        if self.runner.folds.kind.name == "time":
            # The last window is most like the whole, but one quiet season must not leave the refit half trained.
            counts = np.maximum(counts, by_split[-1])
        scale = REFIT_ROUNDS if self.model.learner.can_boost_from else 1.0
        return [max(1, round(scale * count)) for count in counts]

    def _fit(self, splits: Sequence[int], round_limits: list[int] | None = None) -> list[Outcome]:
        tasks: list[Future[Outcome]] = []
        try:
            for split in splits:
                limits = self.bounds.cut_at[split] if self.bounds.cut_at else round_limits
                inputs, job = prepare_job(self.runner, self.model, split)
                job = replace(
                    job,
                    seconds=self.bounds.seconds,
                    not_after=self.bounds.not_after,
                    turns_left=self._turns_from(split),
                    round_limits=limits or [],
                )
                timeout = self.model.timeout or self.bounds.timeout
                tasks.append(self.runner.executor.submit(fit_split, inputs, job, timeout=timeout))
            done, _ = wait(tasks, return_when=FIRST_EXCEPTION)
            return [task.result() for task in sorted(tasks, key=lambda task: task not in done)]
        finally:
            for task in tasks:
                self.runner.executor.abort(task)

    def _turns_from(self, split: int) -> int:
        """How many fits of this trial, this one included, must still run one after another."""
        if split == FULL:
            return 1
        return math.ceil((self.runner.folds.n_splits - split) / self.runner.executor.slots) + (
            self.model.test_mode == "refit"
        )

    def _valid(self, fits: Sequence[Fitted]) -> np.ndarray:
        """Blank for the splits that a partial trial never reached."""
        valid = np.full((len(self.runner.folds.scored_rows), self.runner.competition.task.width), np.nan)
        predicted = np.vstack([fit.valid for fit in fits])
        valid[: len(predicted)] = predicted
        return valid

    def _predictions(self, fits: Sequence[Fitted]) -> Predictions:
        metric, n_splits = self.runner.competition.metric, self.runner.folds.n_splits
        by_split = np.stack([fit.test for fit in fits[:n_splits]])
        test = fits[-1].test if len(fits) > n_splits else metric.from_working(metric.to_working(by_split).mean(axis=0))
        return Predictions(self._valid(fits), test, by_split if len(by_split) == n_splits else None)
