"""Run the competitions that have medal lines at a time limit, and name each medal.

python benchmarks/medals.py ../shared --time-limit 300 [NAME ...]
"""

import pandas as pd
from competitions import parse_arguments, run_competitions
from measure import markdown

MEDALS = ("gold", "silver", "bronze")


def main() -> None:
    arguments = parse_arguments(__doc__, time_limit=300)
    lines = pd.read_csv(arguments.shared / "medals" / "lines.csv")[["competition", *MEDALS]]
    table = run_competitions(arguments, "medals").merge(lines)
    sign = (table["bronze"] > table["gold"]) * 2 - 1
    table["medal"] = "none"
    for medal in reversed(MEDALS):
        table.loc[sign * table["test"] <= sign * table[medal], "medal"] = medal
    print(markdown(table[["competition", "metric", "cv", "test", *MEDALS, "medal", "wall s"]]))


if __name__ == "__main__":
    main()
