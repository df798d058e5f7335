"""A tuner at work: its steps are numbered and stored with the trials, so that it resumes where it stopped."""

import statistics
from concurrent.futures import Future
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from medalist.model.model import as_model
from medalist.model.training.run import Bounds
from medalist.model.trials.trial import Trial
from medalist.model.tuning.space import dimensions
from medalist.model.tuning.tuners import Grid, History, Tuner
from medalist.runtime.clock import Clock
from medalist.runtime.errors import InputError
from medalist.runtime.keys import content_key
from medalist.runtime.spec import describe, substitute
from medalist.runtime.threads import finished

if TYPE_CHECKING:
    from medalist.model.training.runner import TrialRunner

LAG = 4
"""Without a time limit, a suggestion sees just the trials this far behind it, however many workers there are."""


class Search:
    def __init__(self, runner: "TrialRunner", tuner: Tuner, prunes: bool = False) -> None:
        self.runner, self.tuner, self.prunes = runner, tuner, prunes
        self.model = as_model(tuner.model)
        if not dimensions(self.model):
            self.model = self.model.replace(learner=self.model.learner.replace(**self._own_space()))
        self.space = dimensions(self.model)
        if not self.space:
            raise InputError(f"{self.model.learner!r} has nothing to tune. Give an argument as Uniform(...) or so.")
        if tuner.trials is None and tuner.seconds is None and not (isinstance(tuner, Grid) or runner.clock.is_limited):
            raise InputError(f"{type(tuner).__name__} would never end. Give it trials or seconds.")
        centre = runner.resolve(substitute(self.model, {path: d.at(0.5) for path, d in self.space.items()}))
        self.key = content_key(type(tuner), self.space, runner.key(centre))
        self._stored = {trial.step: trial for trial in runner.trials.all() if trial.search == self.key}
        self._points: list[dict[str, Any]] = []
        self.steps: list[Future[Trial]] = []
        self._clock: Clock | None = None

    def run(self) -> list[Future[Trial]]:
        while self.advance():
            self.runner.wait_for_room()
        return self.steps

    def advance(self, bounds: Bounds = Bounds()) -> Future[Trial] | None:  # noqa: B008
        """Take the next step, which an earlier run may have taken already. None when the search is over."""
        step = len(self.steps)
        if self.tuner.trials is not None and step >= self.tuner.trials:
            return None
        if stored := self._stored.get(step):
            return self._take(stored.point, finished(stored))
        self._clock = self._clock or Clock(self.tuner.seconds or float("inf"))
        if self._clock.left <= 0:
            return None
        for units in self.tuner.candidates(self.space, self._history(), [self.runner.seed, step]):
            values = {path: self.space[path].at(unit) for path, unit in units.items()}
            if (point := describe(values)) not in self._points:
                bounds = replace(bounds, should_prune=self._should_prune if self.prunes else None)
                model = substitute(self.model, values)
                return self._take(point, self.runner.start(model, bounds, search=self.key, point=point, step=step))
        return None

    @property
    def is_resuming(self) -> bool:
        return len(self.steps) in self._stored

    def done(self) -> list[Trial]:
        return [step.result() for step in list(self.steps) if step.done() and not step.exception()]

    def _own_space(self) -> dict[str, Any]:
        learner = self.model.learner
        return {name: dimension for name, dimension in learner.space.items() if name not in learner.arguments()}

    def _take(self, point: dict[str, Any], trial: Future[Trial]) -> Future[Trial]:
        self._points.append(point)
        self.steps.append(trial)
        return trial

    def _history(self) -> History:
        if not self.tuner.learns:
            return []
        seen = list(zip(self._points, self.steps, strict=True))
        if self.runner.clock.is_limited:
            seen = [(point, step) for point, step in seen if step.done()]
        else:
            seen = seen[: max(0, len(seen) - LAG + 1)]
        trials = [(point, step.result()) for point, step in seen]
        losses = [self.runner.trials.loss(t) for _, t in trials if t.status == "finished" and t.score is not None]
        worst = max(losses, default=0.0)
        return [
            (
                {path: dimension.locate(point[path]) for path, dimension in self.space.items()},
                min(self.runner.trials.loss(trial), worst + 1) if trial.status == "finished" else worst + 1,
            )
            for point, trial in trials
        ]

    def _should_prune(self, first_score: float | None) -> bool:
        """Worse on the first split than the median of this search's finished trials."""
        loss = self.runner.competition.metric.loss
        scores = [trial.split_scores[0] for trial in self.done() if trial.status == "finished"]
        rivals = [loss(score) for score in scores if score is not None]
        return first_score is not None and len(rivals) >= 2 and loss(first_score) > statistics.median(rivals)
