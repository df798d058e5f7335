"""The section that draws each column, and the findings about single columns."""

from dataclasses import replace

import numpy as np

from medalist.report.data.profile import RARE_ROWS, Profile
from medalist.report.data.sample import Sample
from medalist.report.parts import (
    Card,
    Cell,
    Chart,
    Finding,
    Section,
    Table,
    listed,
    number,
    percent,
    share_cell,
    shorten,
)
from medalist.report.plots import histogram, trend

MOST_LEVELS = 8
NEARLY_ALL = 0.99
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


def column_findings(sample: Sample, profiles: list[Profile]) -> list[Finding]:
    """Say what stands out in single columns: leaks, blanks, rare levels and tails."""
    findings = []
    if leaks := [profile for profile in profiles if "leak" in profile.flags]:
        names = [profile.name for profile in leaks]
        text = (
            f"{listed(names)} may leak the target: {'it' if len(names) == 1 else 'each'} alone explains "
            f"{percent(min(profile.strength for profile in leaks))} of its variance{' or more' * (len(names) > 1)}."
        )
        # A strong column that looks the same in the test file is most likely just a good one.
        is_serious = any(profile.strength >= NEARLY_ALL or "drift" in profile.flags for profile in leaks)
        response = "The models use it. If the test rows do not hold the same information, leave it out:"
        findings.append(Finding("leak", text, response, sample.drop_setting(names), is_serious))
    for flag, (text, response) in ROUTINE.items():
        if names := [profile.name for profile in profiles if flag in profile.flags]:
            findings.append(Finding(flag, f"{text}: {listed(names)}.", response))
    return findings


def column_section(sample: Sample, profiles: list[Profile], most: int) -> Section:
    """List the columns, and draw at most `most` of them: the strongest, and those that drift."""
    ordered = sorted(profiles, key=lambda profile: ("drift" not in profile.flags, -profile.strength))
    strongest = sorted(profiles, key=lambda profile: -profile.strength)
    drawn = list(dict.fromkeys([*strongest[: most * 3 // 4], *ordered]))[:most]
    cards = [_card(sample, profile) for profile in sorted(drawn, key=lambda profile: -profile.strength)]
    note = "Strongest first; pairs of figures are train / test. " + (
        f"{len(drawn)} of {len(profiles):,} are drawn. " if len(drawn) < len(profiles) else ""
    )
    return Section("Columns", [_overview(sample, strongest), *cards] if profiles else [], note + sample.coverage)


def _overview(sample: Sample, profiles: list[Profile]) -> Card:
    header = ["Column", "Kind", "Explains", "Drift AUC", "Distinct", "Blank in train", "Blank in test", "Notes"]
    rows = [
        (
            shorten(profile.name),
            profile.kind,
            share_cell(profile.strength),
            Cell(f"{profile.drift:.2f}", profile.drift),
            Cell(_distinct(sample, profile), profile.distinct),
            Cell(percent(profile.blank_train), profile.blank_train),
            Cell(percent(profile.blank_test), profile.blank_test),
            ", ".join(profile.flags),
        )
        for profile in profiles[:MOST_LISTED]
    ]
    title = f"The {MOST_LISTED:,} strongest columns" if len(profiles) > MOST_LISTED else "At a glance"
    note = "Explains: the share of the target's variance that the column predicts alone. A text counts by its length."
    return Card(title, [Table(header, rows, sortable=True, wide=True)], note, size="full")


def _distinct(sample: Sample, profile: Profile) -> str:
    """A count from a sample is only a lower bound."""
    return f"{profile.distinct:,}{'' if sample.has_all_rows or profile.train_counts is not None else '+'}"


def _card(sample: Sample, profile: Profile) -> Card:
    facts = [profile.kind, f"{_distinct(sample, profile)} {'levels' if profile.is_category else 'values'}"]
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
        names = (shape.x_title or profile.name, profile.outcome)
        line = trend(train, sample.outcomes[profile.outcome], min(12, sample.bin_count), names, profile.kind == "date")
        shape.x_range = np.asarray(shape.layers[0].x)[[0, -1]].tolist()
        items.append(replace(shape, layers=[line], y_title=shorten(profile.outcome), height=110))
        shape.x_title = ""
    if profile.kind == "text":
        known = np.flatnonzero(~np.isnan(profile.values))
        by_length = known[np.argsort(profile.values[known])]
        examples = sample.columns[profile.name].iloc[by_length[len(known) * np.array([1, 5, 9]) // 10]]
        items += [shorten(text, 160) for text in dict.fromkeys(examples)]
    return items


def _levels(sample: Sample, profile: Profile) -> Table:
    """The commonest levels, and the rest in three groups: rare, test-only and other."""
    known = ~np.isnan(profile.values)
    levels, positions, sizes = np.unique(profile.values[known], return_inverse=True, return_counts=True)
    top = np.argsort(-sizes, kind="stable")[:MOST_LEVELS]
    counts = profile.train_counts
    in_train = np.full(len(levels), RARE_ROWS) if counts is None else counts[levels.astype(int)]
    if profile.is_category:
        spelt = sample.columns[profile.name].array.categories[levels[top].astype(int)]
    else:
        top = np.sort(top)
        spelt = [number(level) for level in levels[top]]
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
    rows = [
        (
            names[group],
            Cell(" / ".join(_whole_percent(share) for share in shares[group]), bars=shares[group].tolist()),
            Cell(number(sums[group] / train[group] if train[group] else None, 3), 0),
        )
        for group in np.flatnonzero(train + test)
    ]
    return Table(["Level", "Train / test", shorten(profile.outcome, 32)], rows)


def _whole_percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"
