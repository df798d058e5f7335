"""The feature cache: each output is computed once, in a worker, and found again by its content key."""

import threading
from collections.abc import Iterable, Mapping
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from medalist.competition.competition import Competition
from medalist.feature.base import Feature, SupervisedFeature
from medalist.feature.data import Block, Data, Labels
from medalist.feature.engine.blocks import find_block, write_block
from medalist.feature.engine.compute import FeatureError, fit_feature
from medalist.runtime.errors import InputError, TaskError
from medalist.runtime.executor import Executor, Stored
from medalist.runtime.keys import content_key
from medalist.runtime.scratch import stash
from medalist.runtime.threads import in_thread
from medalist.splitter.folds import Folds


@dataclass(frozen=True, eq=False)
class Supervision:
    """The labels and folds, kept apart from the data so that a plain feature's task never holds them."""

    labels: Labels
    folds: Folds
    n_rows: int

    @classmethod
    def of(cls, competition: Competition, folds: Folds) -> "Supervision":
        values = competition.metric.to_working(competition.labels)
        labels = Labels(values, competition.task, np.arange(len(values)), competition.weights)
        return cls(labels, folds, len(competition.rows))

    def pairs(self, split: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Training rows learn from each other; validation, test and extra rows from all training rows."""
        outside = np.concatenate([self.folds.valid(split), np.arange(len(self.labels.values), self.n_rows)])
        return [*self.folds.cross_fit(split), (self.folds.train(split), outside)]


def _compute(inputs: Mapping[str, Any], feature: Feature, split: int) -> Block:
    upstream = {source: inputs[repr(source)] for source in feature.upstream()}
    if not isinstance(feature, SupervisedFeature):
        return fit_feature(feature, inputs["data"], upstream).block
    supervision = inputs["supervision"]
    return fit_feature(feature, inputs["data"], upstream, supervision.labels, supervision.pairs(split)).block


def compute_now(features: Iterable[Feature], competition: Competition, folds: Folds, split: int = 0) -> list[Block]:
    """Outputs on one split, computed in this process and not cached: for a notebook or a debugger."""
    known: dict[str, Any] = {"data": Data.of(competition), "supervision": Supervision.of(competition, folds)}

    def output(feature: Feature) -> Block:
        if repr(feature) not in known:
            for source in feature.upstream():
                output(source)
            known[repr(feature)] = _compute(known, feature, split)
        return known[repr(feature)]

    return [output(feature) for feature in features]


class FeatureStore:
    def __init__(self, folder: Path, scratch: Path, competition: Competition, folds: Folds, executor: Executor) -> None:
        self.folder, self.scratch, self.executor = folder, scratch, executor
        self.competition, self.folds = competition, folds
        self.computed: set[str] = set()
        """Keys of the features that were not found in the cache."""
        self._keys: dict[Feature, str] = {}
        self._requests: dict[str, Future[Stored]] = {}
        self._tasks: dict[str, Future] = {}
        self._dropped: set[str] = set()
        self._lock = threading.RLock()

    @cached_property
    def labels_key(self) -> str:
        c = self.competition
        return content_key(c.labels, c.weights, c.task.kind, c.task.width, c.metric.log_scale, self.folds.key)

    def key(self, feature: Feature) -> str:
        """Covers the class, the code that it reaches, its arguments, the data, and labels and folds if it uses any."""
        if feature not in self._keys:
            labels = self.labels_key if feature.uses_labels() else None
            self._keys[feature] = content_key(feature, self.competition.inputs_key, labels)
        return self._keys[feature]

    def block_key(self, feature: Feature, split: int) -> str:
        return f"{self.key(feature)}.{split}" if feature.uses_labels() else self.key(feature)

    def request(self, feature: Feature, split: int) -> Future[Stored]:
        key = self.block_key(feature, split)
        with self._lock:
            if key not in self._requests:
                self._requests[key] = in_thread(self._provide, feature, split, key)
            return self._requests[key]

    def drop(self, feature: Feature) -> None:
        """Stop computing a feature that there is no time for, and whatever it still waits on."""
        with self._lock:
            self._dropped.add(self.key(feature))
            for source in feature.upstream():
                self.drop(source)
            for key, task in list(self._tasks.items()):
                if key.startswith(self.key(feature)):
                    self.executor.abort(task)

    @cached_property
    def _data(self) -> Stored:
        return stash(self.scratch, f"data-{self.competition.inputs_key}", Data.of(self.competition))

    @cached_property
    def _supervision(self) -> Stored:
        key = content_key(self.labels_key, self.competition.inputs_key)
        return stash(self.scratch, f"labels-{key}", Supervision.of(self.competition, self.folds))

    def _provide(self, feature: Feature, split: int, key: str) -> Stored:
        if found := find_block(self.folder, key):
            return found
        upstream = {repr(source): self.request(source, split) for source in feature.upstream()}
        inputs = {name: request.result() for name, request in upstream.items()}
        with self._lock:
            if self.key(feature) in self._dropped:
                raise CancelledError
            inputs["data"] = self._data
            if isinstance(feature, SupervisedFeature):
                inputs["supervision"] = self._supervision
            self._tasks[key] = self.executor.submit(_compute, inputs, feature, split)
        try:
            block = self._tasks[key].result()
        except TaskError as error:
            raise FeatureError(f"Feature {feature.name} failed: {error}.") from None
        except InputError as error:
            raise FeatureError(str(error)) from None
        finally:
            del self._tasks[key]
        self.computed.add(self.key(feature))
        return write_block(self.folder, key, block)
