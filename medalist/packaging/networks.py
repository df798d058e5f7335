"""A package's networks predict in worker processes, so that PyTorch loads while the features and trees are computed."""

import os
import pickle
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from medalist.runtime.local import LocalExecutor
from medalist.runtime.resources import granted

if TYPE_CHECKING:
    from medalist.feature.data import Block


@cache
def workers() -> LocalExecutor:
    """Return the workers. The first call sets them importing, and does not wait."""
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)  # They must find the package's own copy of medalist.
    return LocalExecutor(preload=["medalist.model.learners.networks.fitting"], gpus=())


@dataclass(frozen=True, eq=False)
class InWorker:
    """A predictor that is loaded and called in a worker.

    Args:
        pickled: The predictor.
    """

    pickled: bytes

    def __call__(self, blocks: Sequence["Block"], start: np.ndarray | None = None) -> np.ndarray:
        return workers().submit(_predict, {}, self.pickled, blocks, start, resources=granted()).result()


def _predict(_: Mapping[str, Any], pickled: bytes, blocks: Sequence["Block"], start: np.ndarray | None) -> np.ndarray:
    return pickle.loads(pickled)(blocks, start)
