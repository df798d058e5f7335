"""Package finished runs, and check that predict.py reproduces each submission alone, offline and quickly.

python benchmarks/competitions.py ../shared --work runs
python benchmarks/packaged.py ../shared --work runs [NAME ...]

A competition that has no output folder in --work is run first, with any further options such as --trials 2.
predict.py runs in a new process with no network, on a copy of the input folder that lacks the training file.
With --python, it runs in another environment, such as a new one that has only the packages' requirements.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from competitions import run_competition
from measure import markdown, run_medalist

WITHOUT_NETWORK = ["unshare", "--map-root-user", "--net"]


def check_package(inputs: Path, output: Path, python: Path) -> dict:
    """Package an output folder, run the package, and compare what it writes with the submission."""
    with tempfile.TemporaryDirectory() as temporary:
        package, hidden, path = (Path(temporary, name) for name in ("package", "input", "submission.csv"))
        log = output.with_name(f"{output.name}-package")
        packaging = run_medalist(["package", package, "--input", inputs, "--output", output], log)
        shutil.copytree(inputs, hidden, ignore=shutil.ignore_patterns("train.*"))
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        command = [*WITHOUT_NETWORK, python, package / "predict.py", hidden, path]
        started, before = time.monotonic(), os.times()
        subprocess.run(command, cwd=temporary, env=environment, check=True, stdout=subprocess.DEVNULL)
        seconds, after = time.monotonic() - started, os.times()
        return {
            "largest difference": largest_difference(pd.read_csv(path), pd.read_csv(output / "submission.csv")),
            "refitted": len(re.findall("Refitted", Path(f"{log}.log").read_text())),
            "MB": round(sum(file.stat().st_size for file in package.rglob("*")) / 1e6, 1),
            "packaging s": round(packaging.seconds, 1),
            "predict cpu s": round(sum(after[2:4]) - sum(before[2:4]), 1),
            "predict s": round(seconds, 1),
        }


def largest_difference(ours: pd.DataFrame, submitted: pd.DataFrame) -> float:
    """Between any two numbers. It is infinite if the columns, ids or written labels differ."""
    numbers = list(submitted.select_dtypes("number"))
    if list(ours) != list(submitted) or not ours.drop(columns=numbers).equals(submitted.drop(columns=numbers)):
        return np.inf
    return float(np.abs(ours[numbers].to_numpy(float) - submitted[numbers].to_numpy(float)).max(initial=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, help="holds competitions/ and score.py")
    parser.add_argument("names", nargs="*", help="by default all")
    parser.add_argument("--work", type=Path, help="the --work folder of competitions.py")
    parser.add_argument("--python", type=Path, default=sys.executable, help="the interpreter for predict.py")
    arguments, passed_on = parser.parse_known_intermixed_args()
    shared, rows = arguments.shared.resolve(), []
    with tempfile.TemporaryDirectory() as temporary:
        work = (arguments.work or Path(temporary)).resolve()
        results = work / "results.csv"
        walls = pd.read_csv(results, index_col="competition")["wall s"].to_dict() if results.exists() else {}
        for name in arguments.names or sorted(path.name for path in (shared / "competitions").iterdir()):
            if not (work / name / "summary.json").exists():
                walls[name] = run_competition(
                    shared, shared / "competitions" / name, work / name, passed_on or ["--time-limit", "30"]
                )["wall s"]
            row = check_package(shared / "competitions" / name / "input", work / name, arguments.python)
            wall = walls.get(name, np.nan)
            rows.append({"competition": name, **row, "run s": wall, "share": round(row["predict s"] / wall, 2)})
            print(rows[-1], file=sys.stderr)
    table = pd.DataFrame(rows)
    print(markdown(table))
    print(f"\nThe largest difference is {table['largest difference'].max():.2g}.", end=" ")
    print(f"{(table['share'] < 0.2).sum()} of {len(table)} predict in under a fifth of the run's time.")


if __name__ == "__main__":
    main()
