"""One trial's fitted models, and how they are fed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from medalist.competition.metrics.base import Metric
from medalist.competition.task import Task
from medalist.feature.data import Block
from medalist.model.training.layers import input_frame
from medalist.model.training.predictors import Predictor
from medalist.runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class SplitModel:
    """The model that one split, or the refit on all rows, gave.

    Args:
        predictor: Predicts in the metric's working space.
        blocks: The key of each of its features' outputs on that split.
        share: Its relative weight among the trial's models.
        is_network: Whether it needs PyTorch and nothing else of the package, and so can predict in a worker.
    """

    predictor: Predictor
    blocks: Sequence[str]
    share: float = 1.0
    is_network: bool = False


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A trial that has a learner. It predicts the mean of its splits' models.

    Args:
        name: The trial's name.
        learner: The learner's name.
        splits: The models.
        task: What is predicted.
        metric: Sets the space in which they predict.
        inputs: For a stacker, the keys of the trials that it learnt from, by their names.
        start_trial: The key of the trial that it boosts from, if any.
        start_feature: The place of the feature that it boosts from, if any.
    """

    name: str
    learner: str
    splits: Sequence[SplitModel]
    task: Task
    metric: Metric
    inputs: Mapping[str, str]
    start_trial: str | None = None
    start_feature: int | None = None

    @property
    def sources(self) -> list[str]:
        """The keys of the trials whose predictions it needs. A teacher of pseudo-labels is not among them."""
        return [*self.inputs.values(), *filter(None, [self.start_trial])]

    def predict_split(
        self, split: SplitModel, blocks: Mapping[str, Block], answers: Mapping[str, np.ndarray]
    ) -> np.ndarray:
        """Return one model's predictions, in the metric's working space.

        Args:
            split: One of `splits`.
            blocks: The features' outputs for the rows, by key.
            answers: The predictions of its `sources` for the rows, by key.
        """
        own, start = [blocks[key] for key in split.blocks], None
        if self.start_trial:
            start = input_frame({"start": answers[self.start_trial]}, self.task, self.metric).to_numpy(np.float64)
        elif self.start_feature is not None:
            start = own[self.start_feature].to_numpy(np.float64)
        if self.inputs:
            own.append(input_frame({name: answers[key] for name, key in self.inputs.items()}, self.task, self.metric))
        try:
            predictions = np.asarray(split.predictor(own, start), np.float64)
        except Exception as error:
            raise InputError(f"{self.name} failed on the new rows: {type(error).__name__}: {error}") from error
        if not np.isfinite(predictions).all():
            raise InputError(f"{self.name} predicted NaN or infinity for the new rows.")
        return predictions

    def average(self, by_split: Sequence[np.ndarray]) -> np.ndarray:
        """Return the trial's predictions in the target's units.

        Args:
            by_split: What `predict_split` gave for each of `splits`.
        """
        bounded = self.metric.to_working(self.metric.from_working(np.stack(by_split)))  # As the run stored each split.
        return self.metric.from_working(np.average(bounded, 0, [split.share for split in self.splits]))
