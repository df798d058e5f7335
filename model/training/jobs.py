"""Gathering what a worker needs to fit one model on one split."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from medalist.feature.base import Feature
from medalist.feature.engine.blocks import write_block
from medalist.model.model import Model
from medalist.model.training.fitting import Job
from medalist.model.training.layers import pseudo_labels, raw_scores
from medalist.runtime.errors import InputError
from medalist.runtime.executor import Stored
from medalist.runtime.keys import content_key
from medalist.runtime.scratch import stash

if TYPE_CHECKING:
    from medalist.model.training.runner import TrialRunner


def prepare_job(runner: "TrialRunner", model: Model, split: int) -> tuple[dict[str, Stored], Job]:
    """Return the inputs and the job for one fit, once the features are computed.

    Args:
        runner: Has the data and the stores.
        model: Resolved.
        split: The split's number, or `FULL`.
    """
    features = runner.feature_set(model).features or ()
    blocks = runner.blocks(features, split)
    inputs = {"shared": runner.shared, **{block.key: block for block in blocks}}
    if model.inputs:
        inputs["stacked"] = _layer(runner, model.inputs, split)
    if isinstance(model.boost_from, Feature):
        inputs["start"] = runner.blocks([model.boost_from], split)[0]
    elif model.boost_from:
        inputs["start"] = _layer(runner, [model.boost_from], split)
    if model.weights is not None:
        inputs["weights"] = _weights(runner, model.weights)
    teacher = runner.trials.named(str(model.pseudo_labels)) if model.pseudo_labels else None
    return inputs, Job(
        model.replace(features=(), weights=None),
        runner.competition.metric,
        split,
        [(feature.name, block.key) for feature, block in zip(features, blocks, strict=True)],
        inputs["stacked"].key if model.inputs else "",
        pseudo_labels(teacher, runner.competition, split) if teacher else None,
    )


def _layer(runner: "TrialRunner", keys: Sequence[Any], split: int) -> Stored:
    scores = raw_scores([runner.trials.named(key) for key in keys], runner.competition, runner.folds, split)
    return write_block(runner.features.scratch, content_key(scores), scores)


def _weights(runner: "TrialRunner", source: Any) -> Stored:
    c = runner.competition
    given = source(c.rows.iloc[: c.n_train]) if callable(source) else c.column(source, "weigh")[: c.n_train]
    weights = np.asarray(pd.to_numeric(np.asarray(given).ravel(), errors="coerce"), dtype=float)
    if weights.shape != (c.n_train,) or not (weights >= 0).all() or not 0 < weights.sum() < math.inf:
        raise InputError("weights must give every training row a finite number, zero or more.")
    return stash(runner.features.scratch, content_key(weights), weights)
