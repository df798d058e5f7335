"""Providing features' outputs: each is computed once, in a worker, and found again by its content key."""

import math
import threading
from collections.abc import Iterable, Mapping
from concurrent.futures import CancelledError, Future
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cloudpickle

from medalist.competition.competition import Competition
from medalist.feature.base import Feature, SupervisedFeature
from medalist.feature.data import Block, Data, Reads
from medalist.feature.engine.cache import FeatureCache
from medalist.feature.engine.compute import Computed, FeatureError, blamed_on, fit_feature
from medalist.feature.engine.fitted import FittedFeatures, Step, ordered_steps
from medalist.feature.engine.supervision import Supervision
from medalist.feature.per_split import PerSplit
from medalist.runtime.errors import InputError, TaskError
from medalist.runtime.executor import Executor, Stored
from medalist.runtime.keys import content_key, file_key
from medalist.runtime.scratch import stash
from medalist.runtime.threads import in_thread
from medalist.splitter.folds import Folds


def compute_now(features: Iterable[Feature], competition: Competition, folds: Folds, split: int = 0) -> list[Block]:
    """Return features' outputs for all rows, computed in this process and not cached: for a notebook or a debugger.

    Args:
        features: The features.
        competition: The loaded competition.
        folds: Its splits.
        split: The split on which supervised features are cross-fitted.
    """
    steps, outputs = _steps_now(features, competition, folds, split)
    return [steps[place].computed.block for place in outputs]


def fit_now(features: Iterable[Feature], competition: Competition, folds: Folds, split: int = 0) -> FittedFeatures:
    """Return features fitted in this process, ready to transform new rows.

    Args:
        features: The features.
        competition: The loaded competition.
        folds: Its splits.
        split: The split from whose training rows supervised features learn.
    """
    return FittedFeatures(*_steps_now(features, competition, folds, split), Data.of(competition))


def _steps_now(
    features: Iterable[Feature], competition: Competition, folds: Folds, split: int
) -> tuple[list[Step], list[int]]:
    data, supervision = Data.of(competition), Supervision.of(competition, folds)
    return ordered_steps(
        [(feature, split) for feature in features],
        supervision,
        lambda feature, _: (feature.name, content_key(feature)),
        lambda feature, _, upstream: supervision.fit(feature, data, upstream, split),
    )


def _compute(inputs: Mapping[str, Any], feature: Feature, split: int) -> tuple[Block, bytes, Reads]:
    """The worker's task. The state travels as bytes, so that the coordinator need not import what it holds."""
    upstream = {source: inputs[str(place)] for place, source in enumerate(feature.upstream())}
    if isinstance(feature, SupervisedFeature):
        computed = inputs["supervision"].fit(feature, inputs["data"], upstream, split)
    else:
        computed = fit_feature(feature, inputs["data"], upstream)
    with blamed_on(feature):
        return computed.block, cloudpickle.dumps(computed.state, protocol=5), computed.reads


