"""TabICL, a transformer that was pretrained on synthetic tables and predicts from the training rows in its context."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from medalist.competition.task import Task
from medalist.feature.text.hub import reaching
from medalist.model.learners.base import Size
from medalist.model.learners.hardware import requested
from medalist.model.learners.parameters import LibraryLearner, make_estimator, signature_names
from medalist.model.learners.scikit import FittedEstimator, fit_estimator
from medalist.model.training.predictors import OnMatrix
from medalist.model.training.problem import Fitted, Problem
from medalist.runtime.errors import InputError
from medalist.runtime.resources import Resources, granted

REPOSITORY = "jingang/TabICL"
CLASSIFIER, REGRESSOR = "tabicl-classifier-v2-20260212.ckpt", "tabicl-regressor-v2-20260212.ckpt"
HUB_SECONDS = 5
GPU_SPEEDUP = 100
"""An assumption, over one core."""


class TabICL(LibraryLearner):
    """The pretrained tabular model of Qu and others (2025), through the `tabicl` package.

    It trains nothing: each prediction is one pass over the labelled rows, so its cost grows with their square. It uses
    a GPU if there is one.

    Args:
        **params: Those of `TabICLClassifier` or `TabICLRegressor`. `model_path` names a checkpoint file; without it,
            the published one is downloaded from the Hugging Face hub.

    Example:
        >>> TabICL(n_estimators=8)
    """

    defaults: ClassVar[Mapping[str, Any]] = {"n_estimators": 4}
    usual: ClassVar = ("model_path", "device")
    losses: ClassVar = ("squared", "binary", "multiclass")

    @classmethod
    def library_names(cls) -> Mapping[str, str]:
        from tabicl import TabICLClassifier, TabICLRegressor

        return signature_names(TabICLClassifier, TabICLRegressor)

    def check(self) -> None:
        super().check()
        if (path := self.params.get("model_path")) and not Path(path).is_file():
            raise InputError(f"TabICL has model_path={path}, but there is no such file.")

    def cost(self, size: Size) -> float:
        rows = 2 * size.rows + size.predicted_rows  # The validation and the test rows each take a pass.
        per_row = 6e-4 + 4e-5 * size.columns + 3e-7 * size.rows
        return size.targets * (0.6 + self.params["n_estimators"] * rows * per_row)

    def gpu_cost(self, size: Size) -> float:
        return size.targets * 0.6 + self.cost(size) / GPU_SPEEDUP

    def memory(self, size: Size) -> float:
        return 3e8 + 6e3 * (size.rows + size.predicted_rows) * (size.columns + 4)

    def resources(self, size: Size, gpus: int) -> Resources:
        return requested("TabICL", self.params, gpus, Resources(1, min(gpus, 1), self.memory(size)))

    def efforts(self, size: Size) -> list[Self]:
        return [self, *(self.replace(n_estimators=count) for count in (2, 1) if count < self.params["n_estimators"])]

    def fit_predict(self, problem: Problem) -> Fitted:
        from tabicl import TabICLClassifier, TabICLRegressor

        problem, params = self.unpack(problem)
        matrices = problem.matrices(self.form)
        kind = TabICLClassifier if problem.task.predicts_probabilities else TabICLRegressor
        usual = {"device": "cuda" if granted().gpus else "cpu", "batch_size": 1, "n_jobs": granted().cores}
        estimator = make_estimator(kind, params, random_state=problem.seed, **usual)
        model = fit_estimator(estimator, matrices.values[0], problem.train, problem)
        fit = Fitted.of(model, matrices)
        return Fitted(fit.valid, fit.test, predictor=OnMatrix(matrices.encoder, _Portable(model)))


@dataclass(frozen=True, eq=False)
class _Portable:
    """Pickles with the network's weights, so that a package needs no checkpoint, and wakes on the CPU."""

    model: FittedEstimator

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.model(values)

    def __getstate__(self) -> dict[str, Any]:
        self.model.estimator.device = "cpu"
        self.model.estimator._save_model_weights = True  # What its `save` sets before it pickles.
        return vars(self)


def cached_checkpoint(task: Task) -> str | None:
    """Return the path of the published weights for a task if they are on this machine.

    Args:
        task: What is to be predicted.
    """
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(REPOSITORY, _file_name(task))
    return path if isinstance(path, str) else None


def checkpoint_bytes(task: Task) -> int:
    """Ask the hub for the size of the published weights for a task, which shows that they can be had.

    Args:
        task: What is to be predicted.
    """
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    with reaching(REPOSITORY):
        return get_hf_file_metadata(hf_hub_url(REPOSITORY, _file_name(task)), timeout=HUB_SECONDS).size or 0


def download_checkpoint(task: Task) -> None:
    """Fetch the published weights for a task into the Hugging Face cache.

    Args:
        task: What is to be predicted.
    """
    from huggingface_hub import hf_hub_download

    with reaching(REPOSITORY):
        hf_hub_download(REPOSITORY, _file_name(task))


def _file_name(task: Task) -> str:
    return CLASSIFIER if task.predicts_probabilities else REGRESSOR
