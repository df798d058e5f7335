"""Where models become trials: the data, the folds, both stores and the workers, in one place."""

import itertools
import threading
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from medalist.competition.competition import Competition
from medalist.feature.base import Feature
from medalist.feature.engine.sets import FeatureSet, columns_on
from medalist.feature.store import FeatureStore
from medalist.feature.tabular.input_columns import InputColumns
from medalist.model.learners.base import Size
from medalist.model.model import Model, as_model
from medalist.model.training.fitting import SharedFitData
from medalist.model.training.run import Bounds, Run
from medalist.model.trials.staleness import renew
from medalist.model.trials.store import TrialStore
from medalist.model.trials.trial import Trial
from medalist.model.tuning.space import dimensions
from medalist.runtime.clock import Clock
from medalist.runtime.errors import InputError, unknown
from medalist.runtime.executor import Executor, Stored
from medalist.runtime.keys import content_key
from medalist.runtime.scratch import stash
from medalist.runtime.spec import describe, revive
from medalist.runtime.threads import finished, in_thread
from medalist.splitter.folds import Folds

UNBOUNDED = Bounds()
TEACHER_HOLDOUT = 0.1
NOT_A_TEACHER = "pseudo_labels needs a plain model: one that builds on other trials has seen every split's labels."


@dataclass(eq=False)
class TrialRunner:
    """Turns models into stored trials.

    Args:
        competition: The data.
        folds: Its splits.
        executor: The workers.
        features: The feature cache.
        trials: The trial store.
        feature_sets: By name; it has at least "default".
        seed: For models that set none.
        clock: Waits end with `TimeoutError` when it runs out.
    """

    competition: Competition
    folds: Folds
    executor: Executor
    features: FeatureStore
    trials: TrialStore
    feature_sets: dict[str, FeatureSet]
    seed: int = 0
    clock: Clock = field(default_factory=Clock)

    def __post_init__(self) -> None:
        self.changed = threading.Event()
        """Set whenever a fit or a trial ends."""
        self._running: dict[str, Future[Trial]] = {}
        self._runs: dict[Future[Trial], Run] = {}
        self._order = itertools.count(1)
        self._shapes: dict[str, tuple[dict[str, int] | None, float]] = {}
        self._sizes: dict[tuple, Size] = {}
        self._lock = threading.RLock()

    def run(self, work: Iterable[Any]) -> list[Trial]:
        """Run learners, models and tuners, or find their trials in the store, and wait for them all.

        Args:
            work: Learners, models and tuners.
        """
        from medalist.model.tuning.search import Search
        from medalist.model.tuning.tuners import Tuner

        started: list[Future[Trial]] = []
        for item in work:
            if isinstance(item, Tuner):
                started += Search(self, item).run()
            else:
                started.append(self.start(item))
        return [future.result(self.clock.timeout()) for future in started]

    def start(
        self, model: Any, bounds: Bounds = UNBOUNDED, extends: Trial | None = None, **notes: Any
    ) -> Future[Trial]:
        """Begin a trial unless it is stored or under way.

        Args:
            model: A model or a learner.
            bounds: What it may spend.
            extends: A trial of the same model but for its test mode, whose fits it takes over.
            **notes: Fields for its record.
        """
        given = as_model(model)
        model = self.resolve(given)
        key = self.cut_key(self.key(model), bounds.cut_at)
        with self._lock:
            stored = self.trials.get(key)
            if stored and (stored.status == "finished" or (stored.status == "partial" and bounds.should_prune)):
                if stored.outdated:
                    renew(self, stored, model, self._record(key, model, given).feature_set)
                return finished(stored)
            if key not in self._running:
                trial = self._record(key, model, given, cut_at=list(bounds.cut_at), **notes)
                run = Run(
                    self,
                    model,
                    trial,
                    bounds,
                    next(self._order),
                    stored if stored and stored.load else extends or self._on_fewer_splits(trial),
                )
                future = self._running[key] = in_thread(run.conduct)
                self._runs[future] = run
                future.add_done_callback(self._forget)
            return self._running[key]

    def running(self) -> list[Future[Trial]]:
        """List the trials under way."""
        return list(self._runs)

    def spent(self, trial: Future[Trial]) -> float:
        """Return the core seconds that the finished fits of a trial under way have taken.

        Args:
            trial: What `start` returned.
        """
        return run.spent if (run := self._runs.get(trial)) else 0.0

    def cores_of(self, work: Future[Any]) -> int:
        """Return the most cores that some work can use at once: for a trial, those of its open fits.

        Args:
            work: What `start` returned, or any other future.
        """
        return max(1, run.demand) if (run := self._runs.get(work)) else self.executor.slots

    def stop(self) -> None:
        """Abandon the trials under way. Once it returns, none of them will write anything."""
        self.executor.abort_all()
        while running := self.running():
            self.executor.abort_all()
            wait(running, timeout=0.02)
        self._running.clear()

    def wait_for_room(self) -> None:
        """Return once the workers could do with another trial. Many workers always have a few fits waiting for them."""
        slots = self.executor.slots
        while sum(run.demand for run in list(self._runs.values())) >= slots + slots // 8:
            self.wait_for_change()

    def wait_for_change(self) -> None:
        """Return once a fit or a trial has ended since the last call."""
        if not self.changed.wait(self.clock.timeout()):
            raise TimeoutError
        self.changed.clear()

    def splits_of(self, model: Model) -> list[int]:
        """List the splits that a model is validated on: all, or the first few, or for time the latest.

        Args:
            model: Its `splits` says how many.
        """
        every = list(range(self.folds.n_splits))
        return every[-(model.splits or 0) :] if self.folds.kind.name == "time" else every[: model.splits]

    def resolve(self, model: Model) -> Model:
        """Return a model with its features listed, its sources run and keyed, and its seed and test mode set.

        Args:
            model: As the user gave it.
        """
        if unset := dimensions(model):
            raise InputError(f"{next(iter(unset))} is a search space. Wrap the model in a tuner, such as TPE(...).")
        model.learner.check()
        chosen = self.feature_set(model)
        if model.boost_from and not model.learner.can_boost_from:
            raise InputError(f"{model.learner.name} cannot boost from a trial. Use LightGBM, XGBoost or CatBoost.")
        start, features = model.boost_from, list(chosen.features or ())
        if isinstance(start, Feature):
            features += [start] * (self.features.key(start) not in map(self.features.key, features))
        else:
            start = self._source(start)
        if (model.inputs or isinstance(start, str)) and self.folds.n_splits == 1:
            raise InputError("With one split, no training row has an out-of-fold prediction. Use Blend, or more folds.")
        return model.replace(
            features=features,
            columns=chosen.columns if model.columns is None else model.columns,
            inputs=[self._source(source) for source in model.inputs],
            boost_from=start,
            pseudo_labels=self._teacher(model.pseudo_labels),
            seed=self.seed if model.seed is None else model.seed,
            test_mode=model.test_mode or ("refit" if self.refits else "average"),
        )

    @property
    def refits(self) -> bool:
        """Whether the splits' models would all miss some rows, so that the test rows need a model of their own."""
        return self.folds.kind.name == "time" or self.folds.n_splits == 1

    def keep_only(self, ready: Sequence[Feature]) -> None:
        """Take the other default features out of every set, and stop computing them.

        Args:
            ready: The features to keep.
        """
        missing = [feature for feature in self.feature_sets["default"].features or () if feature not in ready]
        for feature in missing:
            self.features.drop(feature)
        for chosen in self.feature_sets.values():
            if chosen.features is not None:
                chosen.features = [feature for feature in chosen.features if feature not in missing]

    def feature_set(self, model: Model) -> FeatureSet:
        """Return the features and columns that a model learns from.

        Args:
            model: It lists features, or names a set, or leaves the choice to its learner's form.
        """
        if model.features is None and model.learner.form == "raw":
            return FeatureSet([InputColumns()])
        if not isinstance(model.features, str | None):
            return FeatureSet(model.features)
        if (name := model.features or "default") not in self.feature_sets:
            raise unknown("feature set", name, self.feature_sets)
        chosen = self.feature_sets[name].over(self.feature_sets["default"])
        return chosen.for_form("trees" if model.learner.form == "raw" else model.learner.form)

    def key(self, resolved: Model) -> str:
        """Return a trial's key, which covers the model, its features, the labels, the folds and the training loss.

        Args:
            resolved: From `resolve`.
        """
        features = [self.features.key(feature) for feature in self.feature_set(resolved).features or ()]
        options = {n: v for n, v in resolved.arguments().items() if n not in ("features", "timeout") and v is not None}
        if isinstance(resolved.weights, str):  # The features' keys do not cover a column that is set aside.
            options["weights"] = self.competition.column(resolved.weights, "weigh")
        return content_key(options, resolved.learner.params, features, self._shared_key)

    def model_key(self, resolved: Model) -> str:
        """Return a key like `key` that leaves out the splits, and so stays when the folds are repeated.

        Args:
            resolved: From `resolve`.
        """
        return content_key(resolved.replace(splits=None, timeout=None), resolved.learner.params, self._data_key)

    @staticmethod
    def cut_key(key: str, cut_at: Sequence[list[int]]) -> str:
        """Return the key of a trial that the clock may have cut short, which must not pass for the whole one.

        Args:
            key: The whole trial's key.
            cut_at: The last round of each fit, or nothing.
        """
        return content_key(key, cut_at) if cut_at else key

    def blocks(self, features: Sequence[Feature], split: int) -> list[Stored]:
        """Compute some features or find them in the cache, and return their outputs' files.

        Args:
            features: The features.
            split: For those that use labels.
        """
        requests = [self.features.request(feature, split) for feature in features]
        return [request.result(self.clock.timeout()) for request in requests]

    def size(self, model: Model) -> Size:
        """Measure one split of a model, once its features are computed.

        Args:
            model: Resolved or not.
        """
        chosen = self.feature_set(model)
        features, wanted = tuple(chosen.features or ()), columns_on(model.columns or chosen.columns, 0)
        # The scheduler asks thousands of times, for versions of a model that differ only in their learner.
        key = features, wanted is None or tuple(wanted), len(model.inputs), model.screen, model.as_classes, model.sample
        if key not in self._sizes:
            self._sizes[key] = self._measure(model, chosen, wanted)
        return self._sizes[key]

    def _measure(self, model: Model, chosen: FeatureSet, wanted: Sequence[str] | None) -> Size:
        c, features = self.competition, list(chosen.features or ())
        columns, entries, known = len(model.inputs) * c.task.width, 0.0, set()
        levels: list[int] = []
        for feature, block in zip(features, self.blocks(features, 0), strict=True):
            names, per_row = self._shape(block)
            known |= {feature.name, *(names or ())}
            is_whole = wanted is None or feature.name in wanted
            columns += len(names or ()) if is_whole else len(set(names or ()) & set(wanted or ()))
            entries += per_row * is_whole
            levels += [count for name, count in (names or {}).items() if count and (is_whole or name in (wanted or ()))]
        if missing := [
            name
            for name in wanted or ()
            if name not in known and not isinstance(model.columns or chosen.columns, Mapping)
        ]:
            raise unknown("feature or output column", missing[0], sorted(known))
        columns = min(columns, model.screen or columns)
        last = self.folds.n_splits - 1
        outputs = min(12, len(c.task.classes) or 12) if model.as_classes else c.task.width
        rows = min(len(self.folds.train(last)), model.sample or c.n_train)
        return Size(
            rows,
            len(self.folds.valid(last)) + c.n_test,
            columns,
            entries,
            outputs,
            tuple(levels),
            len(c.task.plain.targets),
        )

    @property
    def shared(self) -> Stored:
        """What all fits share, on disk for the workers."""
        with self._lock:
            return self._shared

    @cached_property
    def _shared(self) -> Stored:
        return stash(
            self.features.scratch, f"shared-{self._shared_key}", SharedFitData.of(self.competition, self.folds)
        )

    @cached_property
    def _shared_key(self) -> str:
        c = self.competition
        fingerprint = self.trials.alignment.fingerprint
        return content_key(self.features.labels_key, fingerprint, c.metric.objective, c.extra_labels, c.group)

    @cached_property
    def _data_key(self) -> str:
        c = self.competition
        return content_key(
            c.inputs_key, c.labels, c.extra_labels, c.weights, c.group, c.metric.objective, c.metric.log_scale
        )

    def _forget(self, future: Future[Trial]) -> None:
        self._runs.pop(future, None)
        self.changed.set()

    def _on_fewer_splits(self, trial: Trial) -> Trial | None:
        """A current trial of the same model that lacks some of the splits."""
        same = (other for other in self.trials.usable() if other.model_key == trial.model_key and not other.origin)
        return next((other for other in same if not self.trials.is_complete(other)), None)

    def _shape(self, block: Stored) -> tuple[dict[str, int] | None, float]:
        """A dense output's columns with their counts of levels, or a sparse one's entries per row."""
        if block.key not in self._shapes:
            output = block.load(block.path)
            if isinstance(output, pd.DataFrame):
                levels = {str(name): len(getattr(kind, "categories", ())) for name, kind in output.dtypes.items()}
                self._shapes[block.key] = levels, 0.0
            else:
                self._shapes[block.key] = None, output.nnz / output.shape[0]
        return self._shapes[block.key]

    def _source(self, source: "str | Model | None") -> str | None:
        if source is None:
            return None
        trial = self.trials.named(source) if isinstance(source, str) else self.run([source])[0]
        if trial.status != "finished":
            raise InputError(f"{trial.name} cannot be built on, since it did not finish: {trial.reason}.")
        if not self.trials.is_complete(trial):
            raise InputError(f"{trial.name} cannot be built on, since it was not validated on every split.")
        return trial.key

    def _teacher(self, source: "str | Model | None") -> str | None:
        """A trial whose test predictions owe nothing to a split's validation labels, not even a stopping round."""
        if source is None:
            return None
        if isinstance(source, str):
            trial = self.trials.named(source)
            if trial.kind != "model":
                raise InputError(NOT_A_TEACHER)
            if not trial.recipe.get("boost_from") and (trial.recipe.get("stop_on_holdout") or not any(trial.rounds)):
                return self._source(source)
            source = revive(trial.recipe)
        model = as_model(source)
        if model.inputs or isinstance(model.boost_from, str | Model):
            raise InputError(NOT_A_TEACHER)
        return self._source(model.replace(stop_on_holdout=model.stop_on_holdout or TEACHER_HOLDOUT))

    def _record(self, key: str, model: Model, given: Model, **notes: Any) -> Trial:
        sources = [self.trials.named(str(source)) for source in model.sources()]
        options = {
            name: value
            for name, value in given.arguments().items()
            if name not in ("learner", "features", "inputs", "columns") and value != getattr(Model, name)
        }
        is_just_a_set = isinstance(given.features, str | None) and not isinstance(given.boost_from, Feature)
        return Trial(
            key,
            f"stack-{model.learner.name}" if model.inputs else model.learner.name,
            "stack" if model.inputs else "model",
            model_key=self.model_key(model),
            recipe=describe(model),
            params=describe(model.learner.params | options),
            members=dict.fromkeys([source.key for source in sources], 0.0),
            level=max((source.level + 1 for source in sources), default=0),
            feature_keys=[self.features.key(feature) for feature in self.feature_set(model).features or ()],
            feature_set=str(given.features or "default") if is_just_a_set else "",
            **notes,
        )
