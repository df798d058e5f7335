"""Whether the test rows can be told from the training rows."""

from dataclasses import dataclass

import numpy as np

from medalist.report.data.profile import Profile, drift_threshold
from medalist.report.data.sample import Sample
from medalist.report.measures import auc_of_counts, pick, separation
from medalist.report.parts import Card, Cell, Finding, Section, Table, listed, percent, ranking, shorten
from medalist.report.plots import spelt
from medalist.splitter.folds import NEITHER, VALID

MOST_COLUMNS = 200
MOST_CELLS = 1_500_000
MOST_LISTED = 15
SPLITS_COMPARED = 3


@dataclass
class Drift:
    """How the test rows differ from the training rows.

    Args:
        auc: With which they can be told apart, leaving aside the columns that the folds split by.
        method: How that was measured.
        verdict: What differs and whether the folds imitate it, in a few sentences.
        cards: The figures behind it.
        findings: One for the drift that the folds imitate, and a serious one for the rest.
    """

    auc: float
    method: str
    verdict: str
    cards: list[Card]
    findings: list[Finding]

    @property
    def section(self) -> Section:
        """The verdict over its figures."""
        return Section("Drift", self.cards, self.verdict)


def measure_drift(sample: Sample, profiles: list[Profile], adversarial: bool) -> Drift:
    """Compare train with test, and each split's training rows with its validation rows in the same way.

    Args:
        sample: The rows.
        profiles: Their columns, joined ones included.
        adversarial: Also let LightGBM look at all columns together.
    """
    ordered = sorted(profiles, key=lambda profile: -profile.drift)
    # The columns that the folds split by would give the test rows away, and hide any other drift.
    others = [profile for profile in ordered if profile.name not in sample.split_by]
    drifting = [profile for profile in others if "drift" in profile.flags]
    shown = [p for p in ordered if p.name in sample.split_by] + others[: int(np.clip(len(drifting), 5, MOST_LISTED))]
    in_folds = {profile: _drift_in_folds(sample, profile) for profile in {*shown, *drifting}}
    imitated = [p.name for p in drifting if in_folds[p] >= (p.drift + 0.5) / 2]
    missed = [profile.name for profile in drifting if profile.name not in imitated]
    aucs = {profile.name: profile.drift for profile in others}
    cards = [_column_card(sample, shown, in_folds, imitated)] if shown else []
    auc, method = max(aucs.values(), default=0.5), "best single column"
    if adversarial and others and min(len(sample.train), len(sample.test)) >= 40:
        (auc, gains), method = _adversarial_validation(sample, others), "adversarial validation"
        note = f"On all {'other ' * bool(sample.split_by)}columns together, LightGBM reaches an AUC of {auc:.2f}."
        is_clear = auc >= drift_threshold(sample)
        items = [ranking(["Column", "Share of gain"], gains, 10)] * bool(is_clear)
        cards.append(
            Card("Adversarial validation", items, note + " That is near chance." * (not is_clear), size="full")
        )
        if is_clear and not drifting:
            aucs = dict.fromkeys(sorted(gains, key=lambda name: -gains[name])[:2], auc)
            (missed if sample.folds.kind.name == "random" else imitated).extend(aucs)
    findings = _findings(sample, aucs, imitated, missed)
    method += f", without {listed(sample.split_by)}" if sample.split_by else ""
    return Drift(auc, method, _verdict(sample, imitated, missed), cards, findings)


def _drift_in_folds(sample: Sample, profile: Profile) -> float:
    """The most that the column tells validation rows from training rows, in the last few splits."""
    if sample.folds.kind.name == "random":
        return 0.5
    bins, is_held, aucs = profile.bins[~sample.is_test], sample.is_held[~sample.is_test], [0.5]
    for roles in sample.folds.roles[-SPLITS_COMPARED:, sample.train]:
        if (used := roles != NEITHER).any():
            aucs.append(separation(bins[used], roles[used] == VALID, is_held[used]))
    return max(aucs)


def _column_card(sample: Sample, shown: list[Profile], in_folds: dict[Profile, float], imitated: list[str]) -> Card:
    rows = []
    for profile in shown:
        tag = "imitated" if profile.name in imitated else "not imitated" * ("drift" in profile.flags)
        name = Cell(shorten(profile.name), tag="splits the folds" if profile.name in sample.split_by else tag)
        aucs = [Cell(f"{auc:.2f}", auc, [max(2 * auc - 1, 0)]) for auc in (profile.drift, in_folds[profile])]
        rows.append((name, *aucs, _difference(sample, profile)))
    note = "The AUC with which a column tells test rows, or validation rows, from training rows: 0.5 is not at all."
    table = Table(["Column", "Test", "Validation", "Train → test"], rows, wide=True)
    return Card("Column by column", [table], f"{note} {sample.coverage}".strip(), size="full")


def _difference(sample: Sample, profile: Profile) -> str:
    """The plainest way in which the column differs."""
    train, test = (side[~np.isnan(side)] for side in np.split(profile.values, [len(sample.train)]))
    if abs(profile.blank_train - profile.blank_test) >= 0.1 or not (len(train) and len(test)):
        return f"blank in {percent(profile.blank_train)} → {percent(profile.blank_test)}"
    if profile.unseen >= 0.1:
        return f"{percent(profile.unseen)} of test rows have a new level"
    if profile.is_category:
        shares = [
            np.bincount(side.astype(int), minlength=int(np.nanmax(profile.values)) + 1) / len(side)
            for side in (train, test)
        ]
        level = np.abs(shares[0] - shares[1]).argmax()
        name = shorten(sample.columns[profile.name].array.categories[level], 24)
        return f"{name} in {percent(shares[0][level])} → {percent(shares[1][level])}"
    if profile.distinct <= 4 and profile.kind == "number":
        return f"mean {spelt(train.mean())} → {spelt(test.mean())}"
    medians = [spelt(np.median(side), profile.kind == "date") for side in (train, test)]
    return f"median {'length ' * (profile.kind == 'text')}{medians[0]} → {medians[1]}"


def _verdict(sample: Sample, imitated: list[str], missed: list[str]) -> str:
    sentences = [f"The folds split by {listed(sample.split_by)}."] if sample.split_by else []
    if imitated:
        sentences.append(f"Test rows differ from training rows in {listed(imitated)}, and so do validation rows.")
    if missed:
        sentences.append(f"Test rows differ in {listed(missed)}, which the folds do not imitate.")
    if not (imitated or missed):
        sentences.append(
            f"No {'other' if sample.split_by else 'single'} column that was checked tells test from train."
        )
    return " ".join([*sentences, *sample.folds.doubts])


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


def _findings(sample: Sample, aucs: dict[str, float], imitated: list[str], missed: list[str]) -> list[Finding]:
    def text(names: list[str]) -> str:
        return f"Test rows differ from training rows in {listed(names)} (AUC {aucs[names[0]]:.2f})."

    findings = []
    if missed:
        setting = sample.drop_setting(missed[:1])
        response = "The folds do not imitate this, so the test score may differ from the estimate."
        response += f" To do without {shorten(missed[0])}:" * bool(setting)
        findings.append(Finding("drift", text(missed), response, setting, serious=True))
    if imitated:
        response = "Validation rows differ in the same way, so the estimate allows for it."
        findings.append(Finding("imitated drift", text(imitated), response))
    return findings
