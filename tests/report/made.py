"""Small competitions and trials for the report's tests."""

import numpy as np
import pandas as pd

from medalist.competition.load import load_competition
from medalist.competition.scoring import ScoredRows
from medalist.competition.source import Source
from medalist.ensemble.estimate import estimate
from medalist.model.trials.trial import Predictions, Trial
from medalist.report.exploration import explore
from medalist.report.report import Report
from medalist.splitter.fold_file import settle_folds

NO_SUBMISSIONS = pd.DataFrame(columns=["name", "cv", "cv_error", "public", "final"])


def clean_table(rows=3000, seed=0):
    """Nothing to find: `y` follows `a` and `b` loosely, and the last third is the test file."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({name: random.normal(size=rows) for name in "abc"})
    table["colour"] = random.choice(["red", "green", "blue"], rows)
    table["y"] = table["a"] + table["b"] / 2 + random.normal(size=rows)
    return table


def load(table, folder, metric="rmse", target="y", splitter=None, **settings):
    table = table.reset_index(drop=True).rename_axis("id").reset_index()
    cut = len(table) * 2 // 3
    train, test = table[:cut], table[cut:].drop(columns=target)
    source = Source(input=folder, train=train, test=test, id="id", target=target, metric=metric, **settings)
    competition = load_competition(source)
    return competition, settle_folds(competition, folder / "folds.csv", splitter)


def trial_of(competition, folds, key, valid, **record):
    def score(part):
        known = part & ~np.isnan(valid[:, 0])
        return ScoredRows.of(competition, folds.scored_rows[known]).evaluate(valid[known]) if known.any() else None

    split_scores = [score(folds.scored_splits == split) for split in range(folds.n_splits)]
    predictions = Predictions(valid, valid[:1].repeat(competition.n_test, axis=0))
    return Trial(key, score=score(True), split_scores=split_scores, load=lambda: predictions, **record)


def noisy_trials(competition, folds, count=6):
    """A search whose trials are the labels plus less and less noise, and the mean of its last two."""
    random, task = np.random.default_rng(0), competition.task
    ideal = task.ideal(competition.labels[folds.scored_rows])
    trials = []
    for step in range(count):
        noise = 1 - step / (2 * count)
        if task.predicts_probabilities:
            odds = np.exp(2 * ideal - 1 + noise * random.normal(size=ideal.shape))
            valid = odds / (odds.sum(axis=1, keepdims=True) if task.kind == "multiclass" else 1 + odds)
        else:
            valid = (ideal + noise * ideal.std() * random.normal(size=ideal.shape)).clip(ideal.min(), ideal.max())
        point = {"rate": 10.0 ** -(step % 4), "on": list(competition.kinds)[-(step % 2)]}
        importances = {name: 1 / rank for rank, name in enumerate(competition.kinds, start=1)}
        record = {"params": point, "point": point, "search": "abcdef", "seconds": 1.5, "importances": importances}
        trials.append(trial_of(competition, folds, f"{step:06}", valid, learner="noisy", **record))
    mean = 0.75 * trials[-1].predictions.valid + 0.25 * trials[-2].predictions.valid
    members = {trials[-1].key: 0.75, trials[-2].key: 0.25}
    blend = trial_of(competition, folds, "ffffff", mean, learner="mean", kind="ensemble", members=members, level=1)
    return [*trials, blend]


def report_of(competition, folds, trials, final, submissions=NO_SUBMISSIONS, explored=True):
    exploration = explore(competition, folds, thorough=False) if explored else None
    return Report(competition, folds, trials, final, estimate(final, competition, folds), exploration, submissions)


def card(document, title):
    return next(card for section in document.page().sections for card in section.cards if card.title == title)