class FeatureStore:
    """Hands out the features of one competition and its folds, from the cache or from a worker.

    Args:
        folder: The cache's folder.
        scratch: A folder for files that last as long as the run.
        competition: The loaded competition.
        folds: Its splits.
        executor: Runs the features that are not cached.
    """

    def __init__(self, folder: Path, scratch: Path, competition: Competition, folds: Folds, executor: Executor) -> None:
        self.folder, self.scratch, self.executor = folder, scratch, executor
        self.competition, self.folds = competition, folds
        self.computed: set[str] = set()
        """Keys of the features that were not found in the cache."""
        self._cache = FeatureCache(folder)
        self._keys: dict[Feature, str] = {}
        self._settled: dict[str, str] = {}
        self._requests: dict[str, Future[Stored]] = {}
        self._tasks: dict[str, Future] = {}
        self._dropped: set[str] = set()
        self._lock = threading.RLock()

    @cached_property
    def labels_key(self) -> str:
        """The key of all that a supervised feature sees and a plain one does not."""
        c = self.competition
        labels = c.labels if c.extra_labels is None else (c.labels, c.extra_labels)
        return content_key(labels, c.weights, c.task.kind, c.task.width, c.metric.log_scale, self.folds.key)

    def key(self, feature: Feature) -> str:
        """Return the key of a feature's name, code, arguments, data and files, and labels and folds if it uses any.

        Args:
            feature: The feature.
        """
        if feature not in self._keys:
            labels = self.labels_key if feature.uses_labels() else None
            # A feature that is read back from a record has equal copies where the first had one shared source.
            upstream = list(dict.fromkeys(self.key(source) for source in feature.upstream()))
            key = content_key(feature, feature.name, self.competition.inputs_key, labels, upstream)
            self._keys[feature] = self._settled.setdefault(key, self._cache.with_files(key))
        return self._keys[feature]

    def block_key(self, feature: Feature, split: int) -> str:
        """Return the key of a feature's output on a split. It is the same on all splits unless labels are used.

        Args:
            feature: The feature.
            split: The split's number.
        """
        feature = feature.on_split(self.folds, split)
        return f"{self.key(feature)}.{split}" if feature.uses_labels() else self.key(feature)

    def request(self, feature: Feature, split: int) -> Future[Stored]:
        """Start to provide a feature's output, and return its future. It raises `FeatureError` if the feature fails.

        Args:
            feature: The feature.
            split: The split's number.
        """
        feature = feature.on_split(self.folds, split)
        key = self.block_key(feature, split)
        with self._lock:
            if key not in self._requests:
                self._requests[key] = in_thread(self._provide, feature, split, key)
            return self._requests[key]

    def drop(self, feature: Feature) -> None:
        """Stop computing a feature that there is no time for, and whatever it still waits on.

        Args:
            feature: The feature.
        """
        with self._lock:
            self._dropped.add(self.key(feature))
            for source in feature.upstream():
                self.drop(source)
            for key, task in list(self._tasks.items()):
                if key.startswith(self.key(feature)):
                    self.executor.abort(task)

    def reads(self, feature: Feature) -> Reads | None:
        """Return what a feature and all that it builds on read, or None if it has not been computed.

        Args:
            feature: The feature.
        """
        reads = Reads() if isinstance(feature, PerSplit) else self._cache.reads(self.key(feature))
        for source in feature.upstream() if reads else ():
            reads = (reads or Reads()) | (self.reads(source) or Reads())
        return reads

    def file_digest(self, path: str) -> str | None:
        """Return the present digest of a file that a feature read, or None if it is gone.

        Args:
            path: The path as `reads` gives it.
        """
        return file_key(self._cache.path(path))

    def fitted(self, pairs: Iterable[tuple[Feature, int]]) -> FittedFeatures:
        """Return features with their cached state, ready for new rows. Only what the cache lacks is computed.

        Args:
            pairs: Each wanted output, as a feature and the number of a split.
        """
        pairs = list(pairs)
        for feature, split in pairs:
            self.request(feature, split)

        def load(feature: Feature, split: int, _: object) -> Computed:
            stored, reads = self.request(feature, split).result(), self._cache.reads(self.key(feature)) or Reads()
            files = {str(self._cache.path(path)): digest for path, digest in reads.files.items()}
            return Computed(stored.load(stored.path), self._cache.state(stored.key), replace(reads, files=files))

        supervision = Supervision.of(self.competition, self.folds)
        return FittedFeatures(*ordered_steps(pairs, supervision, self.block_key, load), Data.of(self.competition))

    @cached_property
    def _data(self) -> Stored:
        return stash(self.scratch, f"data-{self.competition.inputs_key}", Data.of(self.competition))

    @cached_property
    def _supervision(self) -> Stored:
        key = content_key(self.labels_key, self.competition.inputs_key)
        return stash(self.scratch, f"labels-{key}", Supervision.of(self.competition, self.folds))

    def _provide(self, feature: Feature, split: int, key: str) -> Stored:
        if found := self._cache.find(key):
            return found
        upstream = [self.request(source, split) for source in feature.upstream()]
        inputs = {str(place): request.result() for place, request in enumerate(upstream)}
        with self._lock:
            if self.key(feature) in self._dropped:
                raise CancelledError
            inputs["data"] = self._data
            if isinstance(feature, SupervisedFeature):
                inputs["supervision"] = self._supervision
            self._tasks[key] = self.executor.submit(  # Trials wait on features, so these go first.
                _compute, inputs, feature, split, resources=feature.resources(), priority=-math.inf
            )
        try:
            block, state, reads = self._tasks[key].result()
        except TaskError as error:
            raise FeatureError(f"Feature {feature.name} failed: {error}.") from None
        except InputError as error:
            raise FeatureError(str(error)) from None
        finally:
            del self._tasks[key]
        self.computed.add(self.key(feature))
        return self._cache.write(key, block, state, reads)
