"""Run the nine splits of CrowdFlower's winner as nine competitions, and score each on its withheld rows.

python benchmarks/crowdflower.py ../shared --time-limit 120 [--config FILE] [--splits 1 2 3]
"""

import argparse
import json
import shutil
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from measure import run_medalist
from sklearn.metrics import cohen_kappa_score

ID, TARGET = "id", "median_relevance"
SPLITS = list(product((1, 2, 3), repeat=2))
"""The winner's run, and the one fold of it that trains."""


def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False, index_col=ID)


def labelled_rows(source: Path) -> pd.DataFrame:
    """All 10,158, with the columns that every one of them has."""
    test = read(source / "input" / "test.csv").join(read(source / "answers.csv"))
    rows = pd.concat([read(source / "input" / "train.csv"), test], join="inner")
    return rows.sort_index(key=lambda ids: ids.astype(int))


def write_competition(rows: pd.DataFrame, trains: pd.Series, folder: Path) -> pd.Series:
    """Write the three input files, and return the withheld labels."""
    folder.mkdir(parents=True)
    withheld = rows[~trains]
    rows[trains].to_csv(folder / "train.csv")
    withheld.drop(columns=TARGET).to_csv(folder / "test.csv")
    pd.DataFrame({TARGET: 1}, withheld.index).to_csv(folder / "sample_submission.csv")
    return withheld[TARGET]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, help="the folder that holds competitions/crowdflower")
    parser.add_argument("--time-limit", type=float, default=120, help="seconds for each split")
    parser.add_argument("--config", type=Path, help="a config.py for every split")
    parser.add_argument("--splits", type=int, nargs="+", choices=range(1, 10), default=range(1, 10))
    parser.add_argument("--work", type=Path, help="where to keep inputs and outputs; by default nothing is kept")
    arguments = parser.parse_args()

    source = arguments.shared / "competitions" / "crowdflower"
    if not (source / "winner_folds.csv").is_file():
        parser.error(f"there is no {source / 'winner_folds.csv'}")
    rows = labelled_rows(source)
    folds = read(source / "winner_folds.csv").loc[rows.index].astype(int)
    options = ["--metric", "qwk", "--time-limit", arguments.time_limit]
    options += ["--config", arguments.config.resolve()] if arguments.config else []

    scores = []
    with tempfile.TemporaryDirectory() as scratch:
        for number in arguments.splits:
            run, fold = SPLITS[number - 1]
            folder = (arguments.work or Path(scratch)).resolve() / f"run{run}-fold{fold}"
            shutil.rmtree(folder, ignore_errors=True)
            answers = write_competition(rows, folds[f"run{run}"] == fold, folder / "input")
            output = folder / "output"
            usage = run_medalist(["run", "--input", folder / "input", "--output", output, *options], output)
            submitted = read(output / "submission.csv").loc[answers.index, TARGET]
            scores.append(cohen_kappa_score(answers.astype(int), submitted.astype(int), weights="quadratic"))
            cv = json.loads((output / "summary.json").read_text(encoding="utf-8"))["cv"]
            print(f"run {run}, fold {fold}: QWK {scores[-1]:.4f}  (cv {cv:.4f}, {usage.seconds:.0f} s)", flush=True)
    print(f"mean QWK over {len(scores)} splits: {np.mean(scores):.4f}")


if __name__ == "__main__":
    main()
