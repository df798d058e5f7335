"""Finding each trial's fitted models in the output folder, and fitting again those that are missing."""

import math
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace

import numpy as np

from medalist.commands.refit import check_refittable, fit_again, revived
from medalist.ensemble.base import FittedCombination
from medalist.feature.base import Feature
from medalist.feature.engine.blocks import take_rows
from medalist.model.learners.networks.learners import NeuralNet
from medalist.model.model import Model
from medalist.model.training.predictors import Predictor
from medalist.model.trials.fitted_models import fit_shares
from medalist.model.trials.store import TrialStore
from medalist.model.trials.trial import Trial
from medalist.packaging.fitted_model import FittedModel, SplitModel
from medalist.packaging.pipeline import Member, Pipeline, sources_of
from medalist.runtime.errors import InputError
from medalist.runtime.threads import in_thread
from medalist.workspace import Workspace

CHECKED_ROWS = 500
ROUNDING = 1e-4
"""The largest difference between two predictions that counts as none, as a share of the predictions' spread."""


class Members:
    """Makes the trials of an output folder ready to predict, each once.

    Args:
        workspace: The folder.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.runner = workspace, workspace.runner
        self.obstacles: dict[str, str] = {}
        """Why a trial cannot predict, by key."""
        self.refitted: set[str] = set()
        """The keys of the trials whose models are not those that made their stored predictions."""
        self._ready: dict[str, Member] = {}
        self._outputs: dict[str, tuple[Feature, int]] = {}

    def prepare(self, trials: Iterable[Trial], all_or_none: bool = False) -> list[Trial]:
        """Load or refit some trials and all that they build on, and return those that can predict.

        Args:
            trials: Current trials of the folder.
            all_or_none: Refit nothing more once one of them is known to be unable to predict.
        """
        wanted = trials = list(trials)
        while wanted := [trial for trial in wanted if trial.key not in self._ready | self.obstacles]:
            unkept = {trial: model for trial in wanted if (model := self._load(trial))}
            if all_or_none and any(map(self.is_blocked, trials)):
                return []
            refits = {trial: in_thread(self._refit, trial, model) for trial, model in unkept.items()}
            for trial, refit in refits.items():
                try:
                    self._ready[trial.key] = refit.result()
                except InputError as error:
                    self.obstacles[trial.key] = str(error)
            wanted = [self.runner.trials.named(key) for key in sorted(self.family(trials))]
        return [trial for trial in trials if not self.is_blocked(trial)]

    def is_blocked(self, trial: Trial) -> bool:
        """Return whether a trial, or one that it needs, has been found unable to predict.

        Args:
            trial: Any trial.
        """
        return not self.family([trial]).isdisjoint(self.obstacles)

    def family(self, trials: Iterable[Trial]) -> set[str]:
        """Return the keys of some prepared trials and of all that they need to predict.

        Args:
            trials: Given to `prepare` before.
        """
        keys = [trial.key for trial in trials]
        for key in keys:
            keys += set(sources_of(self._ready[key]) if key in self._ready else ()) - set(keys)
        return set(keys)

    def pipeline(self, trials: Iterable[Trial]) -> Pipeline:
        """Return some trials with their fitted features.

        Args:
            trials: Returned by `prepare`.
        """
        members = {key: self._ready[key] for key in sorted(self.family(trials))}
        models = [member for member in members.values() if isinstance(member, FittedModel)]
        keys = list(dict.fromkeys(key for model in models for split in model.splits for key in split.blocks))
        features = self.runner.features.fitted(self._outputs[key] for key in keys)
        return Pipeline(features, keys, members, self.runner.trials.precision)

    def _load(self, trial: Trial) -> Model | None:
        """Take a trial as it is kept, or note why it cannot predict, or else return the model to fit again."""
        store, workspace = self.runner.trials, self.workspace
        try:
            check_refittable([trial], workspace)
            recipe = revived(trial, workspace)
            if trial.kind == "ensemble":
                self._ready[trial.key] = FittedCombination.of(trial, self.runner.competition, workspace.find)
                return None
            model = self._on_its_splits(trial, recipe)
            if predictors := store.models.load(name := self._file_name(trial, model)):
                self._ready[trial.key] = self._fitted(trial, model, predictors)
                self.refitted |= {trial.key} if name != trial.key else set()
            elif (predictors := store.models.load(trial.key)) and self._reproduces(trial, model, predictors):
                self._ready[trial.key] = self._fitted(trial, model, predictors)
            else:
                return model
        except InputError as error:
            self.obstacles[trial.key] = str(error) if trial.name in str(error) else f"{trial.name}: {error}"
        return None

    def _on_its_splits(self, trial: Trial, model: Model) -> Model:
        """A trial from before the folds were repeated predicts from its own splits alone."""
        own = self.runner.trials.alignment.splits_shared(trial.fingerprint)
        return model.replace(splits=own) if model.splits is None and own < self.runner.folds.n_splits else model

    def _file_name(self, trial: Trial, model: Model) -> str:
        """Models are kept under the trial's key for as long as the present code and data give that key."""
        key = self.runner.cut_key(self.runner.key(model), trial.cut_at)
        return trial.key if key == trial.key else f"{trial.key}.{key}"

    def _reproduces(self, trial: Trial, model: Model, predictors: Mapping[int, Predictor]) -> bool:
        """Whether models from before a change, such as a new column or library, still give the stored predictions."""
        fitted, rows = self._fitted(trial, model, predictors), self.runner.competition.test_rows[:CHECKED_ROWS]
        requests = {key: self.runner.features.request(*self._outputs[key]) for s in fitted.splits for key in s.blocks}
        stored = {key: request.result() for key, request in requests.items()}
        blocks = {key: take_rows(block.load(block.path), rows) for key, block in stored.items()}
        answers = {key: self.runner.trials.named(key).predictions.test[: len(rows)] for key in fitted.sources}
        try:
            again = fitted.average([fitted.predict_split(split, blocks, answers) for split in fitted.splits])
        except InputError:
            return False
        return is_rounding(float(np.abs(again - trial.predictions.test[: len(rows)]).max()), trial)

    def _refit(self, trial: Trial, model: Model) -> FittedModel:
        """Fit in a store of its own, on the stored predictions of what it builds on, so that no trial changes."""
        main, progress = self.runner, self.workspace.progress
        store = TrialStore(self.workspace.scratch / trial.key / "trials", main.competition, main.folds, None, math.inf)
        for source in map(main.trials.named, trial.members):
            store.add(copy(source), source.predictions)
        again = fit_again(trial, model, replace(main, trials=store))
        if not (predictors := store.models.load(again.key)):
            raise InputError(
                f"{trial.name} keeps no fitted model. Give its learner `fit` and `predict`, and a state that pickles."
            )
        main.trials.models.save(self._file_name(trial, model), store.models.pickled(again.key))
        self.refitted.add(trial.key)
        progress.event(f"Refitted {trial.name} to keep its models: {again.score:.5f}, before {trial.score:.5f}")
        return self._fitted(trial, model, predictors)

    def _fitted(self, trial: Trial, model: Model, predictors: Mapping[int, Predictor]) -> FittedModel:
        c, store, start = self.runner.competition, self.runner.features, model.boost_from
        features, splits = list(self.runner.feature_set(model).features or ()), []
        shares = dict(zip(predictors, fit_shares(list(predictors)), strict=True))
        for split, predictor in sorted(predictors.items()):
            blocks = [store.block_key(feature, split) for feature in features]
            splits.append(SplitModel(predictor, blocks, shares[split], isinstance(model.learner, NeuralNet)))
            self._outputs.update(zip(blocks, ((feature, split) for feature in features), strict=True))
        return FittedModel(
            trial.name,
            model.learner.name,
            splits,
            c.task,
            c.metric,
            {self.runner.trials.named(str(key)).name: str(key) for key in model.inputs},
            start if isinstance(start, str) else None,
            list(map(store.key, features)).index(store.key(start)) if isinstance(start, Feature) else None,
        )


def is_rounding(difference: float, trial: Trial) -> bool:
    """Return whether a difference from a trial's stored predictions is no more than rounding.

    Args:
        difference: In the target's units.
        trial: The trial.
    """
    valid = trial.predictions.valid
    return bool(difference <= ROUNDING * (np.nanmax(valid) - np.nanmin(valid)) + 1e-6 * np.nanmax(np.abs(valid)))
