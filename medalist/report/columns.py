"""The section that draws each column, and the findings about single columns."""

from dataclasses import replace

import numpy as np

from medalist.report.parts import Card, Cell, Chart, Finding, Section, Table, counted, listed, number, percent, shorten
from medalist.report.plots import histogram, trend
from medalist.report.profile import RARE_ROWS, Profile
from medalist.report.sample import Sample

MOST_LEVELS = 8
MOST_LISTED = 1000

# For each flag: what is said of its columns, and what medalist does about it.
ROUTINE = {
    "blanks": (
        "Blank in 5% of rows or more",
        "Trees take blanks as they are; other learners get a filled value and a column that marks it.",
    ),
    "test-only levels": (
        "Levels that only test rows have",
        "Categories are coded over both files, and a target encoding treats a new level as average.",
    ),
    "rare levels": (
        f"Many rows in levels with under {RARE_ROWS} rows",
        "A target encoding shrinks rare levels towards the overall mean.",
    ),
    "long tail": ("Long tails", "Tails are squashed for linear models and networks; trees do not mind them."),
    "outliers": ("Far outliers", "They are kept, and squashed for linear models and networks."),
}


def column_findings(profiles: list[Profile]) -> list[Finding]:
    findings = []
    if leaks := [profile for profile in profiles if "leak" in profile.flags]:
        names = [profile.name for profile in leaks]
        text = (
            f"{listed(names)} may leak the target: {'it' if len(names) == 1 else 'each'} alone explains "
            f"{percent(min(profile.strength for profile in leaks))} of its variance{' or more' * (len(names) > 1)}."
        )
        response = "The models use it. If the test rows do not hold the same information, leave it out:"
        findings.append(Finding("leak", text, response, f"Settings(drop={names!r})", serious=True))
    for flag, (text, response) in ROUTINE.items():
        if names := [profile.name for profile in profiles if flag in profile.flags]:
            findings.append(Finding(flag, f"{text}: {listed(names)}.", response))
    return findings


def column_section(sample: Sample, profiles: list[Profile], most: int) -> Section:
    ordered = sorted(profiles, key=lambda profile: ("drift" not in profile.flags, -profile.strength))
    strongest = sorted(profiles, key=lambda profile: -profile.strength)
    drawn = list(dict.fromkeys([*strongest[: most * 3 // 4], *ordered]))[:most]
    cards = [_card(sample, profile) for profile in sorted(drawn, key=lambda profile: -profile.strength)]
    note = "Strongest first; pairs of figures are train / test. " + (
        f"{len(drawn)} of {len(profiles):,} are drawn. " if len(drawn) < len(profiles) else ""
    )
    return Section("Columns", [_overview(strongest), *cards] if profiles else [], note + sample.coverage)


def _overview(profiles: list[Profile]) -> Card:
    header = ["Column", "Kind", "Explains", "Drift AUC", "Distinct", "Blank in train", "Blank in test", "Notes"]
    rows = [
        (
            shorten(profile.name),
            profile.kind,
            Cell(percent(profile.strength), profile.strength, [profile.strength]),
            Cell(f"{profile.drift:.2f}", profile.drift),
            profile.distinct,
            Cell(percent(profile.blank_train), profile.blank_train),
            Cell(percent(profile.blank_test), profile.blank_test),
            ", ".join(profile.flags),
        )
        for profile in profiles[:MOST_LISTED]
    ]
    title = f"The {MOST_LISTED:,} strongest columns" if len(profiles) > MOST_LISTED else "At a glance"
    note = "Explains: the share of the target's variance that the column predicts alone. A text counts by its length."
    return Card(title, [Table(header, rows, sortable=True)], note, size="full")


def _card(sample: Sample, profile: Profile) -> Card:
    facts = [profile.kind, counted(profile.distinct, "level" if profile.is_category else "value")]
    if profile.blank_train or profile.blank_test:
        facts.append(f"{percent(profile.blank_train)} / {percent(profile.blank_test)} blank")
    if profile.unseen:
        facts.append(f"{percent(profile.unseen)} of test rows have a new level")
    has_levels = profile.is_category or (profile.kind == "number" and profile.distinct <= 4)
    items = [_levels(sample, profile)] if has_levels else _distribution(sample, profile)
    return Card(shorten(profile.name), items, " · ".join(facts), profile.flags, "third")


def _distribution(sample: Sample, profile: Profile) -> list[Chart | Table | str]:
    train, test = profile.values[~sample.is_test], profile.values[sample.is_test]
    if not np.isfinite(profile.values).any():
        return []
    shape = histogram(train, test, profile.kind == "date", "characters" if profile.kind == "text" else "")
    items: list[Chart | Table | str] = [shape]
    if np.isfinite(train).any():
        line = trend(train, sample.outcomes[profile.outcome], min(12, sample.bin_count))
        shape.x_range = np.asarray(shape.layers[0].x)[[0, -1]].tolist()
        items.append(replace(shape, layers=[line], y_title=shorten(profile.outcome), height=110))
        shape.x_title = ""
    if profile.kind == "text":
        known = np.flatnonzero(~np.isnan(profile.values))
        by_length = sample.rows[known[np.argsort(profile.values[known])]]
        examples = sample.competition.rows[profile.name].iloc[by_length[len(known) * np.array([1, 5, 9]) // 10]]
        items += [shorten(text, 160) for text in dict.fromkeys(examples)]
    return items


def _levels(sample: Sample, profile: Profile) -> Table:
    """The commonest levels, and the rest in three groups: rare, test-only and other."""
    known = ~np.isnan(profile.values)
    levels, positions, sizes = np.unique(profile.values[known], return_inverse=True, return_counts=True)
    top = np.argsort(-sizes, kind="stable")[:MOST_LEVELS]
    if profile.train_counts is None:
        top, in_train = np.sort(top), np.full(len(levels), RARE_ROWS)
        spelt = [number(level) for level in levels[top]]
    else:
        in_train = profile.train_counts[levels.astype(int)]
        spelt = sample.competition.rows[profile.name].array.categories[levels[top].astype(int)]
    group_of = len(top) + np.select([in_train == 0, in_train < RARE_ROWS], [2, 1], 0)
    group_of[top] = np.arange(len(top))
    names = [
        Cell(shorten(name, 24), tag="test only" if count == 0 else "rare" if count < RARE_ROWS else "")
        for name, count in zip(spelt, in_train[top], strict=True)
    ] + [Cell("", tag=tag) for tag in ("others", "rare", "test only", "blank")]
    groups = np.full(len(known), len(names) - 1)
    groups[known] = group_of[positions]

    train, test = (np.bincount(groups[side], minlength=len(names)) for side in (~sample.is_test, sample.is_test))
    sums = np.bincount(groups[~sample.is_test], sample.outcomes[profile.outcome], minlength=len(names))
    shares = np.array([train / train.sum(), test / max(test.sum(), 1)]).T
    lengths = (shares / (shares[: len(top)].max(initial=0) or 1)).clip(max=1)
    rows = [
        (
            names[group],
            Cell(" / ".join(f"{share:.0%}" for share in shares[group]), bars=lengths[group].tolist()),
            Cell(number(sums[group] / train[group] if train[group] else None, 3), 0),
        )
        for group in np.flatnonzero(train + test)
    ]
    return Table(["Level", "Train / test", shorten(profile.outcome, 32)], rows)
