"""A model: a learner, what it learns from, and how. Fitted on every split, it makes one trial."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from medalist.feature.base import Feature
from medalist.feature.engine.sets import Columns
from medalist.model.learners.base import Learner
from medalist.model.learners.estimator import as_learner
from medalist.runtime.errors import InputError, unknown
from medalist.runtime.spec import Spec

OPTIONS = {
    "resample": (None, "up", "down"),
    "target_transform": (None, "log", "boxcox", "yeojohnson"),
    "test_mode": (None, "average", "refit", "both"),
}


class Model(Spec):
    """A learner, what it learns from, and how. Fitted on every split, it makes one trial.

    Args:
        learner: A `Learner`, or a scikit-learn estimator.
        features: A feature set's name, or features. By default the default set, or for a raw learner the input columns.
        columns: Keep only the output columns, and the whole features, of these names.
        screen: Keep this many dense columns: those that best predict the target alone, on each fit's training rows.
        sample: Train on this many of each fit's rows, drawn evenly over the target. Every validation row is scored.
        inputs: Trials, by name or as models, whose out-of-fold predictions become columns. This makes it a stacker.
        weights: Training weights on top of the competition's: a column's name, or a function of the input columns.
        class_weight: "balanced", or a weight for each class. It is undone in the probabilities.
        resample: "up" or "down" evens out the classes inside each training fold. It is undone too.
        target_transform: "log", "boxcox" or "yeojohnson", fitted in each split and inverted once.
        as_classes: Classify an ordered target and predict its expected value.
        boost_from: What boosting starts from: a trial, a model, or a feature that gives a raw score for each target.
        seeds: Average this many fits on each split.
        extra_weight: The weight of each row of the `extra_train` file.
        pseudo_labels: A trial that labels the test rows for training; each split takes its own model's labels.
        pseudo_weight: The weight of each such row.
        stop_on_holdout: Stop early on this share of the training rows, so that the fit sees no validation label.
        splits: Validate on only this many splits, to afford a costly learner. It can still join an ensemble.
        test_mode: "average" the splits' models, "refit" on all rows, or the mean of "both". Time folds and a holdout
            refit by default.
        seed: In place of the run's seed.
        timeout: Seconds after which one split's fit counts as hung.

    Example:
        >>> Model(XGBoost(max_depth=4), features="plain", seeds=2, test_mode="refit")
    """

    learner: Learner
    features: str | Sequence[Feature] | None = None
    columns: Columns = None
    screen: int | None = None
    sample: int | None = None
    inputs: Sequence["str | Model"] = ()
    weights: Any = None
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None
    resample: Literal["up", "down"] | None = None
    target_transform: Literal["log", "boxcox", "yeojohnson"] | None = None
    as_classes: bool = False
    boost_from: "str | Model | Feature | None" = None
    seeds: int = 1
    extra_weight: float = 0.0
    pseudo_labels: "str | Model | None" = None
    pseudo_weight: float = 0.5
    stop_on_holdout: float | None = None
    test_mode: Literal["average", "refit", "both"] | None = None
    seed: int | None = None
    timeout: float | None = None
    splits: int | None = None

    def __post_init__(self) -> None:
        self.learner = as_learner(self.learner)
        for option, allowed in OPTIONS.items():
            if not isinstance(value := getattr(self, option), Spec) and value not in allowed:
                raise unknown(option, value, allowed[1:])
        if isinstance(share := self.stop_on_holdout, int | float) and not 0 < share < 1:
            raise InputError(f"stop_on_holdout is {share}. Give a share above 0 and below 1, such as 0.1.")
        for option, unit, example in (("screen", "columns", 200), ("sample", "rows", 100_000), ("splits", "splits", 1)):
            if isinstance(count := getattr(self, option), int | float) and not (isinstance(count, int) and count > 0):
                raise InputError(f"{option} is {count}. Give the number of {unit} to keep, such as {example}.")

    def sources(self) -> list["str | Model"]:
        """List the trials that it builds on."""
        named = (*self.inputs, self.boost_from, self.pseudo_labels)
        return [source for source in named if isinstance(source, str | Model)]


def as_model(model: Any) -> Model:
    """Return a model as it is, or a learner or estimator as a model with no options.

    Args:
        model: What the user gave.
    """
    return model if isinstance(model, Model) else Model(model)
