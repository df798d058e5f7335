"""Gathering what a worker needs to fit one model on one split."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from medalist.feature.base import Feature
from medalist.feature.blocks import write_block
from medalist.model.fitting import Job
from medalist.model.layers import pseudo_labels, raw_scores
from medalist.model.model import Model
from medalist.runtime.errors import InputError
from medalist.runtime.executor import Stored
from medalist.runtime.keys import content_key
from medalist.runtime.scratch import stash

if TYPE_CHECKING:
    from medalist.model.lab import Lab


def prepare_job(lab: "Lab", model: Model, split: int) -> tuple[dict[str, Stored], Job]:
    """For a resolved model. It waits for the features."""
    features = lab.feature_set(model).features or ()
    blocks = lab.blocks(features, split)
    inputs = {"ground": lab.ground, **{block.key: block for block in blocks}}
    if model.inputs:
        inputs["stacked"] = _layer(lab, model.inputs, split)
    if isinstance(model.boost_from, Feature):
        inputs["start"] = lab.blocks([model.boost_from], split)[0]
    elif model.boost_from:
        inputs["start"] = _layer(lab, [model.boost_from], split)
    if model.weights is not None:
        inputs["weights"] = _weights(lab, model.weights)
    teacher = lab.trials.named(str(model.pseudo_labels)) if model.pseudo_labels else None
    return inputs, Job(
        model.replace(features=(), weights=None),
        lab.competition.metric,
        split,
        [(feature.name, block.key) for feature, block in zip(features, blocks, strict=True)],
        inputs["stacked"].key if model.inputs else "",
        pseudo_labels(teacher, lab.competition, split) if teacher else None,
    )


def _layer(lab: "Lab", keys: Sequence[Any], split: int) -> Stored:
    scores = raw_scores([lab.trials.named(key) for key in keys], lab.competition, lab.folds, split)
    return write_block(lab.features.scratch, content_key(scores), scores)


def _weights(lab: "Lab", source: Any) -> Stored:
    c = lab.competition
    given = source(c.rows.iloc[: c.n_train]) if callable(source) else c.column(source, "weigh")[: c.n_train]
    weights = np.asarray(pd.to_numeric(np.asarray(given).ravel(), errors="coerce"), dtype=float)
    if weights.shape != (c.n_train,) or not (weights >= 0).all() or not 0 < weights.sum() < math.inf:
        raise InputError("weights must give every training row a finite number, zero or more.")
    return stash(lab.features.scratch, content_key(weights), weights)
