"""Trying an outside data set, such as the original of a Playground competition."""

from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial

from medalist.feature.base import Feature
from medalist.feature.engine.profile import DataProfile
from medalist.feature.tabular.original import OriginalEncoding
from medalist.model.model import Model
from medalist.runtime.errors import InputError
from medalist.runtime.keys import content_key
from medalist.runtime.threads import in_thread
from medalist.scheduling.feature_search.variants import Variants, best_models, may_add, with_features
from medalist.scheduling.proposer import Action, Proposer, RunState

STATISTICS_GAIN = 0.005
ROWS_GAIN = 0.1
"""For as many outside rows as there are training rows. Fewer are worth less, down to `STATISTICS_GAIN`."""


class OriginalData(Proposer):
    """Offers the `extra_train` rows as training rows, and as target statistics. The ensemble keeps what helps."""

    def __init__(self) -> None:
        self._variants: list[Variants] = []
        self._encoding: Future[None] | None = None

    def propose(self, state: RunState) -> Iterator[Action]:
        """Offer both trials once a booster has finished, and more of the kind that helped.

        Args:
            state: The run so far.
        """
        c = state.runner.competition
        if c.extra_labels is None or not (models := best_models(state)):
            return
        if not self._variants:
            key = content_key(c.inputs_key, c.extra_labels)
            gain = max(STATISTICS_GAIN, ROWS_GAIN * min(1.0, len(c.extra_labels) / c.n_train))
            self._variants.append(Variants(f"original rows {key}", _with_rows, gain))
        if self._encoding is None and may_add(state.runner, OriginalEncoding):
            cost = (0.05 + 5e-6 * len(c.rows)) * state.runner.folds.n_splits
            gain = STATISTICS_GAIN * cost / (cost + state.budget.cost(models[0]))
            yield Action(gain, cost, partial(self._start_encoding, state))
        for variants in self._variants:
            yield from variants.actions(state, models)

    def _start_encoding(self, state: RunState) -> Future[None]:
        self._encoding = in_thread(self._encode, state)
        return self._encoding

    def _encode(self, state: RunState) -> None:
        runner = state.runner
        features: list[Feature] = [*OriginalEncoding.suggest(DataProfile.of(runner.competition, runner.folds))]
        try:
            runner.blocks(features, 0)
        except InputError as error:
            state.say(f"Going on without statistics of the outside rows. {error}")
            return
        for feature in features:
            name = f"original statistics {runner.features.key(feature)}"
            self._variants.append(Variants(name, partial(with_features, runner, [feature]), STATISTICS_GAIN))


def _with_rows(model: Model) -> Model:
    return model.replace(extra_weight=1.0)
