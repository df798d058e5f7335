"""The two kinds of feature. A subclass writes `compute`, or `fit` and `transform`, and is registered when defined."""

import inspect
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from medalist.feature.data import Data, Labels
from medalist.runtime.resources import ONE_CORE, Resources
from medalist.runtime.spec import Spec, leaves

if TYPE_CHECKING:
    from medalist.feature.engine.profile import DataProfile
    from medalist.splitter.folds import Folds

Column: TypeAlias = "str | Feature"
"""A column's name, or a feature that stands for its output."""


class Feature(Spec):
    """Columns made from the training, test and side tables together. It never sees the target.

    Write `compute`, or write `transform` and, if there is something to learn from the rows, `fit`. For new rows,
    `compute` is run on them together with the run's rows, and `transform` on them alone.
    Annotated attributes become constructor arguments.

    Example:
        class Centred(Feature):
            column: str = "price"

            def compute(self, data):
                return data[self.column] - data[self.column].mean()
    """

    default: ClassVar[bool] = True
    """Whether a run with no `features` setting uses it."""
    forms: ClassVar[tuple[str, ...]] = ("trees", "scaled", "sparse")
    """The matrix forms that take it from a feature set. A model that lists it outright always gets it."""
    needs: ClassVar[Sequence["Feature"]] = ()
    """Features to read through `data[...]`, besides any given as arguments."""

    def compute(self, data: Data) -> Any:
        """Return one value or row for each row: a Series, DataFrame, dict of columns, array or sparse matrix.

        Strings and pandas categoricals become categories; the rest are numbers.

        Args:
            data: The training and test rows together.
        """
        return self.fit_transform(data)[1]

    def fit(self, data: Data) -> Any:
        """Return the state that `transform` needs: any picklable object. By default there is none.

        A state that holds rows or labels as they are should say so in a string attribute, `carries`.

        Args:
            data: The training and test rows together.
        """
        return None if type(self).fit_transform is Feature.fit_transform else self.fit_transform(data)[0]

    def transform(self, state: Any, data: Data) -> Any:
        """Return one value or row for each row, in any form that `compute` may return.

        Args:
            state: What `fit` returned.
            data: Any rows, including ones that `fit` never saw.
        """
        raise NotImplementedError(f"{type(self).__name__} must define compute, or fit and transform")

    def fit_transform(self, data: Data) -> tuple[Any, Any]:
        """Return the state and the output. Write this in place of `fit` where doing both at once is cheaper.

        Args:
            data: The training and test rows together.
        """
        state = self.fit(data) if type(self).fit is not Feature.fit else None
        return state, self.transform(state, data)

    @classmethod
    def suggest(cls, profile: "DataProfile") -> Sequence["Feature"]:
        """Return the instances that the default run should use: one, unless the constructor needs arguments.

        Args:
            profile: The competition's rows, task and kind of folds, without labels.
        """
        parameters = inspect.signature(cls).parameters.values()
        needs_arguments = any(p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters)
        return [] if needs_arguments or is_abstract(cls) else [cls()]

    def resources(self) -> Resources:
        """Return the cores, GPUs and memory that computing it needs: by default one core and no GPU."""
        return ONE_CORE

    @property
    def name(self) -> str:
        """The name in messages and in `without_features`, and the name of an output of one column."""
        return type(self).__name__

    def upstream(self) -> list["Feature"]:
        """Return the features that this one builds on: its `needs`, and those among its arguments."""
        held = leaves([self.needs, vars(self)], Feature)
        return list(dict.fromkeys(value for _, value in held if isinstance(value, Feature)))

    def on_split(self, folds: "Folds", split: int) -> "Feature":
        """Return the feature that is computed in its place on a split. Except for a `PerSplit`, that is itself.

        Args:
            folds: The splits.
            split: The split's number.
        """
        return self

    def uses_labels(self) -> bool:
        """Return whether it is supervised or builds on a feature that is, and so has one output per split."""
        return isinstance(self, SupervisedFeature) or any(feature.uses_labels() for feature in self.upstream())


class SupervisedFeature(Feature):
    """Columns learnt from labels. The framework cross-fits it, so that no wanted row is ever among the known.

    Write `compute`, or `fit` and `transform`.

    Example:
        class ShopMedian(SupervisedFeature):
            def fit(self, known, labels):
                return labels.series.groupby(known["shop"]).median()

            def transform(self, state, wanted):
                return wanted["shop"].map(state).astype(float)
    """

    def compute(self, known: Data, labels: Labels, wanted: Data) -> Any:  # type: ignore[override]
        """Return one value or row for each row of `wanted`.

        Args:
            known: The rows to learn from.
            labels: The labels of `known`.
            wanted: The rows to describe.
        """
        return self.transform(self.fit(known, labels), wanted)

    def fit(self, known: Data, labels: Labels) -> Any:  # type: ignore[override]
        """Return the state that `transform` needs: any picklable object.

        Args:
            known: The rows to learn from.
            labels: The labels of `known`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define compute, or fit and transform")


def defines_compute(kind: type[Feature]) -> bool:
    """Return whether a class is written as one `compute` method, and so has no fitted state of its own."""
    return kind.compute not in (Feature.compute, SupervisedFeature.compute)


def is_abstract(kind: type[Feature]) -> bool:
    """Return whether a class is only a base for others: it has neither `compute` nor `transform`."""
    return not defines_compute(kind) and kind.transform is Feature.transform
