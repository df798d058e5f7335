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


def run_competition(shared: Path, folder: Path, output: Path, options: list[str]) -> dict:
    metric = json.loads((folder / "task.json").read_text(encoding="utf-8"))["metric"]
    shutil.rmtree(output, ignore_errors=True)
    usage = run_medalist(["run", "--input", folder / "input", "--output", output, "--metric", metric, *options], output)
    _, score, error = load_scorer(shared)(folder, output / "submission.csv")
    summary = json.loads((output / "summary.json").read_text(encoding="utf-8"))
    records = [json.loads(path.read_text(encoding="utf-8")) for path in output.glob("trials/*.json")]
    return {
        "competition": folder.name,
        "metric": metric,
        "test": score,
        "error": error,
        **{field: summary[field] for field in ("cv", "cv_error", "trials")},
        "wall s": round(usage.seconds, 1),
        "peak GB": round(usage.peak_bytes / 1e9, 1),
        "fitting s": round(sum(record["fit_seconds"] for record in records), 1),
    }


def parse_arguments(description: str, time_limit: int) -> argparse.Namespace:
    """Options that it does not know go to `medalist run`."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=lambda path: Path(path).resolve(), help="holds the competitions and score.py")
    parser.add_argument("names", nargs="*", help="by default all")
    parser.add_argument("--time-limit", default=str(time_limit))
    parser.add_argument("--work", type=Path, help="keep the output folders, logs and results.csv here")
    arguments, passed_on = parser.parse_known_intermixed_args()
    arguments.options = ["--time-limit", arguments.time_limit, *passed_on]
    return arguments


def run_competitions(arguments: argparse.Namespace, collection: str) -> pd.DataFrame:
    folders, rows = arguments.shared / collection, []
    with tempfile.TemporaryDirectory() as temporary:
        work = (arguments.work or Path(temporary)).resolve()
        for name in arguments.names or sorted(path.name for path in folders.iterdir() if path.is_dir()):
            rows.append(row := run_competition(arguments.shared, folders / name, work / name, arguments.options))
            print(f"{name}: {row['test']:.5f}, {row['trials']} trials, {row['wall s']} s", file=sys.stderr)
            pd.DataFrame(rows).to_csv(work / "results.csv", index=False)
    return pd.DataFrame(rows)


def main() -> None:
    arguments = parse_arguments(__doc__, time_limit=30)
    peers = pd.read_csv(arguments.shared / "peers.csv").query(f"seconds <= {PEER_SECONDS}")
    peers = peers.pivot_table("error", "competition", "peer", "min").assign(best=lambda table: table.min(axis=1))
    table = run_competitions(arguments, "competitions")
    table = table.join(
        peers.reindex(table["competition"])
        .reset_index(drop=True)
        .rdiv(table["error"], axis=0)
        .round(3)
        .add_prefix("/ ")
    )
    means = np.exp(np.log(table.filter(like="/ ")).mean()).round(3)
    print(markdown(pd.concat([table, pd.DataFrame([{"competition": "geometric mean", **means}])])))
    print(f"\nAhead of the best peer on {(table['/ best'] < 1).sum()} of {len(table)}.")


if __name__ == "__main__":
    main()
