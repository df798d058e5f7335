"""Timing an encoder where it will run: it is several times faster on some CPUs, and far more on a GPU."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from medalist.feature.text.checkpoint import Checkpoint
from medalist.feature.text.hub import download
from medalist.model.learners.transformer.costs import Speed

_TOKENS = {"cpu": 800, "cuda": 4000}
_REPEATS = 4
_OVERHEAD = 1.15
"""Padding, tokenising, and the first batch of each shape."""


def measure_speed(_: Mapping[str, Any], model: str | Path, files: list[str], texts: pd.DataFrame, tokens: int) -> Speed:
    """Fetch a model and time one batch. It is a task for a worker.

    Args:
        model: A folder, or a name on the Hugging Face hub.
        files: Those to download first, if any.
        texts: A sample of one column of text, or of two.
        tokens: Longer texts are cut here.
    """
    if files:
        download(model, files)
    from medalist.feature.text._encoder import Encoder, lengths_of
    from medalist.model.learners.transformer.inputs import layers_of

    encoder = Encoder(Checkpoint.of(model))
    examples, places = encoder.tokenise(texts, tokens)
    lengths, depth = lengths_of(examples), len(layers_of(encoder))
    mean = float(lengths[places].mean())
    typical = examples[np.abs(lengths - mean).argmin()]
    batch, seconds = [typical] * (1 + _TOKENS[encoder.device.type] // typical.shape[1]), []
    # CPU time leaves out the moments when another process had the core.
    clock = time.thread_time if encoder.device.type == "cpu" else time.perf_counter
    for _repeat in range(_REPEATS):
        started = clock()
        encoder.pooled(batch).cpu()
        seconds.append(clock() - started)
    fastest = max(min(seconds), 1e-3)  # A coarse clock can show none at all.
    return Speed(depth, encoder.width, mean, _OVERHEAD * fastest / (len(batch) * typical.shape[1] * depth))
