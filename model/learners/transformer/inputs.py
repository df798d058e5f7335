"""Texts on their way through an encoder whose lower layers are frozen, and so need computing only once."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from medalist.feature.text._encoder import Encoder, Example, lengths_of
from medalist.model.learners.transformer.costs import MOST_CACHED_BYTES
from medalist.runtime.keys import content_key
from medalist.runtime.memo import remember

_PROBE = pd.DataFrame({"text": ["a", "the first of two"]})


def layers_of(encoder: Encoder) -> nn.ModuleList:
    """Return the encoder's layers from the lowest up. One that repeats a single layer, as ALBERT does, has one."""
    lists = [module for module in encoder.network.modules() if isinstance(module, nn.ModuleList)]
    return max(lists, key=lambda layers: sum(weights.numel() for weights in layers.parameters()))


class Inputs:
    """Tokenised texts, with the output of the frozen layers where that can be kept.

    The output is remembered in the worker for the other splits, and for the other splits' fitted models.

    Args:
        encoder: The model.
        texts: One column of text, or two.
        max_tokens: Longer texts are cut here.
        frozen: The number of lower layers that are not trained.

    Attributes:
        trained: The layers above the frozen ones.
        lengths: The tokens in each row.
        skipped: The number of layers that `vectors` does not run.
    """

    def __init__(self, encoder: Encoder, texts: pd.DataFrame, max_tokens: int, frozen: int) -> None:
        self.encoder, self._layers = encoder, layers_of(encoder)
        self.trained = self._layers[frozen:]
        self._examples, self._places = encoder.tokenise(texts, max_tokens)
        lengths = lengths_of(self._examples)
        self.lengths, self.skipped = lengths[self._places], 0
        self._states: list[np.ndarray] = []
        size = 2 * int(lengths.sum()) * encoder.width
        if frozen and size <= MOST_CACHED_BYTES and _can_resume(encoder, frozen):
            key = "states", content_key(encoder.checkpoint.digest, frozen, self._examples)
            self._states, self.skipped = remember(key, lambda: self._lower_states(frozen), lambda _: size), frozen

    def vectors(self, rows: np.ndarray) -> Tensor:
        """Return the pooled vectors of one batch, with gradients for the trained layers.

        Args:
            rows: Places among the texts.
        """
        return self._pooled(self._places[rows])

    def embed(self, rows: np.ndarray) -> np.ndarray:
        """Return the pooled vectors of any number of rows.

        Args:
            rows: Places among the texts.
        """
        distinct, back = np.unique(self._places[rows], return_inverse=True)
        examples = [self._examples[place] for place in distinct]
        vectors = self.encoder.in_batches(examples, lambda batch: self._pooled(distinct[batch]))
        return np.reshape(vectors, (len(distinct), self.encoder.width))[back]

    def set_weights(self, weights: dict[str, np.ndarray]) -> None:
        """Replace the weights of the trained layers.

        Args:
            weights: By name.
        """
        for name, values in self.trained.named_parameters():
            values.data.copy_(torch.tensor(weights[name]))

    def _pooled(self, places: np.ndarray) -> Tensor:
        examples = [self._examples[place] for place in places]
        if not self.skipped:
            return self.encoder.pooled(examples)
        states = nn.utils.rnn.pad_sequence([torch.from_numpy(self._states[p]) for p in places], batch_first=True)
        with _resuming(self._layers, self.skipped, states.to(self.encoder.device, torch.float32)):
            return self.encoder.pooled(examples)

    def _lower_states(self, frozen: int) -> list[np.ndarray]:
        def run(batch: np.ndarray) -> Tensor:
            return _input_of(self.encoder, self._layers[frozen], [self._examples[i] for i in batch]).half()

        padded = self.encoder.in_batches(self._examples, run)
        return [states[:length].copy() for states, length in zip(padded, lengths_of(self._examples), strict=True)]


class _Reached(Exception):
    """Ends a forward pass early, with the hidden states as its argument."""


def _input_of(encoder: Encoder, layer: nn.Module, examples: list[Example]) -> Tensor:
    """Run the network up to a layer."""

    def stop(_: nn.Module, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
        raise _Reached(arguments[0] if arguments else named["hidden_states"])

    with layer.register_forward_pre_hook(stop, with_kwargs=True):
        try:
            encoder.pooled(examples)
        except _Reached as reached:
            return reached.args[0]
    raise ValueError("the network never ran the layer")


@contextmanager
def _resuming(layers: nn.ModuleList, start: int, states: Tensor) -> Iterator[None]:
    """Make the network leave out its lower layers, and give the next one `states` in place of its input."""

    def substitute(_: nn.Module, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        return ((states, *arguments[1:]), named) if arguments else ((), named | {"hidden_states": states})

    lower = list(layers[:start])
    del layers[:start]
    try:
        with layers[0].register_forward_pre_hook(substitute, with_kwargs=True):
            yield
    finally:
        for place, layer in enumerate(lower):
            layers.insert(place, layer)


def _can_resume(encoder: Encoder, start: int) -> bool:
    """Whether a pass in two halves gives the vectors of a whole one. It does not where layers depend on their place."""
    examples, layers = encoder.tokenise(_PROBE, 16)[0], layers_of(encoder)
    exact = copy.copy(encoder)
    exact.precision = torch.float32
    with torch.no_grad():
        whole = exact.pooled(examples)
        try:
            with _resuming(layers, start, _input_of(exact, layers[start], examples).half().float()):
                return bool((exact.pooled(examples) - whole).norm() <= 0.002 * whole.norm())
        except (LookupError, TypeError, ValueError, RuntimeError):
            return False
