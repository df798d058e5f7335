"""The page that a run writes: what to do next, the result, how it came about, and then the data."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.competition.scoring import ScoredRows
from medalist.ensemble.coverage import best_first, validated_splits
from medalist.ensemble.estimate import Estimate
from medalist.feature.per_split import searched_features
from medalist.feature.store import FeatureStore
from medalist.model.trials.trial import Trial
from medalist.report.advice import longer_run, next_steps, standing
from medalist.report.data.folds import fold_section
from medalist.report.exploration import Exploration, known_doubts, subject
from medalist.report.page import Document
from medalist.report.parts import Card, Finding, Headline, Page, Section, Step, counted, number
from medalist.report.results.ensemble import correlation_cards, lineage, members_card
from medalist.report.results.errors import error_cards
from medalist.report.results.importance import Importance, telling_models
from medalist.report.results.leaderboard import is_current, leaderboard_section, progress_card
from medalist.report.results.recipes import Recipes
from medalist.report.results.slices import Slice, find_slices, slice_cards
from medalist.report.results.sources import FeatureColumns
from medalist.report.results.submissions import submission_section
from medalist.report.results.tuning import tuning_section
from medalist.report.results.validated import Validated
from medalist.report.results.worst_rows import worst_rows_card
from medalist.splitter.folds import Folds

if TYPE_CHECKING:
    from medalist.workspace import Workspace

ROWS_SLICED = 20_000
COLUMNS_TRIED = 12
ROWS_ORDERED = 200_000
"""Where only the order of predictions counts, errors need a sort, and so are measured on a sample."""


@dataclass(eq=False, repr=False)
class Report(Document):
    """What report.html shows. `Project.report()` and `Result.report` give one.

    Args:
        competition: The data.
        folds: Its splits.
        trials: All trials.
        final: The one that was submitted.
        estimate: Its score on unseen rows.
        exploration: The look at the data, if there was one.
        submissions: The kept submissions: name, cv, cv_error, public (NaN if unknown) and final.
        recipes: Writes the trials as code; by default with every feature listed.
        features: The feature cache, from which columns are traced to their sources.
        name: The name that the submission is kept under, if it is known.
        longer_run: The command that it advises for more models; empty if the settings list all that there will be.

    Example:
        report = project.report()
        print(*report.doubts, *report.steps, sep="\\n")
    """

    competition: Competition
    folds: Folds
    trials: list[Trial]
    final: Trial
    estimate: Estimate
    exploration: Exploration | None
    submissions: pd.DataFrame
    recipes: Recipes | None = None
    features: FeatureStore | None = None
    name: str = ""
    longer_run: str = "medalist run --time-limit 3600"

    @classmethod
    def of(
        cls,
        workspace: "Workspace",
        final: Trial,
        estimate: Estimate,
        exploration: Exploration | None,
        submissions: pd.DataFrame,
        name: str = "",
    ) -> "Report":
        """Return the report on an output folder.

        Args:
            workspace: The open folder.
            final: The trial that was submitted.
            estimate: Its score on unseen rows.
            exploration: The look at the data, if there was one.
            submissions: The table of kept submissions.
            name: The name that the submission is kept under, if it is known.
        """
        runner, recipes = workspace.runner, Recipes.of(workspace)
        about = recipes, runner.features, name, longer_run(workspace.settings)
        return cls(
            runner.competition, runner.folds, runner.trials.all(), final, estimate, exploration, submissions, *about
        )

    @property
    def findings(self) -> list[Finding]:
        """What the data shows, with whatever puts the estimate in doubt first."""
        found = self.exploration.findings if self.exploration else known_doubts(self.competition, self.folds)
        text = f"The submission is outdated, since {self.final.outdated_because}."
        return [Finding("outdated", text, "Run again.", serious=True)] * self.final.outdated + found

    @property
    def doubts(self) -> list[str]:
        """The findings that put the estimate in doubt, a line each."""
        return [str(found) for found in self.findings if found.serious]

    @cached_property
    def steps(self) -> list[Step]:
        """What to try next, the most useful first."""
        return next_steps(self)

    @property
    def standing(self) -> str:
        """Why the submission scores below the best single model; empty if it does not."""
        return standing(self)

    @cached_property
    def ranked(self) -> list[Trial]:
        """The current trials, the best first, and then the others."""
        trials = self._by_key.values()
        current = best_first(filter(is_current, trials), self.competition)
        return current + best_first((trial for trial in trials if not is_current(trial)), self.competition)

    @cached_property
    def best_single(self) -> Trial | None:
        """The best trial that builds on no other, if possible among those that were validated on every split."""
        singles = [trial for trial in self.ranked if is_current(trial) and not trial.members]
        return min(singles, key=lambda trial: trial in self._fewer_splits, default=None)

    @cached_property
    def family(self) -> dict[Trial, float]:
        """The submitted trial and all under it, each with the share of the whole that flows through it."""
        return lineage(self.final, self._by_key)

    @cached_property
    def importance(self) -> Importance:
        """What the submission's models lean on."""
        models = telling_models(self.family, self.ranked)
        return Importance(models, FeatureColumns(self.competition, self.folds, models, self.features))

    @cached_property
    def slices(self) -> dict[str, list[Slice]]:
        """The submission's score on slices of the validation rows, by the column that is sliced."""
        some, columns = self._validated.sample(ROWS_SLICED), self.importance.columns
        names = [name for name in self.importance.input_columns() if name != self.competition.group]
        names = names[:COLUMNS_TRIED] + self.importance.side_columns()[:COLUMNS_TRIED]
        found = {name: columns.values(name, some.places) for name in names}
        return find_slices(some, {name: values for name, values in found.items() if values is not None})

    def page(self) -> Page:
        """Return what it shows, as plain text and numbers."""
        metric, final, ranked = self.competition.metric, self.final, self.ranked
        recipes = self.recipes or Recipes(ranked)
        comparable = [trial for trial in ranked if trial not in self._fewer_splits]
        progress = [progress_card(comparable, metric)] if any(map(is_current, comparable)) else []
        correlation = correlation_cards(self.family, ranked, metric, final.predictions.valid.size)
        flattered = (
            "Models are scored on the rows that rank them, so the best are flattered and may lead the submission."
        )
        sections = [
            Section("Result", [*progress, members_card(final, self.family, self._by_key), *correlation]),
            leaderboard_section(ranked, final, metric, recipes, self._fewer_splits, flattered),
            Section("Features", [*self.importance.cards(), *self._searched_cards(recipes)]),
            self._error_section(),
            tuning_section(ranked, metric),
            submission_section(self.submissions),
            *(self.exploration.sections if self.exploration else [fold_section(self.competition, self.folds)]),
        ]
        title, headlines = subject(self.competition), self._headlines()
        return Page("Report", title, headlines, self.findings, sections, self.steps, self.standing)

    @cached_property
    def _by_key(self) -> dict[str, Trial]:
        return {trial.key: trial for trial in [*self.trials, self.final]}

    @cached_property
    def _fewer_splits(self) -> dict[Trial, str]:
        splits = {trial: validated_splits(trial, self.folds) for trial in self.ranked if is_current(trial)}
        return {trial: f"{has.sum()} of {len(has)} splits" for trial, has in splits.items() if not has.all()}

    @cached_property
    def _validated(self) -> Validated:
        folds, valid = self.folds, self.final.predictions.valid
        rows = ScoredRows.of(self.competition, folds.scored_rows, folds.scored_splits)
        validated = Validated(rows, np.arange(len(valid)), valid, self.estimate.decoded)
        if not (has := validated_splits(self.final, folds)).all():
            validated = validated.take(has[folds.scored_splits])
            if self.competition.metric.takes == "labels":  # The blanks made floats of them.
                validated.decoded = validated.decoded.astype(int)
        return validated.sample(ROWS_ORDERED) if self.competition.task.predicts_order else validated

    def _error_section(self) -> Section:
        validated, scored = self._validated, len(self.folds.scored_rows)
        sampled = f"On a random {ROWS_SLICED:,} rows" * (len(validated) > ROWS_SLICED)
        cards = [*error_cards(validated), *slice_cards(self.slices, self.competition.metric.name, sampled)]
        note = "The submission's out-of-fold predictions against the labels"
        note += f", on {len(validated):,} of {scored:,} validation rows." if len(validated) < scored else "."
        return Section("Errors", [*cards, worst_rows_card(validated, self.importance)], note)

    def _searched_cards(self, recipes: Recipes) -> list[Card]:
        used = (feature for trial in self.ranked if is_current(trial) for feature in trial.described_features)
        if not (found := searched_features(used)):
            return []
        note = (
            "Each split chose its own from its training rows, and these are the ones that most agreed on. "
            "Once pasted they have seen every label, so cv may then be a little high."
        )
        return [Card("Searched features", [recipes.extra_features(found)], note, size="full")]

    def _headlines(self) -> list[Headline]:
        error = f"± {number(self.estimate.error, 2)} standard error"
        headlines = [Headline(f"Estimated {self.competition.metric.name}", number(self.estimate.cv, 5), error)]
        if single := self.best_single:
            about = self._fewer_splits.get(single, "a little flattered")
            headlines.append(Headline("Best single model", number(single.score, 5), f"{single.name}, {about}"))
        made_of = counted(len(self.final.members), "member") if self.final.members else "One model"
        states = Counter("outdated" if t.outdated else t.status for t in self.ranked if t.kind != "ensemble")
        finished = states.pop("finished", 0)
        others = "".join(f", {count:,} {state}" for state, count in states.items())
        seconds = sum(trial.seconds for trial in self.ranked)
        return [
            *headlines,
            Headline("Submission", made_of, self.final.name),
            Headline("Trials finished", f"{finished:,}", f"{seconds:,.0f} worker seconds{others}"),
        ]
