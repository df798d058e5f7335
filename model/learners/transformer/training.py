"""Fine-tuning an encoder on one split."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
from torch import nn

from medalist.competition.losses import Loss, Pinball
from medalist.feature.text._encoder import Encoder
from medalist.feature.text.checkpoint import Checkpoint
from medalist.model.learners.transformer.costs import BACKWARD
from medalist.model.learners.transformer.fitted import FineTuned, Head
from medalist.model.learners.transformer.inputs import Inputs, layers_of
from medalist.model.learners.transformer.schedule import Schedule
from medalist.model.training.predictors import OnMatrix
from medalist.model.training.problem import Fitted, Problem

if TYPE_CHECKING:
    from medalist.model.learners.transformer.learner import Transformer

_RATE = 2e-4
"""At a width of 384. Wider models need a lower one."""
_HEAD_RATE = 1e-3
_BATCHES_SORTED_TOGETHER = 16


def fine_tune(learner: "Transformer", problem: Problem) -> Fitted:
    """Train on one split. No validation label is used.

    Args:
        learner: The model's name and the settings.
        problem: The split.
    """
    matrices, rows = problem.matrices("raw"), problem.train
    train, valid, test = matrices.values
    columns = learner.text_columns(train)
    torch.manual_seed(problem.seed)
    encoder = Encoder(Checkpoint.of(learner.model))
    depth = len(layers_of(encoder))
    frozen = max(depth - (learner.layers or depth), 0)
    # Together, the training and validation rows are the same on every split, and so is the frozen layers' output.
    labelled = Inputs(encoder, pd.concat([train[columns], valid[columns]]), learner.max_tokens, frozen)
    tested = Inputs(encoder, test[columns], learner.max_tokens, frozen)

    # Work is counted in passes of a token through a layer.
    step_work = learner.batch_size * labelled.lengths.mean() * (depth - labelled.skipped + BACKWARD * (depth - frozen))
    last_work = labelled.lengths[len(train) :].sum() * (depth - labelled.skipped)
    last_work += tested.lengths.sum() * (depth - tested.skipped)
    steps = math.ceil(learner.epochs * math.ceil(len(train) / learner.batch_size))
    schedule = Schedule(steps, problem.deadline, 1.1 * last_work / step_work, problem.round_limits)

    rate = learner.learning_rate or min(_RATE * (384 / encoder.width) ** 2, _HEAD_RATE)
    trainer = Trainer(labelled, problem.loss, problem.task.ideal(rows.labels), rows.weights, rate)
    batches = _batches(labelled.lengths[: len(rows)], learner.batch_size, np.random.default_rng(problem.seed))
    for share, batch in zip(schedule, batches, strict=False):
        trainer.step(batch, share)

    # The weights are rounded before predicting, so that the kept model gives the same predictions.
    weights = {name: values.detach().half().cpu().numpy() for name, values in labelled.trained.named_parameters()}
    labelled.set_weights(weights)
    head = trainer.head()
    kept = FineTuned(encoder.checkpoint, frozen, weights, head, columns, learner.max_tokens)
    return Fitted(
        head(labelled.embed(len(train) + np.arange(len(valid)))),
        head(tested.embed(np.arange(len(test)))),
        last_rounds=schedule.choices,
        was_cut=schedule.was_cut,
        predictor=OnMatrix(matrices.encoder, kept),
    )


class Trainer:
    """Trains an encoder's top layers and a new linear layer with AdamW. Dropout stays off, for speed.

    Args:
        inputs: The texts, of which the training rows come first.
        loss: What to minimise.
        targets: The ideal predictions for the training rows.
        weights: Their weights, or None for even ones.
        rate: The encoder's peak learning rate.
    """

    def __init__(
        self, inputs: Inputs, loss: Loss, targets: np.ndarray, weights: np.ndarray | None, rate: float
    ) -> None:
        self._inputs, self._loss, self._targets, self._rates = inputs, loss, targets, (rate, _HEAD_RATE)
        self._weights = np.ones(len(targets)) if weights is None else weights
        encoder, typical = inputs.encoder, np.average(targets, axis=0, weights=self._weights, keepdims=True)
        self._head = nn.Linear(encoder.width, targets.shape[1], device=encoder.device)
        with torch.no_grad():
            self._head.weight.zero_()
            self._head.bias.copy_(torch.from_numpy(loss.to_raw(typical)[0]))
        groups = [list(part.requires_grad_(True).parameters()) for part in (inputs.trained, self._head)]
        self._parameters = groups[0] + groups[1]
        self._optimiser = torch.optim.AdamW([{"params": group} for group in groups], fused=True)
        self._scaler = torch.amp.GradScaler(encoder.device.type, enabled=encoder.precision == torch.float16)

    def step(self, batch: np.ndarray, share: float) -> None:
        """Learn from one batch.

        Args:
            batch: Places among the training rows.
            share: Of the peak learning rate.
        """
        for group, rate in zip(self._optimiser.param_groups, self._rates, strict=True):
            group["lr"] = share * rate
        raw = self._head(self._inputs.vectors(batch))
        slopes = _slopes(self._loss, raw.detach().cpu().numpy(), self._targets[batch]) * self._weights[batch, None]
        self._optimiser.zero_grad()
        self._scaler.scale((raw * torch.from_numpy(slopes).to(raw)).sum(dim=1).mean()).backward()
        self._scaler.unscale_(self._optimiser)
        nn.utils.clip_grad_norm_(self._parameters, 1.0)
        self._scaler.step(self._optimiser)
        self._scaler.update()

    def head(self) -> Head:
        """Return the linear layer as it is now."""
        return Head(self._head.weight.detach().cpu().numpy(), self._head.bias.detach().cpu().numpy(), self._loss)


def _slopes(loss: Loss, raw: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The loss's derivative by the raw scores. For squared error, Poisson and the log losses, that is the error."""
    errors = loss.from_raw(raw) - targets
    if isinstance(loss, Pinball):
        return (errors > 0) - np.array(loss.levels)
    return np.sign(errors) if loss.name == "absolute" else errors


def _batches(lengths: np.ndarray, size: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Endless epochs of shuffled batches. The rows of a batch are of like length, so little of it is padding."""
    while True:
        order = random.permutation(len(lengths))
        order = order[np.lexsort((lengths[order], np.arange(len(order)) // (size * _BATCHES_SORTED_TOGETHER)))]
        for start in random.permutation(np.arange(0, len(order), size)):
            yield order[start : start + size]
