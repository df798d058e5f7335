"""What a run gives back, and its summary for the terminal."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from medalist.model.trials.trial import Trial
from medalist.report.report import Report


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
        usable = self.leaderboard[self.leaderboard["status"] == "finished"]
        single = usable[usable["level"] == 0].head(1)
        offered = sum(t.status == "finished" and t.kind != "ensemble" and not t.outdated for t in trials.values())
        shares: Counter[str] = Counter()
        for key, weight in self.final.members.items():
            shares[trials[key].learner] += weight  # type: ignore[assignment]
        mix = ", ".join(f"{learner} {share:.0%}" if share else learner for learner, share in shares.most_common(6))
        lines = {
            "Estimate": f"{self.metric} {self.cv:.5f} ± {self.cv_error:.5f} on unseen rows",
            **({"In doubt": f"\n{'':<13}".join(self.doubts)} if self.doubts else {}),
            "Best single": "".join(f"{row.trial}, {row.score:.5f}" for row in single.itertuples()),
            "Ensemble": f"{self.final.name}, {len(self.final.members)} of {offered} trials: {mix}",
            "Submission": f"{self.output / 'submission.csv'}, kept as {self.name}",
            "Report": str(self.output / "report.html"),
            "Next": self._advice(),
        }
        return "\n".join(f"{title:<12} {text}" for title, text in lines.items())

    def _repr_html_(self) -> str:
        return self.report._repr_html_()

    def _advice(self) -> str:
        if self.report.submissions["public"].isna().all():
            submit = f"submit it, then `medalist feedback {self.name} SCORE`; "
        else:
            submit = ""
        if any(trial.cut_at for trial in self.report.trials) or len(self.leaderboard) < 12:
            return f"{submit}a longer --time-limit will add models, and keeps what is done"
        return f"{submit}write a feature in config.py and check it with `medalist feature --try NAME`"
