"""The two kinds of feature. A subclass writes `compute`, and registers itself by being defined."""

import inspect
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from medalist.feature.data import Data, Labels
from medalist.runtime.spec import Spec, leaves

if TYPE_CHECKING:
    from medalist.feature.engine.profile import DataProfile

Column: TypeAlias = "str | Feature"
"""A column's name, or a feature that stands for its output."""


class Feature(Spec):
    """Columns made from the training, test and side tables together. It never sees the target."""

    default: ClassVar[bool] = True
    """Whether a run with no `features` setting uses it."""
    forms: ClassVar[tuple[str, ...]] = ("trees", "scaled", "sparse")
    """The matrix forms that take it from a feature set. A model that lists it outright always gets it."""
    needs: ClassVar[Sequence["Feature"]] = ()
    """Features to read through `data[...]`, besides any given as arguments."""

    def compute(self, data: Data) -> Any:
        """One value or row for each row of `data`: a Series, DataFrame, dict of columns, array or sparse matrix.

        Strings and pandas categoricals become categories; the rest are numbers.
        """
        raise NotImplementedError(f"{type(self).__name__} must define compute")

    @classmethod
    def suggest(cls, profile: "DataProfile") -> Sequence["Feature"]:
        """The instances that suit a competition: one, unless the constructor needs arguments."""
        parameters = inspect.signature(cls).parameters.values()
        needs_arguments = any(p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters)
        return [] if needs_arguments or cls.compute in (Feature.compute, SupervisedFeature.compute) else [cls()]

    @property
    def name(self) -> str:
        return type(self).__name__

    def upstream(self) -> list["Feature"]:
        return [value for _, value in leaves([self.needs, self.arguments()], Feature) if isinstance(value, Feature)]

    def uses_labels(self) -> bool:
        """Whether it is supervised or builds on a feature that is, and so has one output per split."""
        return isinstance(self, SupervisedFeature) or any(feature.uses_labels() for feature in self.upstream())


class SupervisedFeature(Feature):
    """Columns learnt from labels. The framework calls `compute` so that no wanted row is ever among the known."""

    def compute(self, known: Data, labels: Labels, wanted: Data) -> Any:  # type: ignore[override]
        """One value or row for each row of `wanted`, learnt from `known` and its `labels`."""
        raise NotImplementedError(f"{type(self).__name__} must define compute")
