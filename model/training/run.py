"""One trial from start to finish, as the coordinator sees it: features, a task per split, then the record."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pickle import UnpicklingError
from typing import TYPE_CHECKING

import numpy as np

from medalist.model.model import Model
from medalist.model.training.fitting import Outcome, fit_split
from medalist.model.training.jobs import prepare_job
from medalist.model.training.problem import Fitted, mean_importances
from medalist.model.trials.fitted_models import fit_shares
from medalist.model.trials.provenance import provenance
from medalist.model.trials.trial import Predictions, Trial
from medalist.runtime.errors import InputError, TaskError
from medalist.runtime.resources import ONE_CORE
from medalist.runtime.tracebacks import user_traceback
from medalist.splitter.folds import FULL

if TYPE_CHECKING:
    from medalist.model.training.runner import TrialRunner

KEPT_IMPORTANCES = 200
REFIT_ROUNDS = 1.1
"""More rows bear a few more rounds."""


@dataclass(frozen=True)
class Bounds:
    """What a trial may spend. None of it is part of the trial's key.

    Args:
        seconds: For each split; a learner that works in rounds stops there.
        not_after: When the whole trial must end, as a time of day.
        timeout: For each split; the task is killed there.
        should_prune: Told the first split's score, it may end the trial.
        cut_at: The last rounds of each fit, to repeat a trial that the clock cut short.
        model_bytes: The largest fitted models to keep; by default what the disk budget allows one trial.
    """

    seconds: float = math.inf
    not_after: float = math.inf
    timeout: float | None = None
    should_prune: Callable[[float | None], bool] | None = None
    cut_at: Sequence[list[int]] = ()
    model_bytes: float | None = None


@dataclass(eq=False)
class Run:
    """A trial under way.

    Args:
        runner: Has the data, the stores and the workers.
        model: Resolved: its features are a list, and its sources are keys.
        trial: The record to fill in.
        bounds: What it may spend.
        priority: Its fits go before those of a trial with a higher number.
        earlier: A trial of the same model on fewer splits or without the refit, whose predictions it takes over.
    """

    runner: "TrialRunner"
    model: Model
    trial: Trial
    bounds: Bounds
    priority: float = 0.0
    earlier: Trial | None = None
    spent: float = field(default=0.0, init=False)
    """Core seconds of the fits that have finished."""

    def __post_init__(self) -> None:
        self._splits = self.runner.splits_of(self.model)
        self._outcomes = self._inherited()
        self._resources, self._is_sized = ONE_CORE, False
        self._open = {*self._splits[:1]} if self.bounds.should_prune else {*self._splits}

    @property
    def demand(self) -> int:
        """The cores that its fits are using or waiting for. Until their size is known, each counts as two."""
        if not self._is_sized:
            return 2 * len(self._open)
        fits = len(self._open)
        if self._resources.gpus:  # Those that wait for a GPU leave the cores to other trials.
            fits = min(fits, self.runner.executor.side_by_side(self._resources))
        return fits * self._resources.cores

    def conduct(self) -> Trial:
        """Fit the splits and store the trial, whether it finishes or not."""
        runner, trial = self.runner, self.trial
        request = self.model.learner.resources(runner.size(self.model), runner.executor.gpus)
        self._resources, self._is_sized = runner.executor.grant(request), True
        runner.changed.set()
        if request.memory > self._resources.memory:
            needed, available = request.memory / 2**30, self._resources.memory / 2**30
            trial.status, trial.reason = (
                "skipped",
                f"it needs about {needed:.1f} GB, and a worker has {available:.1f} GB",
            )
            return runner.trials.add(trial)
        try:
            self._fit_splits()
        except (TaskError, InputError) as error:
            trial.status, trial.reason, trial.traceback = "failed", str(error), user_traceback(error)
            return runner.trials.add(trial)
        self._summarise()
        return runner.trials.add(trial, self._predictions(), self._models())

    def _inherited(self) -> dict[int, Outcome]:
        if self.earlier is None or (stored := self.earlier.predictions).test_by_split is None:
            return {}
        earlier, scored = self.earlier, self.runner.folds.scored_splits
        done = [split for split, test in enumerate(stored.test_by_split) if not np.isnan(test).any()]
        outcomes, fits, kept = {}, len(earlier.rounds), dict[int, bytes]()
        with suppress(OSError, EOFError, UnpicklingError):  # Models that are gone are refitted when they are needed.
            kept = self.runner.trials.models.pickled(earlier.key)
        for split, rounds, last in zip(done, earlier.rounds, earlier.cut_at or earlier.rounds, strict=False):
            valid, test = stored.valid[scored == split], stored.test_by_split[split]
            fit = Fitted(valid, test, rounds, last, bool(earlier.cut_at), earlier.importances)
            outcomes[split] = Outcome(fit, earlier.seconds / fits, earlier.fit_seconds / fits, kept.get(split))
        return {split: outcome for split, outcome in outcomes.items() if split in self._splits}

    def _fit_splits(self) -> None:
        if self.bounds.should_prune and len(self._splits) > 1:
            first = self._splits[0]
            self._fit([first])
            if self.bounds.should_prune(self.runner.trials.split_scores(self._valid())[1][first]):
                self.trial.status, self.trial.reason = "partial", "it was well behind on the first split"
                return
        self._fit(self._splits)
        if self.model.test_mode != "average":
            self._fit([FULL], self._refit_rounds([self._outcomes[split].fit.rounds for split in self._splits]))

    def _refit_rounds(self, by_split: Sequence[list[int]]) -> list[int]:
        counts = np.mean([rounds for rounds in by_split if len(rounds) == len(by_split[-1])], axis=0)
        if self.runner.folds.kind.name == "time":
            # The last window is most like the whole, but one quiet season must not leave the refit half trained.
            counts = np.maximum(counts, by_split[-1])
        scale = REFIT_ROUNDS if self.model.learner.can_boost_from else 1.0
        return [max(1, round(scale * count)) for count in counts]

    def _fit(self, splits: Sequence[int], round_limits: list[int] | None = None) -> None:
        splits = [split for split in splits if split not in self._outcomes]
        self._open = set(splits)
        tasks: dict[Future[Outcome], int] = {}
        try:
            for place, split in enumerate(splits):
                tasks[self._submit(split, len(splits) - place, round_limits)] = split
            done, _ = wait(tasks, return_when=FIRST_EXCEPTION)
            for task in sorted(tasks, key=lambda task: task not in done):
                self._outcomes[tasks[task]] = task.result()
        finally:
            for task in tasks:
                self.runner.executor.abort(task)

    def _submit(self, split: int, fits_left: int, round_limits: list[int] | None) -> Future[Outcome]:
        bounds, executor = self.bounds, self.runner.executor
        inputs, job = prepare_job(self.runner, self.model, split)
        side_by_side = executor.side_by_side(self._resources)
        most_bytes = self.runner.trials.models.largest if bounds.model_bytes is None else bounds.model_bytes
        job = replace(
            job,
            seconds=bounds.seconds,
            not_after=bounds.not_after,
            turns_left=math.ceil(fits_left / side_by_side) + (split != FULL and self.model.test_mode != "average"),
            round_limits=(bounds.cut_at[self._fits().index(split)] if bounds.cut_at else round_limits) or [],
            model_bytes=most_bytes / len(self._predicting()) if split in self._predicting() else 0.0,
        )
        timeout = self.model.timeout or bounds.timeout
        task = executor.submit(
            fit_split, inputs, job, timeout=timeout, resources=self._resources, priority=self.priority
        )
        task.add_done_callback(lambda _: self._settle(split, task))
        return task

    def _settle(self, split: int, task: Future[Outcome]) -> None:
        self._open.discard(split)
        if not task.exception():
            self.spent += task.result().seconds * self._resources.cores
        self.runner.changed.set()

    def _fits(self) -> list[int]:
        return [*self._splits, *([] if self.model.test_mode == "average" else [FULL])]

    def _predicting(self) -> list[int]:
        """The splits whose models predict the test rows."""
        return [FULL] if self.model.test_mode == "refit" else self._fits()

    def _summarise(self) -> None:
        trial, outcomes = self.trial, [self._outcomes[split] for split in self._fits() if split in self._outcomes]
        fits, cores = [outcome.fit for outcome in outcomes], self._resources.cores
        trial.seconds = round(cores * sum(outcome.seconds for outcome in outcomes), 3)
        trial.fit_seconds = round(cores * sum(outcome.fit_seconds for outcome in outcomes), 3)
        trial.rounds = [fit.rounds for fit in fits]
        trial.provenance = provenance(self.runner, self.model)
        trial.extends = self.earlier.key if self.earlier else ""
        if any(fit.was_cut for fit in fits):
            trial.cut_at = [fit.last_rounds for fit in fits]
            trial.key = self.runner.cut_key(trial.key, trial.cut_at)
        ranked = sorted(mean_importances(fits).items(), key=lambda item: -item[1])
        trial.importances = {name: round(share, 6) for name, share in ranked[:KEPT_IMPORTANCES] if share > 0}

    def _valid(self) -> np.ndarray:
        """Blank for the splits that were not fitted."""
        scored = self.runner.folds.scored_splits
        valid = np.full((len(scored), self.runner.competition.task.width), np.nan)
        for split, outcome in self._outcomes.items():
            valid[scored == split] = outcome.fit.valid
        return valid

    def _predictions(self) -> Predictions:
        c, tests = self.runner.competition, {split: outcome.fit.test for split, outcome in self._outcomes.items()}
        blank = np.full((c.n_test, c.task.width), np.nan)
        by_split = np.stack([tests.get(split, blank) for split in range(self.runner.folds.n_splits)])
        used = [split for split in self._predicting() if split in tests] or list(tests)
        working = c.metric.to_working(np.stack([tests[split] for split in used]))
        return Predictions(self._valid(), c.metric.from_working(np.average(working, 0, fit_shares(used))), by_split)

    def _models(self) -> dict[int, bytes] | None:
        models = {split: model for split, outcome in self._outcomes.items() if (model := outcome.model)}
        return models if models.keys() == set(self._predicting()) and self.trial.status == "finished" else None
