"""Run a folder of competitions at a time limit, and compare each test error with the peers'.

python benchmarks/competitions.py ../shared --time-limit 30 [NAME ...]
"""

import argparse
import importlib.util
import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from measure import markdown, run_medalist

PEER_SECONDS = 120


def load_scorer(shared: Path) -> Callable[[Path, Path], tuple[str, float, float]]:
    spec = importlib.util.spec_from_file_location("score", shared / "score.py")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.score


def run_competition(shared: Path, name: str, output: Path, options: list[str]) -> dict:
    folder = shared / "competitions" / name
    metric = json.loads((folder / "task.json").read_text(encoding="utf-8"))["metric"]
    shutil.rmtree(output, ignore_errors=True)
    usage = run_medalist(["run", "--input", folder / "input", "--output", output, "--metric", metric, *options], output)
    _, score, error = load_scorer(shared)(folder, output / "submission.csv")
    summary = json.loads((output / "summary.json").read_text(encoding="utf-8"))
    records = [json.loads(path.read_text(encoding="utf-8")) for path in output.glob("trials/*.json")]
    return {
        "competition": name,
        "metric": metric,
        "test": score,
        "error": error,
        **{field: summary[field] for field in ("cv", "cv_error", "trials")},
        "wall s": round(usage.seconds, 1),
        "peak GB": round(usage.peak_bytes / 1e9, 1),
        "fitting s": round(sum(record["fit_seconds"] for record in records), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, help="holds competitions/, score.py and peers.csv")
    parser.add_argument("names", nargs="*", help="by default all")
    parser.add_argument("--time-limit", default="30")
    parser.add_argument("--work", type=Path, help="keep the output folders, logs and results.csv here")
    arguments, passed_on = parser.parse_known_intermixed_args()
    shared = arguments.shared.resolve()
    peers = pd.read_csv(shared / "peers.csv").query(f"seconds <= {PEER_SECONDS}")
    peers = peers.pivot_table("error", "competition", "peer", "min").assign(best=lambda table: table.min(axis=1))
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        work = (arguments.work or Path(temporary)).resolve()
        for name in arguments.names or sorted(path.name for path in (shared / "competitions").iterdir()):
            row = run_competition(shared, name, work / name, ["--time-limit", arguments.time_limit, *passed_on])
            rows.append(row | (row["error"] / peers.reindex([name]).iloc[0]).round(3).add_prefix("/ ").to_dict())
            print(f"{name}: {row['test']:.5f}, {rows[-1]['/ best']} of the best, {row['wall s']} s", file=sys.stderr)
        table = pd.DataFrame(rows)
        table.to_csv(work / "results.csv", index=False)
    means = np.exp(np.log(table.filter(like="/ ")).mean()).round(3)
    print(markdown(pd.concat([table, pd.DataFrame([{"competition": "geometric mean", **means}])])))
    print(f"\nAhead of the best peer on {(table['/ best'] < 1).sum()} of {len(table)}.")


if __name__ == "__main__":
    main()
