"""The page that a run writes: its result first, then how it came about, then the data."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.model.trials.trial import Trial
from medalist.report.ensemble import correlation_cards, importance_cards, lineage, members_card
from medalist.report.exploration import Exploration, subject
from medalist.report.folds import fold_section
from medalist.report.mistakes import mistake_section
from medalist.report.page import Document
from medalist.report.parts import Card, Cell, Chart, Headline, Layer, Page, Section, Table, counted, number, shorten
from medalist.report.plots import diagonal
from medalist.report.trials import best_first, is_current, leaderboard_section, progress_card, tuning_section
from medalist.splitter.folds import Folds

if TYPE_CHECKING:
    from medalist.ensemble.estimate import Estimate

COLUMNS_BESIDE_ERRORS = 6


@dataclass(eq=False, repr=False)
class Report(Document):
    competition: Competition
    folds: Folds
    trials: list[Trial]
    final: Trial
    estimate: "Estimate"
    exploration: Exploration | None
    submissions: pd.DataFrame
    """Columns name, cv, cv_error, public (NaN if unknown) and final."""

    def page(self) -> Page:
        competition, metric, final = self.competition, self.competition.metric, self.final
        by_key = {trial.key: trial for trial in [*self.trials, final]}
        ranked = best_first(list(by_key.values()), metric)
        family = lineage(final, by_key)
        predictions = final.predictions.valid
        correlation = correlation_cards(family, ranked, metric, predictions.size)
        progress = [progress_card(ranked, metric)] if is_current(ranked[0]) else []
        sections = [
            Section("Result", [*progress, members_card(final, family, by_key)]),
            leaderboard_section(ranked, final, metric),
            Section("Models", [*importance_cards(family, ranked), *correlation]),
            tuning_section(ranked, metric),
            mistake_section(
                competition, self.folds.scored_rows, predictions, self.estimate.decoded, self._telling_columns(family)
            ),
            self._submission_section(),
            *(self.exploration.sections if self.exploration else [fold_section(competition, self.folds)]),
        ]
        findings = self.exploration.findings if self.exploration else []
        return Page("Report", subject(competition), self._headlines(ranked), findings, sections)

    def _headlines(self, ranked: list[Trial]) -> list[Headline]:
        error = f"± {number(self.estimate.error, 2)} standard error"
        headlines = [Headline(f"Estimated {self.competition.metric.name}", number(self.estimate.cv, 5), error)]
        if single := next((trial for trial in ranked if is_current(trial) and not trial.members), None):
            headlines.append(
                Headline("Best single model", number(single.score, 5), f"{single.name}, a little flattered")
            )
        made_of = counted(len(self.final.members), "member") if self.final.members else "One model"
        states = Counter("outdated" if trial.outdated else trial.status for trial in ranked if trial.kind != "ensemble")
        finished = states.pop("finished", 0)
        others = "".join(f", {count:,} {state}" for state, count in states.items())
        seconds = sum(trial.seconds for trial in ranked)
        return [
            *headlines,
            Headline("Submission", made_of, self.final.name),
            Headline("Trials finished", f"{finished:,}", f"{seconds:,.0f} worker seconds{others}"),
        ]

    def _telling_columns(self, family: dict[Trial, float]) -> list[str]:
        """Texts, which explain an error best, then the columns that the models lean on."""
        kinds = self.competition.kinds
        importances = next((trial.importances for trial in family if trial.importances and not trial.members), {})
        ordered = sorted(kinds, key=lambda name: (kinds[name] != "text", -importances.get(name, 0)))
        return ordered[:COLUMNS_BESIDE_ERRORS]

    def _submission_section(self) -> Section:
        if self.submissions.empty:
            return Section("Submissions", [])
        rows = [
            (
                Cell(shorten(row["name"]), tag="final" if row["final"] else ""),
                Cell(number(row["cv"], 5), row["cv"]),
                Cell(f"± {number(row['cv_error'], 2)}", row["cv_error"]),
                None if pd.isna(row["public"]) else Cell(number(row["public"], 5), row["public"]),
            )
            for row in self.submissions.tail(500).to_dict("records")
        ]
        cards = [Card("", [Table(["Submission", "Local", "Error", "Public"], rows, sortable=True)])]
        known = self.submissions.dropna(subset=["cv", "public"])
        if len(known):
            local, public = known["cv"].to_numpy(dtype=float), known["public"].to_numpy(dtype=float)
            dots = Layer("dots", local, public, tips=[shorten(name) for name in known["name"]])
            chart = Chart([diagonal(np.concatenate([local, public])), dots], "local", "public")
            note = f"Public minus local is {np.mean(public - local):+.3g} on average"
            cards.append(Card("Local against public", [chart], note))
        return Section("Submissions", cards)
