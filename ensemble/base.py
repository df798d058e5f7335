"""What every ensemble shares: choosing its members, being cached, and becoming a trial."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from medalist.competition.competition import Competition
from medalist.model.trials.trial import Predictions, Trial
from medalist.runtime.errors import InputError, unknown
from medalist.runtime.keys import content_key
from medalist.runtime.spec import Spec, describe, revive

if TYPE_CHECKING:
    from medalist.model.training.runner import TrialRunner


class Ensemble(Spec):
    """Makes one trial out of others."""

    of: Any = None
    """The members: all trials, the best n, or a list of trial names or keys, learner names, models and ensembles."""

    takes_unasked: ClassVar[tuple[str, ...]] = ("model", "imported", "stack")
    """The kinds of trial meant by "all" and "the best n". Earlier ensembles are not, or reruns would pile up."""

    def build(self, runner: "TrialRunner", trials: Sequence[Trial]) -> Trial:
        raise NotImplementedError(f"{type(self).__name__} must define build")

    def members(self, runner: "TrialRunner", trials: Sequence[Trial]) -> list[Trial]:
        """In the order given by `of`, and otherwise by key, so that the order in which they finished is moot."""
        trials = sorted(trials, key=lambda trial: trial.key)
        choices = self.of if isinstance(self.of, list | tuple) else [self.of]
        chosen = {trial.key: trial for choice in choices for trial in self._resolve(choice, runner, trials)}
        if not chosen:
            raise InputError(f"{self!r} has no finished trial to build on. Run `medalist model` first.")
        return list(chosen.values())

    def _resolve(self, choice: Any, runner: "TrialRunner", trials: list[Trial]) -> list[Trial]:
        unasked = [trial for trial in trials if trial.kind in self.takes_unasked]
        if choice is None:
            return unasked
        if isinstance(choice, Trial):
            return [choice]
        if isinstance(choice, Ensemble):
            return [choice.build(runner, trials)]
        if isinstance(choice, int):
            if choice < 1:
                raise InputError(f"`of={choice}` leaves an ensemble empty. Ask for at least one trial.")
            return best_first(unasked, runner.competition)[:choice]
        if isinstance(choice, str):
            named = [trial for trial in trials if choice == trial.learner]
            if named := named or [trial for trial in runner.trials.usable() if choice in (trial.name, trial.key)]:
                return named
            names = [*sorted({trial.learner for trial in trials}), *(trial.name for trial in trials)]
            raise unknown("finished trial or learner", choice, names)
        return run_finished(runner, choice)


@dataclass(frozen=True, eq=False)
class Weighing:
    weights: np.ndarray
    """One for each member, for the test rows."""
    valid: np.ndarray
    params: dict[str, Any] = field(default_factory=dict)


class Combination(Ensemble):
    """An ensemble that fits no learner: its answer for some rows is a function of its members' answers."""

    def combine(
        self, answers: Iterable[np.ndarray], weights: np.ndarray, competition: Competition, rows: np.ndarray
    ) -> np.ndarray:
        """The prediction for some of the competition's rows. Answers come one at a time, to bound memory."""
        metric = competition.metric
        return metric.from_working(weighted_sum(map(metric.to_working, answers), weights))

    def fixed_weights(self, members: Sequence[Trial]) -> np.ndarray:
        return np.full(len(members), 1 / len(members))

    def weigh(self, runner: "TrialRunner", members: Sequence[Trial]) -> Weighing:
        """The weights, and validation predictions that no choice made on their own labels has touched."""
        weights = self.fixed_weights(members)
        answers = (member.predictions.valid for member in members)
        return Weighing(weights, self.combine(answers, weights, runner.competition, runner.folds.scored_rows))

    def build(self, runner: "TrialRunner", trials: Sequence[Trial]) -> Trial:
        members, competition = self.members(runner, trials), runner.competition
        setting = competition.metric, competition.weights, runner.folds.key, runner.seed
        key = content_key(self.replace(of=None), [member.key for member in members], setting)
        if (cached := runner.trials.get(key)) is not None:
            return cached
        started = time.perf_counter()
        weighing = self.weigh(runner, members)
        used = {member: float(weight) for member, weight in zip(members, weighing.weights, strict=True) if weight}
        answers = (member.predictions.test for member in used)
        test = self.combine(answers, np.array(list(used.values())), competition, competition.test_rows)
        trial = Trial(
            key,
            type(self).__name__.lower(),
            kind="ensemble",
            recipe=describe(self.replace(of=[member.key for member in members])),
            params=weighing.params,
            members={member.key: weight for member, weight in used.items()},
            level=1 + max(member.level for member in used),
            seconds=time.perf_counter() - started,
        )
        return runner.trials.add(trial, Predictions(weighing.valid, test))


def weighted_sum(arrays: Iterable[np.ndarray], weights: np.ndarray) -> np.ndarray:
    return np.asarray(
        sum(weight * np.asarray(array, np.float64) for array, weight in zip(arrays, weights, strict=True))
    )


def recombine(
    trial: Trial,
    answers: Mapping[str, np.ndarray],
    competition: Competition,
    find: Callable[[str], Any] = lambda key: None,
    rows: np.ndarray | None = None,
) -> np.ndarray:
    """An ensemble trial's prediction for the test rows, or for `rows`, from its members' answers by key."""
    combination: Combination = revive(trial.recipe | {"of": None}, find)
    weights, rows = np.array(list(trial.members.values())), competition.test_rows if rows is None else rows
    return combination.combine((answers[key] for key in trial.members), weights, competition, rows)


def best_first(trials: Iterable[Trial], competition: Competition) -> list[Trial]:
    loss = competition.metric.loss
    return sorted(trials, key=lambda trial: (np.inf if trial.score is None else loss(trial.score), trial.key))


def run_finished(runner: "TrialRunner", work: Any) -> list[Trial]:
    """The finished trials of a model or a tuner, of which an ensemble needs at least one."""
    results = runner.run([work])
    if finished := [trial for trial in results if trial.status == "finished"]:
        return finished
    raise InputError(f"{work!r} did not finish: {results[0].reason if results else 'there was no time for it'}")
