"""Time and memory on a generated table of a given shape.

python benchmarks/scale.py ROWS COLUMNS --time-limit 600
"""

import argparse
import json
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from measure import markdown, run_medalist
from pyarrow import csv
from sklearn.metrics import roc_auc_score

CHUNK_CELLS = 10_000_000


def write_rows(path: Path, first_id: int, n_rows: int, n_columns: int, labelled: bool) -> np.ndarray:
    """Numbers, with every tenth column a category, and a binary target that depends on the first dozen."""
    random, labels, step = np.random.default_rng(first_id), [], CHUNK_CELLS // n_columns
    with path.open("wb") as file:
        for start in range(0, n_rows, step):
            x = random.normal(size=(n_columns, min(step, n_rows - start))).round(3)
            signal = x[1] * x[2] + np.sin(2 * x[3]) + x[4:12].sum(axis=0) / 2 + (x[0] > 0.5)
            labels.append((signal + random.logistic(size=len(signal)) > 0).astype(int))
            columns = {"id": first_id + start + np.arange(len(signal))}
            for place, values in enumerate(x):
                is_category = place % 10 == 0
                columns[f"x{place}"] = (
                    np.array(list("abcdefgh"))[(2 * values + 4).clip(0, 7).astype(int)] if is_category else values
                )
            table = pa.table(columns | ({"target": labels[-1]} if labelled else {}))
            csv.write_csv(table, file, csv.WriteOptions(include_header=start == 0))
    return np.concatenate(labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", type=int, help="training rows; the test file has a fifth as many")
    parser.add_argument("columns", type=int)
    parser.add_argument("--work", type=Path, help="keep the data, the output folder and the log here")
    arguments, passed_on = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = (arguments.work or Path(temporary)).resolve()
        (work / "input").mkdir(parents=True)
        write_rows(work / "input/train.csv", 0, arguments.rows, arguments.columns, labelled=True)
        answers = write_rows(work / "input/test.csv", arguments.rows, arguments.rows // 5, arguments.columns, False)
        output = work / "output"
        usage = run_medalist(
            ["run", "--input", work / "input", "--output", output, "--metric", "auc", *passed_on], output
        )
        summary, log = json.loads((output / "summary.json").read_text()), (work / "output.log").read_text()
        moments = re.findall(r"^ *([\d.]+)s  (Folds|Features|\w+-\w+)", log, re.MULTILINE)
        row = {"rows": arguments.rows, "columns": arguments.columns}
        row |= {f"{stage} done s": seconds for seconds, stage in moments[:3]}
        row |= {
            "wall s": round(usage.seconds),
            "peak GB": round(usage.peak_bytes / 1e9, 1),
            "trials": summary["trials"],
        }
        row |= {"cv": summary["cv"], "test": roc_auc_score(answers, pd.read_csv(output / "submission.csv")["target"])}
        print(markdown(pd.DataFrame([row])))


if __name__ == "__main__":
    main()
