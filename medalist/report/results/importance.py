"""What the submission's models lean on, by feature, by source column and by table."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from medalist.model.trials.trial import Trial
from medalist.report.parts import Card, Cell, Table, counted, listed, ranking, share_cell, shorten
from medalist.report.results.leaderboard import is_current
from medalist.report.results.sources import FeatureColumns, Source

MOST_LISTED = 15
MAIN_TABLE = "the training file"


def telling_models(family: dict[Trial, float], ranked: list[Trial]) -> dict[Trial, float]:
    """Return the submission's models that report importances, with their weights, or else the best other that does."""
    own = {trial: weight for trial, weight in family.items() if trial.importances and trial.kind == "model"}
    others = [trial for trial in ranked if trial.importances and trial.kind == "model" and is_current(trial)]
    return own or dict.fromkeys(others[:1], 0.0)


@dataclass(eq=False)
class Importance:
    """Some models' importances, averaged. Each table of shares has the largest first.

    Args:
        models: With their weights in the submission.
        columns: Traces their columns.
    """

    models: dict[Trial, float]
    columns: FeatureColumns

    @cached_property
    def by_feature(self) -> dict[str, float]:
        """The share of each column that the models saw."""
        totals: dict[str, float] = defaultdict(float)
        whole = sum(self.models.values())
        for trial, weight in self.models.items():
            scale = (weight / whole if whole else 1) / (sum(map(abs, trial.importances.values())) or 1)
            for name, value in trial.importances.items():
                totals[name] += abs(value) * scale
        return dict(sorted(totals.items(), key=lambda item: -item[1]))

    @cached_property
    def by_source(self) -> dict[Source, float]:
        """The share of each input or side column. A feature's share is divided evenly among its sources."""
        totals: dict[Source, float] = defaultdict(float)
        for name, share in self.by_feature.items():
            for source in (sources := self.columns.sources(name)):
                totals[source] += share / len(sources)
        return dict(sorted(totals.items(), key=lambda item: -item[1]))

    def input_columns(self) -> list[str]:
        """Return all input columns, those that the models lean on first."""
        kinds = self.columns.competition.kinds
        return sorted(kinds, key=lambda name: -self.by_source.get(Source("", name), 0))

    def side_columns(self) -> list[str]:
        """Return the strongest feature without labels from each side column, which reaches the rows only so."""
        found: dict[Source, str] = {}
        for name in filter(self.columns.is_plain, self.by_feature):
            if (source := self.columns.sources(name)[0]).table:
                found.setdefault(source, name)
        return list(found.values())

    def label(self, name: str) -> str:
        """Return a feature's name, with its sources if the name does not give them.

        Args:
            name: An output column.
        """
        return f"{shorten(name)} (from {made})" if (made := self._made_from(name)) else shorten(name)

    def cards(self) -> list[Card]:
        """Return the rankings: by source column, by table if there are several, and by feature."""
        if not self.by_feature:
            return []
        note = f"Over {counted(len(self.models), 'model')} in the submission, by weight."
        if not any(self.models.values()):
            note = f"From {next(iter(self.models)).name}; no model in the submission reports any."
        tables = defaultdict(float, dict.fromkeys([MAIN_TABLE, *self.columns.competition.tables], 0.0))
        for source, share in self.by_source.items():
            tables[source.table or MAIN_TABLE] += share
        columns = ranking(["Column", "Share"], {str(source): share for source, share in self.by_source.items()})
        totals = [ranking(["Table", "Share"], tables)] * (len(tables) > 1)
        top = list(self.by_feature.items())[:MOST_LISTED]
        rows = [
            (
                Cell(shorten(name), lines=[f"from {made}"] if (made := self._made_from(name)) else ()),
                share_cell(share, top[0][1]),
            )
            for name, share in top
        ]
        about = "Each column with all features made from it; one made from several is shared evenly."
        return [
            Card("Importance by source", [*totals, columns], about),
            Card("Feature importance", [Table(["Feature", "Share"], rows)], note),
        ]

    def _made_from(self, name: str) -> str:
        names = list(dict.fromkeys(source.table or source.column for source in self.columns.sources(name)))
        return "" if all(part in name or part.startswith("(") for part in names) else listed(names)
