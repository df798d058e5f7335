"""Blending: the next level learns on a holdout that the base models never trained on."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from medalist.competition.losses import Loss
from medalist.ensemble.base import Ensemble, run_finished
from medalist.feature.data import Block
from medalist.feature.engine.matrix import Part
from medalist.feature.engine.sets import columns_on
from medalist.model.learners.base import Learner, Size
from medalist.model.learners.estimator import as_learner
from medalist.model.learners.linear import Linear
from medalist.model.model import Model, as_model
from medalist.model.training.options import solve
from medalist.model.training.predictors import Predictor
from medalist.model.training.problem import Fitted, Problem
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError
from medalist.runtime.keys import content_key
from medalist.runtime.spec import revive
from medalist.splitter.folds import FULL

if TYPE_CHECKING:
    from medalist.model.training.runner import TrialRunner

UNSUPPORTED = ("inputs", "boost_from", "pseudo_labels", "weights", "extra_weight")


class Blend(Ensemble):
    """Inside every split, fits its members anew without a holdout, and then `learner` on their holdout predictions.

    Args:
        of: The members: the best n trials, or a list of trial names, learner names, learners and models.
        learner: What learns from their predictions; by default `Linear()`.
        holdout: The share of each split's training rows to hold back.

    Example:
        >>> Blend([LightGBM(), ExtraTrees()], holdout=0.25)
    """

    of: Any = 5
    learner: Any = None
    holdout: float = 0.2

    def build(self, runner: "TrialRunner", trials: Sequence[Trial]) -> Trial:
        if not 0 < self.holdout < 1:
            raise InputError(f"{self!r} needs a holdout above 0 and below 1, such as 0.2.")
        models = [runner.resolve(model) for model in self._models(runner, trials)]
        own = [{runner.features.key(feature): feature for feature in _features(model)} for model in models]
        features = {key: feature for each in own for key, feature in each.items()}
        blender = Blender(
            bases=[model.replace(features=()) for model in models],
            places=[[list(features).index(key) for key in each] for each in own],
            learner=as_learner(Linear() if self.learner is None else self.learner),
            holdout=self.holdout,
        )
        return run_finished(runner, Model(blender, features=list(features.values())))[0]

    def _models(self, runner: "TrialRunner", trials: Sequence[Trial]) -> list[Model]:
        choices = self.of if isinstance(self.of, list | tuple) else [self.of]
        direct = [choice for choice in choices if isinstance(choice, Model | Learner) or hasattr(choice, "fit")]
        models = [as_model(choice) for choice in direct]
        if (others := [choice for choice in choices if choice not in direct]) or not models:
            members = self.replace(of=others).members(runner, [trial for trial in trials if _can_refit(trial)])
            if refused := [member.name for member in members if not _can_refit(member)]:
                raise InputError(f"Blend cannot fit {refused[0]} anew from its record. Use Stack, or give its Model.")
            models += [revive(member.recipe) for member in members]
        if options := [option for model in models for option in UNSUPPORTED if getattr(model, option)]:
            raise InputError(f"Blend cannot take a model with `{options[0]}`. Use Stack for it.")
        return models


class Blender(Learner):
    """The learner behind `Blend`.

    Args:
        bases: The base models.
        places: Which of the problem's features each takes.
        learner: What learns from their predictions.
        holdout: The share of the training rows to hold back.
    """

    bases: Sequence[Model]
    places: Sequence[Sequence[int]]
    learner: Learner
    holdout: float

    takes_several_targets: ClassVar[bool] = True

    @property
    def name(self) -> str:
        return "blend"

    @property
    def params(self) -> dict[str, Any]:
        bases = [base.learner.name for base in self.bases]
        return {"of": bases, "learner": self.learner.name, "holdout": self.holdout}

    def cost(self, size: Size) -> float:
        return sum(base.seeds * base.learner.cost(size) for base in self.bases)

    def memory(self, size: Size) -> float:
        return max(base.learner.memory(size) for base in self.bases)

    def solve(self, problem: Problem) -> Fitted:
        known, held = map(problem.train.take, problem.holdout(self.holdout))
        below = replace(
            problem, train=known, test_may_use_valid=False, test=np.concatenate([held.positions, problem.test])
        )
        fits: list[Fitted] = []
        for base, places in zip(self.bases, self.places, strict=True):
            columns = columns_on(base.columns, _split_of(problem))
            own = replace(below, parts=[problem.parts[place] for place in places], columns=columns)
            fits.append(solve(replace(own, seed=base.seed or 0).sharing_time(len(self.bases) + 1 - len(fits)), base))
        rows = np.concatenate([problem.valid.positions, below.test])
        scores = np.full((rows.max() + 1, len(fits) * problem.task.width), np.nan)
        scores[rows] = problem.loss.to_raw(np.hstack([np.vstack([fit.valid, fit.test]) for fit in fits]))
        names = [
            f"{base.learner.name} {number} {name}"
            for number, base in enumerate(self.bases, 1)
            for name in problem.task.prediction_names
        ]
        part = Part("inputs", content_key(scores, names), pd.DataFrame(scores, columns=names), keeps_shape=True)
        top = self.learner.solve(replace(problem, train=held, parts=[part], columns=None))
        bases = [fit.predictor for fit in fits if fit.predictor]
        is_whole = len(bases) == len(fits)
        return replace(
            top,
            rounds=[count for fit in (*fits, top) for count in fit.rounds],
            last_rounds=[count for fit in (*fits, top) for count in fit.last_rounds],
            was_cut=any(fit.was_cut for fit in (*fits, top)),
            predictor=_FittedBlend(bases, self.places, top.predictor, problem.loss, names)
            if top.predictor and is_whole
            else None,
        )


@dataclass(frozen=True, eq=False)
class _FittedBlend:
    bases: Sequence[Predictor]
    places: Sequence[Sequence[int]]
    top: Predictor
    loss: Loss
    names: list[str]

    def __call__(self, blocks: Sequence[Block], start: np.ndarray | None = None) -> np.ndarray:
        answers = [base([blocks[place] for place in own]) for base, own in zip(self.bases, self.places, strict=True)]
        return self.top([pd.DataFrame(self.loss.to_raw(np.hstack(answers)), columns=self.names)])


def _split_of(problem: Problem) -> int:
    folds, rows = problem.folds, problem.valid.positions
    return next((split for split in range(folds.n_splits) if np.array_equal(folds.valid(split), rows)), FULL)


def _features(model: Model) -> Sequence[Any]:
    return model.features or ()


def _can_refit(trial: Trial) -> bool:
    """Whether it is a plain model of this folder's whose record says all there is to say."""
    is_plain = trial.kind == "model" and trial.learner != "blend" and not trial.origin
    has_options = any(trial.recipe.get(option) for option in UNSUPPORTED)
    return is_plain and not has_options and '"$object"' not in json.dumps(trial.recipe)
