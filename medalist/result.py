"""What a run gives back, and its summary for the terminal."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from medalist.model.trials.trial import Trial
from medalist.report.report import Report

NEW_LINE = "\n" + " " * 13


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What a run made. It prints as a summary, and in a notebook it displays as the report.

    Args:
        metric: The metric's name.
        cv: The estimate of the submission's score on unseen rows.
        cv_error: The standard error of that estimate.
        name: The name that the submission is kept under.
        submission: The rows of submission.csv.
        leaderboard: Every trial, the best first.
        final: The trial that was submitted.
        output: The output folder.
        report: What report.html shows.
        doubts: Findings that put the estimate in doubt.
    """

    metric: str
    cv: float
    cv_error: float
    name: str
    submission: pd.DataFrame
    leaderboard: pd.DataFrame
    final: Trial
    output: Path
    report: Report = field(repr=False)
    doubts: Sequence[str] = ()

    def __repr__(self) -> str:
        trials = {trial.key: trial for trial in self.report.trials}
        single, why = self.report.best_single, textwrap.wrap(self.report.standing, 100)
        offered = sum(t.status == "finished" and t.kind != "ensemble" and not t.outdated for t in trials.values())
        shares: Counter[str] = Counter()
        for key, weight in self.final.members.items():
            shares[trials[key].learner] += weight  # type: ignore[assignment]
        mix = ", ".join(f"{learner} {share:.0%}" if share else learner for learner, share in shares.most_common(6))
        lines = {
            "Estimate": f"{self.metric} {self.cv:.5f} ± {self.cv_error:.5f} on unseen rows",
            "In doubt": NEW_LINE.join(self.doubts),
            "Best single": NEW_LINE.join([f"{single.name}, {single.score:.5f}", *why]) if single else "",
            "Ensemble": f"{self.final.name}, {len(self.final.members)} of {offered} trials: {mix}",
            "Submission": f"{self.output / 'submission.csv'}, kept as {self.name}",
            "Report": str(self.output / "report.html"),
            "Next": NEW_LINE.join(map(str, self.report.steps)),
        }
        return "\n".join(f"{title:<12} {text}" for title, text in lines.items() if text)

    def _repr_html_(self) -> str:
        return self.report._repr_html_()
