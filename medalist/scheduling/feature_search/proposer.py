"""Feature search in the default run: rounds of screening, each followed by trials on its winners."""

from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial

from medalist.feature.base import Feature
from medalist.model.model import Model
from medalist.model.training.runner import TrialRunner
from medalist.runtime.errors import InputError, TaskError
from medalist.runtime.threads import in_thread
from medalist.scheduling.feature_search.next_round import NextRound, stored_rounds
from medalist.scheduling.feature_search.rounds import Rounds
from medalist.scheduling.feature_search.variants import Variants, best_models, boosters_share, may_add, with_features
from medalist.scheduling.proposer import Action, Proposer, RunState

FIRST_GAIN = 0.008
"""Of the ensemble's loss, for the first round with its trial."""
MOST_ROUNDS = 6
PATIENCE = 2
"""The search ends when the ensemble takes no trial of so many rounds in a row."""


class FeatureSearch(Proposer):
    """Searches for features on each split's training rows, and offers the best models again with the winners.

    Each round looks at more columns and rows than the one before, and builds on its winners. The rounds are kept in
    `feature_search/` in the output folder, so that a later run goes on from the last.
    """

    def __init__(self) -> None:
        self._rounds: Rounds | None = None
        self._variants: dict[tuple[int, bool], Variants] = {}
        self._is_held = False
        """While a round is under way, and for good if one fails."""

    def propose(self, state: RunState) -> Iterator[Action]:
        """Offer the last round's trials, and the next round once the first of them has ended.

        Args:
            state: The run so far.
        """
        if self._is_held or not may_add(state.runner, Feature) or not (models := best_models(state)):
            return
        if self._rounds is None:
            self._rounds = stored_rounds(state.runner)
        rounds = self._rounds
        variants = [self._variants_of(state.runner, rounds, number) for number in range(1, len(rounds) + 1)]
        if variants:
            if len(rounds.features(len(rounds))) == len(rounds.features(len(rounds) - 1)):
                return  # The last round found nothing.
            yield from variants[-1].actions(state, models)
            if not variants[-1].trials(state):
                return
            # A booster that leans on target statistics stops early, and makes less of the other winners.
            if 0 < len(rounds.features(len(rounds), targets=False)) < len(rounds.features(len(rounds))):
                yield from self._variants_of(state.runner, rounds, len(rounds), False).actions(state, models[:1])
        weights = [each.weight(state) for each in variants[-PATIENCE:]]
        if len(rounds) == MOST_ROUNDS or (len(weights) == PATIENCE and not any(weights)):
            return
        gain = FIRST_GAIN * (0.1 + weights[-1]) / (1 + len(rounds)) if weights else FIRST_GAIN * boosters_share(state)
        search = NextRound(state.runner, rounds, state.runner.size(Model(models[0].learner)))
        # The round is worth nothing without its trial, so it is offered at the gain per second of the two together.
        cost, trial_cost = search.cost(), state.budget.cost(models[0])
        if search.plan.sources and 2 * cost + trial_cost < state.budget.free:
            yield Action(gain * cost / (cost + trial_cost), cost, partial(self._start, search, state))

    def _variants_of(self, runner: TrialRunner, rounds: Rounds, number: int, targets: bool = True) -> Variants:
        if (number, targets) not in self._variants:
            name = f"features {rounds.path.stem} {number}{'' if targets else ' plain'}"
            change = partial(with_features, runner, rounds.features(number, targets))
            gain = (FIRST_GAIN + rounds.explained(number) / 2) / number * (1 if targets else 0.2)
            self._variants[number, targets] = Variants(name, change, gain)
        return self._variants[number, targets]

    def _start(self, search: NextRound, state: RunState) -> Future[None]:
        def run() -> None:
            try:
                state.say(search.run())
            except (TaskError, InputError) as error:
                state.say(f"Going on without feature search: {str(error).rstrip('.')}.")
            else:
                self._is_held = False

        self._is_held = True
        return in_thread(run)
