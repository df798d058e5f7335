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
    kept = pd.DataFrame(
        [json.loads((work / name / "submissions/s001.json").read_text()) for name in table["competition"]]
    )
    direction = np.where(np.isclose(table["test"], table["error"]), -1, 1)
    table["optimism / error"] = (direction * (table["cv"] - table["test"]) / table["cv_error"]).round(2)
    # The test score has sampling noise of its own, in inverse proportion to the root of its rows.
    noise = np.sqrt(1 + kept["cv_rows"] / kept["test_rows"])
    table["with the test's noise"] = (table["optimism / error"] / noise).round(2)
    random = table[tasks["test_rows"] == "random"]
    columns = ["competition", "cv", "cv_error", "test", "optimism / error", "with the test's noise"]
    mean = pd.DataFrame([{"competition": "mean", **random[columns[-2:]].mean().round(2)}])
    print(markdown(pd.concat([random[columns], mean])))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
