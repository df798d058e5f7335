"""Named choices of features and columns."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from medalist.feature.base import Feature
from medalist.runtime.errors import InputError
from medalist.runtime.spec import Spec

Columns: TypeAlias = Sequence[str] | Mapping[str, Sequence[str]] | None
"""Names of output columns and whole features. Names chosen by labels come as a mapping from each split to its own."""


def columns_on(columns: Columns, split: int) -> Sequence[str] | None:
    """Return the names that are chosen on one split."""
    return columns[str(split)] if isinstance(columns, Mapping) else columns


class FeatureSet(Spec):
    """A choice of features, and of columns among their outputs.

    Args:
        features: The features; by default those of the default set.
        columns: Keep only the output columns, and the whole features, of these names.

    Example:
        FeatureSet([Numbers(), Counts("shop")], columns=["price", "Counts"])
    """

    features: Sequence[Feature] | None = None
    columns: Columns = None

    def __post_init__(self) -> None:
        if self.features is not None:
            self.features = [as_feature(feature) for feature in self.features]

    def over(self, default: "FeatureSet") -> "FeatureSet":
        """Return this set, with another's features if it names none.

        Args:
            default: The default set.
        """
        return self if self.features is not None else FeatureSet(default.features, self.columns)

    def for_form(self, form: str) -> "FeatureSet":
        """Return the part of the set that a matrix form takes.

        Args:
            form: trees, scaled or sparse.
        """
        return FeatureSet([feature for feature in self.features or () if form in feature.forms], self.columns)


def as_feature(feature: Any) -> Feature:
    """Return a feature as it is, or an instance of a feature class."""
    feature = feature() if isinstance(feature, type) and issubclass(feature, Feature) else feature
    if not isinstance(feature, Feature):
        raise InputError(f"{feature!r} is not a feature. Give an instance of a Feature subclass, such as Numbers().")
    return feature


def as_feature_set(chosen: Any) -> FeatureSet:
    """A list of names chooses columns from the default features; any other list holds features."""
    if isinstance(chosen, FeatureSet):
        return chosen
    return FeatureSet(None, chosen) if chosen and all(isinstance(c, str) for c in chosen) else FeatureSet(chosen)
