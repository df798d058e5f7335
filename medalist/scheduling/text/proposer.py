"""The proposer: whether the text matters, and which models are offered in which order."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from medalist.feature.engine.profile import DataProfile
from medalist.feature.text.hub import local_model
from medalist.feature.text.reading import STATIC_ENGLISH, Reading
from medalist.model.learners.transformer.costs import Speed
from medalist.model.training.runner import TrialRunner
from medalist.scheduling.proposer import Action, Proposer, RunState
from medalist.scheduling.text.embeddings import Embeddings
from medalist.scheduling.text.encoders import Encoders
from medalist.scheduling.text.fine_tuning import FineTuning

LEAST_STATIC_SECONDS = 8
"""With less time left, not even static embeddings are offered."""
LEAST_TEXT_SHARE = 0.3
"""Of the models' importances. Below it, the text is a side issue."""
LEAST_WEIGHT = 0.1
"""In the ensemble, for a fine-tuned model to earn more splits or a larger successor."""
STATIC_GAIN, EMBEDDING_GAIN, TUNING_GAIN = 0.03, 0.04, 0.08
"""The share of the loss that each step saves, where text is all that matters."""


@dataclass(eq=False)
class PretrainedText(Proposer):
    """Offers the text's embeddings to quick learners, and fine-tunes encoders on it.

    A model is fetched and timed only when its work could fit, and all later costs follow from that timing. A run
    that is bounded by count is offered nothing, so it stays reproducible and uses no network.

    Args:
        model: A name on the Hugging Face hub or a folder; None for models that suit the text; False for none at all.
    """

    model: str | Path | Literal[False] | None = None

    def __post_init__(self) -> None:
        if self.model:
            local_model(self.model)  # It raises for a wrong folder, which the user should hear of at once.
        self._steps: _Steps | None = None
        self._has_looked = self.model is False

    def propose(self, state: RunState) -> Iterator[Action]:
        """Offer the next steps, once a first model has shown that the text matters.

        Args:
            state: The run so far.
        """
        runner = state.runner
        if not self._has_looked and LEAST_STATIC_SECONDS <= runner.clock.left < math.inf:
            if (share := text_share(runner)) is None:
                return
            self._has_looked = True
            if share >= LEAST_TEXT_SHARE and (reading := Reading.of(DataProfile.of(runner.competition, runner.folds))):
                self._steps = _Steps(Encoders(runner, reading, share), str(self.model) if self.model else None)
        if self._steps:
            yield from self._steps.actions(state)


def text_share(runner: TrialRunner) -> float | None:
    """Return the largest share of a trial's importances that text features have, or None while no trial has any.

    Args:
        runner: Has the features and the trials.
    """
    features = runner.feature_sets["default"].for_form("trees").features or ()
    if not (textual := [f for f in features if type(f).__module__.startswith("medalist.feature.text.")]):
        return 0.0
    keys = set(map(runner.features.key, textual))
    if not (trials := [t for t in runner.trials.usable() if t.importances and keys <= set(t.feature_keys)]):
        return None
    names = {name for block in runner.blocks(textual, 0) for name in getattr(block.load(block.path), "columns", ())}
    return max(sum(share for name, share in trial.importances.items() if name in names) for trial in trials)


class _Steps:
    """A small encoder comes first, and a large one only once the small one has earned its weight."""

    def __init__(self, encoders: Encoders, chosen: str | None) -> None:
        self.encoders, self.embeddings, self.tuning = encoders, Embeddings(encoders), FineTuning(encoders)
        self.has_static = encoders.reading.is_english and not chosen
        self.frozen, self.small, self.large = (chosen, chosen, "") if chosen else encoders.reading.models()

    def actions(self, state: RunState) -> Iterator[Action]:
        hoped = self.encoders.hoped
        if self.has_static:
            yield from self.embeddings.static(state, STATIC_ENGLISH, STATIC_GAIN)
        yield from self.embeddings.frozen(state, self.frozen, hoped, EMBEDDING_GAIN)
        yield from self.tuning.first(state, self.small, hoped, TUNING_GAIN)
        earning = [t for t, weight in state.weights.items() if t.search.startswith("tuned ") and weight >= LEAST_WEIGHT]
        for trial in earning:
            yield from self.tuning.further(state, trial, TUNING_GAIN / 4)
        if earning and self.large:
            small = self.encoders.speed(self.small) or hoped
            hoped = Speed(12, 768, small.tokens, 3.5 * small.seconds)
            yield from self.embeddings.frozen(state, self.large, hoped, EMBEDDING_GAIN / 2)
            yield from self.tuning.first(state, self.large, hoped, TUNING_GAIN / 2, thorough=True)
