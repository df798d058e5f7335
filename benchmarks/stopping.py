"""How much ordinary early stopping, on the very rows that are scored, would flatter a trial.

python benchmarks/stopping.py ../shared/competitions/NAME METRIC
"""

import sys
import tempfile
from dataclasses import fields
from pathlib import Path

import numpy as np

from medalist import LightGBM, NeuralNet, Settings
from medalist.ensemble.estimate import estimate
from medalist.runtime.clock import Clock
from medalist.splitter.folds import Folds
from medalist.workspace import open_workspace


class OrdinaryStopping(Folds):
    def stopping_parts(self, split: int) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(len(self.valid(split)), int), np.ones((1, 1), bool)


def main(folder: Path, metric: str) -> None:
    scores = []
    for kind in (Folds, OrdinaryStopping):
        with tempfile.TemporaryDirectory() as output:
            settings = Settings(input=folder / "input", output=output, metric=metric, verbose=False)
            with open_workspace(settings, Clock(), fits=True) as workspace:
                folds = workspace.folds
                workspace.folds = kind(*(getattr(folds, field.name) for field in fields(folds)))
                trials = workspace.runner.run([LightGBM(), NeuralNet()])
                scores.append({t.learner: estimate(t, workspace.competition, folds) for t in trials})
                loss = workspace.competition.metric.loss
    for learner, honest in scores[0].items():
        flattery = (loss(honest.cv) - loss(scores[1][learner].cv)) / honest.error
        print(f"{folder.name} {learner}: {flattery:+.2f} standard errors")


if __name__ == "__main__":
    import stopping  # Workers find a class by its module's name, and their __main__ is another.

    stopping.main(Path(sys.argv[1]), sys.argv[2])
