"""Whether the test rows can be told from the training rows."""

from dataclasses import dataclass

import numpy as np

from medalist.report.measures import auc_of_counts, pick
from medalist.report.parts import Card, Cell, Finding, Section, Table, listed, ranking, shorten
from medalist.report.profile import Profile, drift_threshold
from medalist.report.sample import Sample
from medalist.splitter.folds import Folds

MOST_COLUMNS = 200
MOST_CELLS = 1_500_000


@dataclass
class Drift:
    auc: float
    method: str
    section: Section
    findings: list[Finding]


def measure_drift(sample: Sample, profiles: list[Profile], folds: Folds, adversarial: bool) -> Drift:
    ordered = sorted(profiles, key=lambda profile: -profile.drift)
    rows = [
        (shorten(profile.name), Cell(f"{profile.drift:.2f}", bars=[max(2 * profile.drift - 1, 0)]))
        for profile in ordered[:10]
    ]
    note = "How well each tells test rows from training rows: 0.5 is not at all, 1 is always"
    cards = [Card("Column by column", [Table(["Column", "AUC"], rows)], note)]
    auc, method = max((profile.drift for profile in profiles), default=0.5), "best single column"
    suspects = [profile.name for profile in ordered if "drift" in profile.flags]
    # The column that the folds split by would give the test rows away, and hide any other drift.
    unexpected = [profile for profile in profiles if profile.name not in (folds.kind.time, *folds.kind.group)]
    if adversarial and unexpected and min(len(sample.train), len(sample.test)) >= 40:
        auc, gains = _adversarial_validation(sample, unexpected)
        but = ", without the folds' column" if len(unexpected) < len(profiles) else ""
        method = f"adversarial validation{but}"
        note = f"LightGBM reaches an AUC of {auc:.2f} on held-out rows{but}"
        note += "" if auc >= drift_threshold(sample) else ". That is near chance, so these shares mean little."
        cards.append(Card("Adversarial validation", [ranking(["Column", "Share of gain"], gains, 10)], note))
        if not suspects and auc >= drift_threshold(sample):
            suspects = sorted(gains, key=lambda name: -gains[name])[:2]
    telling = max(auc, ordered[0].drift) if profiles else auc
    findings = [_finding(suspects, telling, folds)] if suspects else []
    return Drift(auc, method, Section("Drift", cards), findings)


def _adversarial_validation(sample: Sample, profiles: list[Profile]) -> tuple[float, dict[str, float]]:
    import lightgbm

    # Those that drift beyond doubt, then the strongest. Ranking all by drift would flatter the held-out AUC.
    used = sorted(profiles, key=lambda profile: ("drift" not in profile.flags, -profile.strength))[:MOST_COLUMNS]
    rows = pick(len(sample.rows), min(MOST_CELLS // len(used), 40_000))
    matrix = np.array([profile.values[rows] for profile in used]).T
    is_test, is_held = sample.is_test[rows], sample.is_held[rows]
    params = {"objective": "binary", "learning_rate": 0.2, "num_leaves": 15, "max_bin": 63}
    params |= {"num_threads": 1, "force_col_wise": True, "verbose": -1}
    booster = lightgbm.train(params, lightgbm.Dataset(matrix[~is_held], is_test[~is_held]), num_boost_round=40)
    scores = np.unique(booster.predict(matrix[is_held], num_threads=1), return_inverse=True)[1]
    positives = np.bincount(scores, is_test[is_held])
    gains = booster.feature_importance("gain")
    shares = {profile.name: gain / (gains.sum() or 1) for profile, gain in zip(used, gains, strict=True)}
    return auc_of_counts(np.bincount(scores) - positives, positives), shares


def _finding(suspects: list[str], auc: float, folds: Folds) -> Finding:
    text = f"Test rows differ from training rows (AUC {auc:.2f}), most in {listed(suspects)}."
    if folds.kind.name == "time":
        return Finding("drift", text, "The folds validate on later rows, so the estimate allows for change over time.")
    if set(folds.kind.group) & set(suspects):
        return Finding("drift", text, f"The folds hold out {listed(folds.kind.group)} as the test file does.")
    response = "The folds do not mimic this, so the test score may differ from the estimate. To do without the first:"
    return Finding("drift", text, response, f"Settings(drop={suspects[:1]!r})", serious=True)
