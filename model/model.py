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
    "test_mode": (None, "average", "refit"),
}


class Model(Spec):
    learner: Learner
    features: str | Sequence[Feature] | None = None
    """A feature set's name, or features; None is the default set."""
    columns: Columns = None
    """Keep only the output columns, and the whole features, of these names."""
    screen: int | None = None
    """Keep this many dense columns: those that best predict the target alone, on each fit's training rows."""
    sample: int | None = None
    """Train on this many of each fit's rows, drawn evenly over the target. Every validation row is still scored."""
    inputs: Sequence["str | Model"] = ()
    """Trials, by name or as models, whose out-of-fold predictions become columns. This makes it a stacker."""
    weights: Any = None
    """Training weights on top of the competition's: a column's name, or a function of the rows as a DataFrame."""
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None
    resample: Literal["up", "down"] | None = None
    """Even out the classes inside each training fold. Like `class_weight`, it is undone in the probabilities."""
    target_transform: Literal["log", "boxcox", "yeojohnson"] | None = None
    as_classes: bool = False
    """Classify an ordered target and predict its expected value."""
    boost_from: "str | Model | Feature | None" = None
    """What the boosting starts from: a trial's predictions, or a feature that gives a raw score for each target."""
    seeds: int = 1
    """Average this many fits on each split."""
    extra_weight: float = 0.0
    """The weight of each row of the `extra_train` file."""
    pseudo_labels: "str | Model | None" = None
    """A trial that labels the test rows for training; each split takes the labels of that split's own model."""
    pseudo_weight: float = 0.5
    stop_on_holdout: float | None = None
    """Stop early on this share of the training rows, so that the fit never sees a validation label."""
    test_mode: Literal["average", "refit"] | None = None
    """Average the splits' models or refit on all rows. The default is to refit for time folds and a holdout."""
    seed: int | None = None
    """In place of the run's seed."""
    timeout: float | None = None
    """Seconds after which one split's fit counts as hung."""

    def __post_init__(self) -> None:
        self.learner = as_learner(self.learner)
        for option, allowed in OPTIONS.items():
            if not isinstance(value := getattr(self, option), Spec) and value not in allowed:
                raise unknown(option, value, allowed[1:])
        if isinstance(share := self.stop_on_holdout, int | float) and not 0 < share < 1:
            raise InputError(f"stop_on_holdout is {share}. Give a share above 0 and below 1, such as 0.1.")
        for option, unit, example in (("screen", "columns", 200), ("sample", "rows", 100_000)):
            if isinstance(count := getattr(self, option), int | float) and not (isinstance(count, int) and count > 0):
                raise InputError(f"{option} is {count}. Give the number of {unit} to keep, such as {example}.")

    def sources(self) -> list["str | Model"]:
        """The trials that it builds on."""
        named = (*self.inputs, self.boost_from, self.pseudo_labels)
        return [source for source in named if isinstance(source, str | Model)]


def as_model(model: Any) -> Model:
    return model if isinstance(model, Model) else Model(model)
