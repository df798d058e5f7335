"""What a trial owes to the user: their code, their files and the columns that it read."""

import json
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar
from weakref import WeakKeyDictionary

from medalist.feature.base import Feature
from medalist.feature.data import Reads
from medalist.feature.engine.sets import FeatureSet
from medalist.feature.tabular.original import OriginalEncoding
from medalist.model.model import Model
from medalist.model.trials.input_keys import EXTRA_ROWS, Input, InputKeys, inputs_of
from medalist.runtime.files import read_json, write_json
from medalist.runtime.keys import lasting_key, users_code, users_key
from medalist.runtime.spec import leaves

if TYPE_CHECKING:
    from medalist.model.training.runner import TrialRunner

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
"""Keys of code are comparable within one minor version."""


class DefaultSet(FeatureSet):
    """The default features, with what tells the user's choices from medalist's.

    Args:
        features: The features.
        columns: Keep only the output columns, and the whole features, of these names.
        suggested: Those that were suggested for the data; None if the user lists them all.
        without: The names of the classes that the user has left out.
    """

    suggested: Sequence[Feature] | None = None
    without: Sequence[str] = ()


class Present:
    """The keys of a runner's features and inputs, each computed once. `Present.of` gives a runner's own.

    Args:
        runner: The data and the feature sets.
    """

    _by_runner: ClassVar["WeakKeyDictionary[TrialRunner, Present]"] = WeakKeyDictionary()
    _lock = threading.Lock()

    def __init__(self, runner: "TrialRunner") -> None:
        self.inputs = InputKeys(runner.trials.alignment)
        self._folder = runner.trials.folder.parent / "inputs"
        self.key, self.is_users = cache(users_key), cache(_is_users)
        default = runner.feature_sets["default"]
        self.default = default if isinstance(default, DefaultSet) else DefaultSet(default.features)
        self.sets = {
            name: {self.key(feature): feature for feature in chosen.over(default).features or ()}
            for name, chosen in runner.feature_sets.items()
        }
        self._suggested = {self.key(feature) for feature in self.default.suggested or ()}
        self._listed = {f for chosen in self.sets.values() for f in chosen.values()} - {*(self.default.suggested or ())}

    @classmethod
    def of(cls, runner: "TrialRunner") -> "Present":
        """Return the one that belongs to a runner.

        Args:
            runner: The runner.
        """
        with cls._lock:
            if runner not in cls._by_runner:
                cls._by_runner[runner] = cls(runner)
            return cls._by_runner[runner]

    def entry(self, feature: Feature) -> dict[str, Any]:
        """Return what a provenance says of a feature. A built-in one needs no key, since the recipe says all.

        Args:
            feature: The feature.
        """
        key = self.key(feature)
        return {
            "name": feature.name,
            "sets": [name for name, chosen in self.sets.items() if key in chosen],
            "suggested": key in self._suggested and feature not in self._listed,
        } | ({"key": key} if self.is_users(feature) else {})

    def save_inputs(self, keys: Mapping[Input, str | None]) -> str:
        """Write a list of inputs, and return its name. Trials share a list, since it can be long.

        Args:
            keys: The present key of each input.
        """
        rows = [[*wanted, key] for wanted, key in sorted(keys.items())]
        if not (path := self._folder / f"{lasting_key(json.dumps(rows))}.json").exists():
            write_json(path, rows)
        return path.stem

    def load_inputs(self, name: str) -> dict[Input, str | None] | None:
        """Return a list of inputs with their keys, or None if it is gone or damaged.

        Args:
            name: What `save_inputs` returned.
        """
        with suppress(OSError, ValueError, TypeError):
            return {(kind, table, column): key for kind, table, column, key in read_json(self._folder / f"{name}.json")}
        return None


def provenance(runner: "TrialRunner", model: Model) -> dict[str, Any]:
    """Describe, as plain JSON, the user's code and data that a trial is fitted on.

    Args:
        runner: Its features must have been computed.
        model: The resolved model.
    """
    c, present, reads = runner.competition, Present.of(runner), Reads()
    features = list(runner.feature_set(model).features or ())
    for feature in features:
        reads |= runner.features.reads(feature) or Reads(set(c.rows), set(c.tables))
    inputs = inputs_of(c, reads.columns, reads.tables)
    inputs += [("weights", "", model.weights)] if isinstance(model.weights, str) else []
    inputs += inputs_of(c, c.rows, ()) if callable(model.weights) else []
    inputs += [EXTRA_ROWS] if model.extra_weight or any(isinstance(f, OriginalEncoding) for f in features) else []
    fitting = [model.learner, model.weights]
    paths = [str(value.absolute()) for _, value in leaves(fitting) if isinstance(value, Path)]
    return {
        "release": release(),
        "python": PYTHON,
        "features": [present.entry(feature) for feature in features],
        "code": users_code(fitting),
        "files": reads.files | {path: runner.features.file_digest(path) for path in paths},
        "inputs": present.save_inputs({wanted: present.inputs[wanted] for wanted in inputs}),
    }


@cache
def release() -> str:
    """The version of medalist. Keys of columns are comparable within one, since another may parse them otherwise."""
    from importlib.metadata import PackageNotFoundError, version

    with suppress(PackageNotFoundError):
        return version("medalist")
    return ""


def _is_users(feature: Feature) -> bool:
    return bool(users_code(feature))
