"""How far `cv` lies from the true test score, in standard errors, for a work folder of competitions.py.

python benchmarks/optimism.py ../shared WORK
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from measure import markdown


def main(shared: Path, work: Path) -> None:
    table = pd.read_csv(work / "results.csv")
    folders = [shared / "competitions" / name for name in table["competition"]]
    tasks = pd.DataFrame([json.loads((folder / "task.json").read_text(encoding="utf-8")) for folder in folders])
    test_rows = np.array([len(pd.read_csv(folder / "answers.csv")) for folder in folders])
    direction = np.where(np.isclose(table["test"], table["error"]), -1, 1)
    table["optimism / error"] = (direction * (table["cv"] - table["test"]) / table["cv_error"]).round(2)
    # The test score has sampling noise of its own, in inverse proportion to the root of its rows.
    table["with the test's noise"] = (table["optimism / error"] / np.sqrt(1 + tasks["train_rows"] / test_rows)).round(2)
    boards = [pd.read_csv(work / name / "leaderboard.csv") for name in table["competition"]]
    best = np.array([board.loc[board["status"] == "finished", "score"].iloc[0] for board in boards])
    table["leaderboard's top over cv"] = (direction * (best - table["cv"]) / table["cv_error"]).round(2)
    random = table[tasks["test_rows"] == "random"]
    columns = [
        "competition",
        "cv",
        "cv_error",
        "test",
        "optimism / error",
        "with the test's noise",
        "leaderboard's top over cv",
    ]
    mean = pd.DataFrame([{"competition": "mean", **random[columns[-3:]].mean().round(2)}])
    print(markdown(pd.concat([random[columns], mean])))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
