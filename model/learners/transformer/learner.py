"""The learner that fine-tunes a pretrained text encoder. PyTorch is imported only by the worker that fits it."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from medalist.feature.text.checkpoint import folder_content
from medalist.feature.text.hub import SMALL_ENGLISH, find_model, local_model
from medalist.model.learners.base import Learner, Size
from medalist.model.learners.transformer.costs import MOST_CACHED_BYTES, STARTUP_SECONDS, Speed
from medalist.model.training.problem import Fitted, Problem
from medalist.runtime.errors import InputError, unknown
from medalist.runtime.resources import Resources


class Transformer(Learner):
    """Fine-tunes a Hugging Face encoder, with a linear layer on top, on a text or a pair of texts.

    It uses a GPU if there is one. Under a time limit it takes fewer steps, and still ends at a low learning rate.

    Args:
        text: The column to read. It may be left out where the model's features give just one or two columns of text.
        pair: A second column, read together with the first as a cross-encoder does.
        model: A name on the Hugging Face hub, or a folder.
        layers: How many of the top layers to train, or None for all. The others are computed once for all splits.
        epochs: Passes over the training rows.
        learning_rate: The peak rate. By default it follows the model's width.
        batch_size: Rows in each step.
        max_tokens: Longer texts are cut here.

    Example:
        Model(Transformer("query", "title", model="cross-encoder/ms-marco-MiniLM-L6-v2"), splits=1)
    """

    form = "raw"
    losses = (*Learner.losses, "quantile", "poisson")
    takes_several_targets = True
    needs_standard_target = True

    text: str | None = None
    pair: str | None = None
    model: str | Path = SMALL_ENGLISH
    layers: int | None = 3
    epochs: float = 2
    learning_rate: float | None = None
    batch_size: int = 32
    max_tokens: int = 128

    def check(self) -> None:
        for name in ("layers", "epochs", "learning_rate", "batch_size", "max_tokens"):
            value, kinds = getattr(self, name), (int | float if name in ("epochs", "learning_rate") else int)
            is_left_out = value is None and name in ("layers", "learning_rate")
            if not is_left_out and not (isinstance(value, kinds) and value > 0):
                raise InputError(f"{name} is {value!r}. Give a {'whole ' * (kinds is int)}number above zero.")
        if self.pair is not None and self.text is None:
            raise InputError(f"pair is {self.pair!r}, but text is not given. Name both columns.")
        if local_model(self.model) is None:
            _fetch(self.model)

    def fit_predict(self, problem: Problem) -> Fitted:
        from medalist.model.learners.transformer.training import fine_tune

        return fine_tune(self, problem)

    def text_columns(self, rows: pd.DataFrame) -> list[str]:
        """Return the names of the one or two columns to read.

        Args:
            rows: The output of the model's features.
        """
        if named := [name for name in (self.text, self.pair) if name is not None]:
            if missing := [name for name in named if name not in rows]:
                raise unknown("column", missing[0], list(rows))
            return named
        # A feature's strings, such as those of CleanText, arrive as categories.
        texts = list(rows.select_dtypes(["string", "object"]).columns) or list(rows.select_dtypes("category").columns)
        if len(texts) not in (1, 2):
            choices = ", ".join(texts or map(str, rows))
            raise InputError(f"There are {len(texts)} columns of text. Name one in Transformer(text=...): {choices}.")
        return texts

    def cost(self, size: Size) -> float:
        once, each = self._speed().fine_tuning(size.rows, size.predicted_rows, self.layers, self.epochs)
        return STARTUP_SECONDS + once + each

    def memory(self, size: Size) -> float:
        speed = self._speed()
        # Gradients and Adam's moments, then one batch's activations.
        per_layer = 200 * speed.width**2 + 80 * speed.width * self.batch_size * self.max_tokens
        cached = min(2 * speed.width * speed.tokens * (size.rows + size.predicted_rows), MOST_CACHED_BYTES)
        return 1e9 + cached + per_layer * min(self.layers or speed.depth, speed.depth)

    def resources(self, size: Size, gpus: int) -> Resources:
        return Resources(gpus=min(gpus, 1), memory=self.memory(size))

    def __content__(self) -> Any:
        return (*super().__content__(), *folder_content(self.model))

    def _speed(self) -> Speed:
        return Speed.guess(self.model, self.max_tokens / 3)


@cache
def _fetch(model: str | Path) -> None:
    """Download once, before the splits start. If that fails, the trial fails with the reason and the run goes on."""
    with suppress(InputError):
        find_model(model)
