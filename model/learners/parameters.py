"""Learners that take another library's arguments, under any name that the library knows."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from medalist.model.learners.base import Learner, Size
from medalist.model.learners.hardware import requested
from medalist.model.model import Model
from medalist.model.training.problem import Problem
from medalist.model.training.rebalancing import rebalance
from medalist.runtime.errors import InputError, unknown
from medalist.runtime.resources import Resources

CLASS_WEIGHTS = ("class_weight", "class_weights", "auto_class_weights", "scale_pos_weight", "is_unbalance")


class LibraryLearner(Learner):
    """A learner whose arguments are checked: an alias is stored under one name, and an unknown name is refused.

    The library is imported for this only when an argument is outside `defaults`, `space` and `usual`.

    Args:
        **params: The library's arguments, over the learner's `defaults`.
    """

    usual: ClassVar[tuple[str, ...]] = ()
    """Arguments beyond `defaults` and `space` that are known without asking the library, medalist's own included."""
    aliases: ClassVar[Mapping[str, str]] = {}
    """Other names for arguments, each with the name used here."""
    unused: ClassVar[tuple[str, ...]] = ()
    """Arguments that are accepted and left out: they set logging, or what medalist knows from the data."""

    def __init__(self, **params: Any) -> None:
        super().__init__(**self._renamed(params))

    @classmethod
    def library_names(cls) -> Mapping[str, str]:
        """Return each name that the library takes, with its main name there."""
        return {}

    def replace(self, **changes: Any) -> Self:
        return super().replace(**self._renamed(changes))

    def check(self) -> None:
        kind: type = type(self)
        for name in self.arguments():
            if (here := _name_here(kind, name)) is None:
                raise unknown(f"{type(self).__name__} argument", name, _all_names(kind))
            if here != name:
                raise InputError(f"{self!r} sets {here} twice, once as {name}. Remove one of the two.")

    def cores(self, size: Size) -> int:
        """Return the cores for one fit, unless `n_jobs` says otherwise.

        Args:
            size: Of the split.
        """
        return 1

    def resources(self, size: Size, gpus: int) -> Resources:
        return requested(type(self).__name__, self.params, gpus, Resources(self.cores(size), 0, self.memory(size)))

    def unpack(self, problem: Problem) -> tuple[Problem, dict[str, Any]]:
        """Apply the seed and the class weights to a problem, and return it with the arguments that are left.

        Args:
            problem: One split.
        """
        params = {name: value for name, value in self.params.items() if name not in (*self.unused, "n_jobs")}
        # Added, so that `Model(seeds=3)` still makes three different fits.
        problem = replace(problem, seed=(problem.seed + int(params.pop("random_state", None) or 0)) % 2**31)
        for name in CLASS_WEIGHTS:
            # As row weights, early stopping judges the fit by the class shares that it is trained for.
            if weights := _class_weights(name, params.pop(name, None), problem):
                problem, _ = rebalance(problem, Model(self, class_weight=weights))
        return problem, params

    @classmethod
    def _renamed(cls, params: Mapping[str, Any]) -> dict[str, Any]:
        """An unknown name, or a second one with another value, is kept for `check` to report."""
        renamed: dict[str, Any] = {}
        for name, value in params.items():
            here = _name_here(cls, name) or name
            first = params.get(here, renamed.get(here, value))
            renamed[here if repr(first) == repr(value) else name] = value
        return renamed


def signature_names(*classes: type) -> dict[str, str]:
    """Return the arguments of some estimator classes, in the form of `library_names`.

    Args:
        *classes: Such as a classifier and its regressor.
    """
    arguments = (argument for kind in classes for argument in inspect.signature(kind).parameters.values())
    return {argument.name: argument.name for argument in arguments if argument.kind is not argument.VAR_KEYWORD}


def make_estimator(kind: type, params: Mapping[str, Any], **fixed: Any) -> Any:
    """Make a scikit-learn estimator, and refuse an argument that only its twin for another task takes.

    Args:
        kind: The estimator's class.
        params: The user's arguments.
        **fixed: Further ones, which the user's replace.
    """
    known = signature_names(kind)
    for name in params:
        if name not in known:
            raise unknown(f"{kind.__name__} argument", name, known)
    return kind(**{name: value for name, value in fixed.items() if name in known} | dict(params))


def _name_here(learner: type, name: str) -> str | None:
    return name if name in _usual_names(learner) else _all_names(learner).get(name)


def _usual_names(learner: type[LibraryLearner]) -> list[str]:
    return [*learner.defaults, *learner.space, *learner.usual]


@cache
def _all_names(learner: Any) -> dict[str, str]:
    """Each name that a learner takes, with the name that it is stored under."""
    library = learner.library_names()
    own = {name: name for name in (*_usual_names(learner), *learner.unused)} | dict(learner.aliases)
    by_main_name = {library.get(name, name): here for name, here in own.items()}
    return own | {name: by_main_name.get(main, main) for name, main in library.items() if name not in own}


def _class_weights(name: str, value: Any, problem: Problem) -> Any:
    """Any library's way to weight the classes, as `Model` takes it; None if it leaves them even."""
    classes, word = problem.task.classes, str(value).lower()
    if word in ("none", "false") or (name == "scale_pos_weight" and value == 1):
        return None
    if word in ("balanced", "balanced_subsample", "true"):
        return "balanced"
    if word == "sqrtbalanced":
        counts = np.bincount(problem.train.labels[:, 0].astype(int), minlength=len(classes))
        value = np.sqrt(counts.max() / np.maximum(counts, 1))
    elif isinstance(value, str):
        raise unknown(name, value, ["balanced", "SqrtBalanced"])
    weights = value if isinstance(value, Mapping) else dict(enumerate([1, value] if np.isscalar(value) else value))
    if isinstance(value, Mapping) and all(str(label) in classes for label in weights):
        return weights
    # Notebooks number the classes before they weight them.
    return {dict(enumerate(classes)).get(label, label): weight for label, weight in weights.items()}
