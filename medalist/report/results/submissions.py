"""The kept submissions, and how their local and public scores compare."""

import numpy as np
import pandas as pd

from medalist.report.parts import Card, Cell, Chart, Layer, Section, Table, number, shorten, tip
from medalist.report.plots import diagonal

MOST_LISTED = 500


def submission_section(submissions: pd.DataFrame) -> Section:
    """List the submissions, given as the table of `medalist submissions`."""
    rows = [
        (
            Cell(shorten(row["name"]), tag="final" if row["final"] else ""),
            Cell(number(row["cv"], 5), row["cv"]),
            Cell(f"± {number(row['cv_error'], 2)}", row["cv_error"]),
            None if pd.isna(row["public"]) else Cell(number(row["public"], 5), row["public"]),
        )
        for row in submissions.tail(MOST_LISTED).to_dict("records")
    ]
    cards = [Card("", [Table(["Submission", "Local", "Error", "Public"], rows, sortable=True)])] * bool(rows)
    if len(known := submissions.dropna(subset=["cv", "public"])):
        local, public = known["cv"].to_numpy(dtype=float), known["public"].to_numpy(dtype=float)
        tips = [
            tip(("submission", shorten(name)), ("local", number(ours, 5)), ("public", number(theirs, 5)))
            for name, ours, theirs in zip(known["name"], local, public, strict=True)
        ]
        layers = [diagonal(np.concatenate([local, public])), Layer("dots", local, public, tips=tips)]
        note = f"Public minus local is {np.mean(public - local):+.3g} on average"
        cards.append(Card("Local against public", [Chart(layers, "local", "public")], note))
    return Section("Submissions", cards)
