"""One round of feature search as the coordinator sees it: its size, its cost and its tasks."""

from dataclasses import replace

from medalist.feature.search.terms import CLASSES, as_features
from medalist.model.learners.base import Size
from medalist.model.learners.light_gbm import LightGBM
from medalist.model.model import Model
from medalist.model.training.jobs import prepare_job
from medalist.model.training.runner import TrialRunner
from medalist.runtime.errors import InputError
from medalist.runtime.keys import content_key
from medalist.runtime.machine import slowness
from medalist.runtime.threads import in_thread
from medalist.scheduling.feature_search.rounds import Rounds, Winners
from medalist.scheduling.feature_search.screening import Plan, screen
from medalist.scheduling.feature_search.variants import may_add

CELLS = 5_000_000
"""Rows x columns that a round's winners may take on each split."""


def stored_rounds(runner: TrialRunner) -> Rounds:
    """Return the rounds that were done with a runner's default features, labels and folds.

    Args:
        runner: The runner.
    """
    sources = list(runner.feature_sets["default"].for_form("trees").features or ())
    key = content_key([*map(runner.features.key, sources)], runner.features.labels_key, _forbidden(runner))
    return Rounds(runner.features.folder.parent / "feature_search" / f"{key}.json", runner.folds, sources)


def _forbidden(runner: TrialRunner) -> list[str]:
    """Under time folds, a count or a group's mean would tell of the rows that come later."""
    by_time = ("Counts", "GroupStatistics") if runner.folds.kind.name == "time" else ()
    return sorted({*by_time, *(kind.__name__ for kind in CLASSES.values() if not may_add(runner, kind))})


class NextRound:
    """A task for each split, and then the winners' features.

    Args:
        runner: Has the data and the workers.
        rounds: The rounds so far. This one is added to them.
        size: Of a split with the default features.
    """

    def __init__(self, runner: TrialRunner, rounds: Rounds, size: Size) -> None:
        self.runner, self.rounds, self.size = runner, rounds, size
        done, n_rows = len(rounds), len(runner.competition.rows)
        self.plan = Plan(
            sources=[place for place, feature in enumerate(rounds.sources) if not feature.uses_labels()],
            inputs=list(runner.competition.kinds),
            rows=50_000 * (1 + done),
            fit_rows=int(20_000 * (1 + done) / size.outputs**0.7),
            breadth=16 + 8 * done,
            most=round(min(30, max(5, CELLS // n_rows)) / max(1, size.outputs / 3) ** 0.5),
            without=_forbidden(runner),
        )
        leaves = 8 if size.rows < 3000 else 16 if size.rows < 8000 else 31
        self.booster = LightGBM(learning_rate=0.2, num_leaves=leaves, min_child_samples=10, max_bin=63, rounds=120)

    def cost(self) -> float:
        """Estimate the core seconds for the two boosters, the candidates and the winners' features, on all splits."""
        plan, size = self.plan, self.size
        scored = min(plan.rows, size.rows)
        # On half the rows, each of the two stops at about half the usual rounds.
        fits = self.booster.cost(replace(size, rows=min(plan.fit_rows, size.rows // 2), predicted_rows=scored // 2))
        each = 1e-4 + 1.2e-8 * scored * min(size.outputs, 3) ** 0.5
        candidates = 3.5 * min(plan.breadth, 1.5 * size.columns) ** 2 * each
        winners = 0.1 + 4e-8 * plan.most * len(self.runner.competition.rows)
        return self.runner.folds.n_splits * (fits + candidates + winners) * slowness()

    def run(self) -> str:
        """Do the round and save it, and return a line for the user."""
        runner, rounds = self.runner, self.rounds
        model = runner.resolve(Model(self.booster, [*rounds.sources, *rounds.features(len(rounds))]))
        tasks = [
            runner.executor.submit(screen, *prepare_job(runner, model, split), self.plan, rounds.terms(split))
            for split in range(runner.folds.n_splits)
        ]
        screened = [task.result() for task in tasks]
        computing = [in_thread(self.computable, won, split) for split, (won, _) in enumerate(screened)]
        rounds.add(by_split := [each.result() for each in computing])
        tried, kept = max(count for _, count in screened), max(map(len, by_split))
        return f"Feature search, round {len(rounds)}: kept up to {kept} of {tried:,} candidates on each split"

    def computable(self, winners: Winners, split: int) -> Winners:
        """Compute the winners' features, and return the winners less any whose feature fails.

        Args:
            winners: A split's winners.
            split: The split's number.
        """
        try:
            self.runner.blocks(as_features(winners, self.rounds.sources), split)
        except InputError:
            alone = [{term: gain} for term, gain in winners.items() if len(winners) > 1]
            return {term: gain for one in alone for term, gain in self.computable(one, split).items()}
        return winners
