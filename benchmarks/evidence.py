"""Cross-validate models on a table in this one process, timing them by CPU seconds, and keep the results."""

import json
import pickle
import shutil
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from medalist import Project
from medalist.feature.tabular.raw import LabelEncoding, Numbers
from medalist.model.learners.base import Size
from medalist.model.model import Model
from medalist.model.training.fitting import Job, fit_split
from medalist.runtime.keys import content_key

ENOUGH_ROWS = 2500
"""Further splits are left out once this many rows are validated."""


@dataclass(frozen=True)
class Outcome:
    valid: np.ndarray
    seconds: float
    """For one split."""
    rounds: list[int]


@dataclass
class Table:
    """A competition's training rows with their default features. Its test answers are never read."""

    folder: Path
    work: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @cached_property
    def data(self) -> dict:
        path = self.work / self.name / "data.pickle"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(pickle.dumps(self._prepare()))
        return pickle.loads(path.read_bytes())

    @property
    def labels(self) -> np.ndarray:
        shared = self.data["shared"]
        return np.vstack([shared.train.labels[shared.folds.valid(split)] for split in self.data["blocks"]])

    @property
    def allowance(self) -> float:
        """Seconds for one fit: about what a model gets in a run of a minute on two cores."""
        return min(3.0, 0.5 + len(self.data["shared"].folds.train(0)) / 3000)

    @property
    def plain(self) -> list[str]:
        return [name for name, _, _, tags in self.data["blocks"][0] if "plain" in tags]

    def size(self, model: Model) -> Size:
        shared, blocks = self.data["shared"], [block for _, _, block in self._parts(model, 0)]
        columns = sum(block.shape[1] for block in blocks if not hasattr(block, "nnz"))
        entries = sum(block.nnz / block.shape[0] for block in blocks if hasattr(block, "nnz"))
        predicted = len(shared.folds.valid(0)) + len(shared.test)
        kinds = [kind for block in blocks for kind in getattr(block, "dtypes", ())]
        levels = tuple(len(kind.categories) for kind in kinds if hasattr(kind, "categories"))
        return Size(len(shared.folds.train(0)), predicted, columns, entries, shared.task.width, levels)

    def outcome(self, model: Model, again: bool = False) -> Outcome:
        path = self.work / self.name / f"{content_key(repr(model), model.learner.params)}.pickle"
        if again or not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(pickle.dumps(self._fit(model)))
        return pickle.loads(path.read_bytes())

    def _fit(self, model: Model) -> Outcome:
        shared, metric, fits = self.data["shared"], self.data["metric"], []
        started = time.process_time()
        for split in self.data["blocks"]:
            parts = self._parts(model, split)
            inputs = {"shared": shared, **{key: block for _, key, block in parts}}
            resolved = model.replace(features=(), seed=0, test_mode="average")
            with threadpool_limits(1):
                fits.append(
                    fit_split(
                        inputs, Job(resolved, metric, split, [part[:2] for part in parts], seconds=1.4 * self.allowance)
                    ).fit
                )
        valid = metric.to_working(np.vstack([fit.valid for fit in fits]))
        return Outcome(valid, (time.process_time() - started) / len(fits), fits[0].rounds)

    def _parts(self, model: Model, split: int) -> list[tuple]:
        suiting = (part[:3] for part in self.data["blocks"][split] if model.learner.form in part[3])
        return [part for part in suiting if model.columns is None or part[0] in model.columns]

    def _prepare(self) -> dict:
        metric = json.loads((self.folder / "task.json").read_text(encoding="utf-8"))["metric"]
        output = self.work / self.name / "output"
        project = Project(input=self.folder / "input", output=output, metric=metric, workers=1, verbose=False)
        with project._open(timed=False) as workspace:
            runner, blocks, loaded = workspace.runner, {}, {}
            features, folds = runner.feature_sets["default"].features, runner.folds
            for split in range(folds.n_splits):
                if (folds.scored_splits < split).sum() < ENOUGH_ROWS:
                    blocks[split] = [
                        (f.name, b.key, loaded.setdefault(b.key, b.load(b.path)), {*f.forms, *_tags(f)})
                        for f, b in zip(features, runner.blocks(features, split), strict=True)
                    ]
            shared = runner.shared.load(runner.shared.path)
            data = pickle.loads(pickle.dumps({"shared": shared, "metric": runner.competition.metric, "blocks": blocks}))
        shutil.rmtree(output)
        return data


def _tags(feature: object) -> list[str]:
    return ["plain"] if isinstance(feature, Numbers | LabelEncoding) else []
