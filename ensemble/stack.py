"""Stacking: a learner on other trials' out-of-fold predictions."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from medalist.competition.competition import Competition
from medalist.ensemble.base import Ensemble, best_first, run_finished
from medalist.ensemble.selection.bagged import Best
from medalist.feature.base import Feature
from medalist.model.learners.light_gbm import LightGBM
from medalist.model.learners.linear import Linear
from medalist.model.model import Model, as_model
from medalist.model.trials.trial import Trial
from medalist.model.tuning.tuners import Tuner
from medalist.runtime.errors import InputError
from medalist.runtime.spec import revive

if TYPE_CHECKING:
    from medalist.model.training.runner import TrialRunner

SHORTLIST, SHORTLIST_COLUMNS = 10, 60
FEWEST_MEMBERS = 3


class Stack(Ensemble):
    """A learner on the members' out-of-fold predictions. A stack among the members of another makes one more level.

    Args:
        of: The members; see `Ensemble`. They must have been validated on every split.
        learner: A learner, a scikit-learn estimator, a `Model` or a tuner of one. The default is `Linear()`.
        features: What the learner sees beside the predictions: nothing, a feature set such as "default", or features.

    Example:
        >>> Stack(8, learner=LightGBM(num_leaves=8), features="default")
    """

    learner: Any = None
    features: str | Sequence[Feature] | None = ()

    # Otherwise each rerun would stack on the last one's stacker.
    takes_unasked: ClassVar[tuple[str, ...]] = ("model", "imported")

    def build(self, runner: "TrialRunner", trials: Sequence[Trial]) -> Trial:
        is_complete = runner.trials.is_complete
        if self.of is None or isinstance(self.of, int):
            trials = _with_enough_complete(runner, trials)
        members = self.members(runner, [trial for trial in trials if is_complete(trial)])
        if lacking := [member.name for member in members if not is_complete(member)]:
            raise InputError(f"Stack cannot learn from {lacking[0]}, which lacks some splits. Use Selection for it.")
        inputs = [member.key for member in members]

        def stacked(learner: Any) -> Model:
            model = as_model(Linear() if learner is None else learner)
            return model.replace(inputs=inputs, features=self.features if model.features is None else model.features)

        if isinstance(self.learner, Tuner):
            return Best().build(runner, run_finished(runner, self.learner.replace(model=stacked(self.learner.model))))
        return run_finished(runner, stacked(self.learner))[0]


def _with_enough_complete(runner: "TrialRunner", trials: Sequence[Trial]) -> list[Trial]:
    """A short run leaves most trials on few splits. The best of this folder's own then get their other splits."""
    models = best_first([trial for trial in trials if trial.kind in Stack.takes_unasked], runner.competition)
    partial = [trial for trial in models if not runner.trials.is_complete(trial)]
    wanted = max(0, FEWEST_MEMBERS - (len(models) - len(partial)))
    own = [trial for trial in partial if trial.recipe.get("splits") and not trial.origin][:wanted]
    completed = runner.run(revive(trial.recipe).replace(splits=None) for trial in own)
    return [*trials, *(trial for trial in completed if trial.status == "finished")]


def default_stackers(trials: Sequence[Trial], competition: Competition) -> list[Model]:
    """A linear stacker and a LightGBM with the features, over each learner's best trial, then its second best..."""
    models = [trial for trial in trials if trial.kind in Stack.takes_unasked]
    complete = [t for t in models if None not in t.split_scores or not np.isnan(t.predictions.valid).any()]
    ranked = best_first(complete, competition)
    seen: Counter[str] = Counter()
    places = {}
    for trial in ranked:
        places[trial.key] = seen[trial.learner]
        seen[trial.learner] += 1
    count = min(SHORTLIST, max(3, SHORTLIST_COLUMNS // competition.task.width))
    inputs = sorted(sorted(places, key=places.__getitem__)[:count])
    if len(inputs) < 2:
        return []
    # The predictions hold nearly all the signal, so what is left calls for small, well-filled trees.
    trees = LightGBM(num_leaves=12, min_child_samples=60, colsample_bytree=0.6, reg_lambda=10.0, extra_trees=True)
    return [Model(Linear(), features=(), inputs=inputs), Model(trees, inputs=inputs)]
