"""What each default feature class adds: the rise in one quick model's validation error when it is left out.

python benchmarks/families.py ../shared [NAME ...]
"""

import argparse
import json
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pandas as pd
from measure import markdown

from medalist import FeatureSet, LightGBM, Linear, Model, Settings
from medalist.runtime.clock import Clock
from medalist.workspace import open_workspace

SCORED_ROWS = 8000
"""Splits are taken, the last first, until they validate this many rows."""


def rises(folder: Path, output: str) -> dict[str, float]:
    metric = json.loads((folder / "task.json").read_text(encoding="utf-8"))["metric"]
    settings = Settings(input=folder / "input", output=output, metric=metric, verbose=False)
    with open_workspace(settings, Clock(), fits=True) as workspace:
        whole, competition = workspace.lab, workspace.competition
        count = -(-SCORED_ROWS * whole.folds.n_splits // len(whole.folds.scored_rows))
        folds = replace(whole.folds, roles=whole.folds.roles[-count:])
        lab = workspace.new_lab(competition, folds, Path(output, "experiments"), whole.feature_sets)
        features = list(lab.feature_sets["default"].features or ())
        trees = LightGBM(learning_rate=0.12, rounds=150, num_leaves=20, max_bin=63)

        def error(model: Model) -> float:
            score = lab.run([model.replace(test_mode="average")])[0].score or float("nan")
            return 1 - score if competition.metric.greater_is_better else score

        found = {}
        for name in sorted({feature.name for feature in features} - {"Numbers", "LabelEncoding"}):
            own, others = ([f for f in features if (f.name == name) == side] for side in (True, False))
            learner = trees if "trees" in own[0].forms and lab.size(Model(trees, own)).columns else Linear(alpha=1.0)
            without, every = (FeatureSet(some).for_form(learner.form).features for some in (others, features))
            found[name] = error(Model(learner, without)) / error(Model(learner, every)) - 1
        return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("names", nargs="*", help="by default all")
    arguments = parser.parse_args()
    effects = defaultdict(dict)
    for name in arguments.names or sorted(path.name for path in (arguments.shared / "competitions").iterdir()):
        with tempfile.TemporaryDirectory() as output:
            for feature, rise in rises(arguments.shared / "competitions" / name, output).items():
                effects[feature][name] = rise
    rows = [
        (feature, ", ".join(f"{name} {rise:+.1%}" for name, rise in sorted(found.items(), key=lambda item: -item[1])))
        for feature, found in sorted(effects.items())
    ]
    print(markdown(pd.DataFrame(rows, columns=["feature", "error without it"])))


if __name__ == "__main__":
    main()
