"""Run the TabArena tables at a time limit, and rank medalist among the published methods.

python benchmarks/tabarena.py ../shared --time-limit 60 [NAME ...]
"""

import numpy as np
import pandas as pd
from competitions import parse_arguments, run_competitions
from measure import markdown

REFERENCE = "AutoGluon 1.4 (best, 4h)"


def main() -> None:
    arguments = parse_arguments(__doc__, time_limit=60)
    table = run_competitions(arguments, "tabarena").set_index("competition")
    published = pd.read_csv(arguments.shared / "tabarena" / "published.csv")
    errors = published.pivot(index="method", columns="competition", values="error")[table.index]
    ours = f"medalist at {arguments.time_limit} s"
    errors.loc[ours] = table["error"]
    ratios = errors / errors.loc[REFERENCE]
    table["/ AutoGluon"], table["rank"] = ratios.loc[ours].round(3), errors.rank().loc[ours]
    print(markdown(table[["metric", "cv", "test", "trials", "wall s", "/ AutoGluon", "rank"]].reset_index()))
    # A method that was not run on every table has no comparable mean.
    means = np.exp(np.log(ratios.dropna()).mean(axis=1)).sort_values().round(3).rename("/ AutoGluon").reset_index()
    means.insert(0, "rank", means.index + 1)
    rank = means["method"].tolist().index(ours) + 1
    print(f"\n{markdown(means[: max(rank, means['method'].tolist().index(REFERENCE) + 1) + 3])}")
    print(f"\n{ours}: {means['/ AutoGluon'][rank - 1]} of the error of {REFERENCE}; rank {rank} of {len(means)}.")


if __name__ == "__main__":
    main()
