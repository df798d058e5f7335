"""Inputs that help on the training rows but cannot work on the test rows, being known only after the fact."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from medalist.competition.files.table import listed
from medalist.competition.inference.columns import Typed
from medalist.competition.inference.links import coverage, find_links, follow_all
from medalist.competition.inference.targets import FEW_ROWS
from medalist.competition.task import Task

_CELLS = 2_000_000
"""About how many cells of each file are looked at."""
_MEASURED_ROWS = 3000
_BINS = 32
_PLACEHOLDERS = {"0", "-1", "-9", "-99", "-999", "-9999", "999", "9999", "99999", "no", "n", "none", "unknown", "na"}
_FAINT, _STRONG, _DECISIVE, _PERFECT = 0.01, 0.05, 0.8, 0.98
"""Shares of the target's variance that a column explains."""


@dataclass
class Findings:
    """What the check found.

    Args:
        columns: The columns of the rows that were taken out of the inputs.
        notes: What was left out, a line each.
        doubts: Weaker findings.
    """

    columns: dict[str, pd.Series] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


def remove_leaks(
    typed: Typed,
    ids: pd.Series,
    labels: np.ndarray,
    task: Task,
    n_test: int,
    keep: Collection[str],
    named: Collection[str],
) -> Findings:
    """Take out of `typed` the columns and side tables that cannot work on the test rows.

    Args:
        typed: The columns, with the training rows first and then the test rows.
        ids: The rows' ids, as the side tables have them.
        labels: The training rows' labels.
        task: What they mean.
        n_test: The number of test rows.
        keep: Columns and tables that stay in any case.
        named: The tables that the user named. They stay, since the user's features may need them.
    """
    findings, probe = Findings(), _Probe.of(typed, labels, task, n_test)
    rows = {str(ids.name): ids} | typed.rows
    links = list(find_links(rows, typed.tables, str(ids.name)))
    in_train, in_test = (follow_all(links, rows, chosen, typed.tables) for chosen in (probe.train, probe.test))
    keys = {key for link in links for key in link.keys}

    def judge(name: str, where: str, column: pd.Series, train: np.ndarray, test: np.ndarray) -> bool:
        for is_leak, finding in probe.examine(column, train, test) if name not in keep and name not in keys else ():
            if is_leak:
                findings.notes.append(f"Left out: {name}{where}, which {finding}. To use it, set `keep=[{name!r}]`")
                return True
            findings.doubts.append(f"{name}{where} {finding}. If it is known only afterwards, set `drop=[{name!r}]`")
        return False

    for name, column in list(typed.rows.items()):
        if judge(name, "", column, probe.train, probe.test):
            findings.columns[name] = typed.rows.pop(name)
    for link in links:
        name, table = link.table, typed.tables[link.table]
        (trained, n_trained), (tested, n_tested) = coverage(in_train[name]), coverage(in_test[name])
        finding = f"matches {trained:.0%} of the training rows but {tested:.0%} of the test rows"
        is_evidence = n_tested >= FEW_ROWS and trained * min(n_tested, n_trained) >= 10 and name not in keep
        if link.via is not None and link.via not in typed.tables and name not in keep:
            findings.notes.append(f"Left out: the side table {name}, which is reached only through {link.via}")
        elif is_evidence and tested <= trained / 10 and name not in named:
            findings.notes.append(f"Left out: the side table {name}, which {finding}. To use it, set `keep=[{name!r}]`")
        else:
            if is_evidence and tested < trained / 2:
                findings.doubts.append(f"The side table {name} {finding}, so it helps less there than validation shows")
            for column_name, column in list(table.items()) if name not in keep else ():
                if column_name not in rows and judge(column_name, f" in {name}", column, in_train[name], in_test[name]):
                    del table[column_name]
            continue
        del typed.tables[name]
    if len(findings.doubts) > 5:
        findings.doubts[5:] = [f"Likewise in doubt: {listed(doubt.split()[0] for doubt in findings.doubts[5:])}"]
    return findings


@dataclass
class _Probe:
    """A sample of the training rows in order of time, with their labels, and a sample of the test rows."""

    train: np.ndarray
    test: np.ndarray
    targets: np.ndarray
    is_classification: bool
    period: float
    """The length of the test file in sampled training rows, or infinity if their order says nothing of time."""

    @classmethod
    def of(cls, typed: Typed, labels: np.ndarray, task: Task, n_test: int) -> "_Probe":
        random, n_train = np.random.default_rng(0), len(labels)
        size = int(np.clip(_CELLS // (len(typed.rows) + 1), _MEASURED_ROWS, 20_000))
        train, test = (np.sort(random.choice(n, min(n, size), replace=False)) for n in (n_train, n_test))
        dates = [column for column in typed.rows.values() if column.dtype.kind == "M"]
        if dates:
            times = max((column.to_numpy()[train].view("i8") for column in dates), key=np.median)
            train = train[np.argsort(times, kind="stable")]
        chosen, steps = labels[train], np.diff(labels[train, 0])
        targets = task.ideal(chosen) if task.predicts_probabilities else pd.DataFrame(chosen).rank().to_numpy()
        is_sorted_by_target = (steps >= 0).all() or (steps <= 0).all()
        period = np.inf if is_sorted_by_target and not dates else n_test * len(train) / n_train
        return cls(train, test + n_train, targets[:, :50].astype(float), task.predicts_probabilities, period)

    def examine(self, column: pd.Series, train: np.ndarray, test: np.ndarray) -> Iterator[tuple[bool, str]]:
        """At most one finding, and whether it is a leak. `train` and `test` are rows of `column`, or negative."""
        is_words = isinstance(column.dtype, pd.CategoricalDtype)
        if not is_words and column.dtype.kind not in "fM":
            cells = np.where(column.isna(), np.nan, 1.0)  # Of text, only whether it is there.
        else:
            cells = (column.cat.codes if is_words else column).to_numpy()
        ours, theirs = (_as_floats(cells[rows[rows >= 0]], is_words) for rows in (train, test))
        if len(ours) < FEW_ROWS:
            return
        targets = self.targets if len(ours) == len(train) else self.targets[train >= 0]
        is_evidence = len(theirs) >= FEW_ROWS and len(np.unique(test[test >= 0][:500])) >= FEW_ROWS
        if is_evidence and (found := self._stuck(column, ours, theirs, targets)):
            yield found
        elif is_evidence and np.isinf(theirs).mean() > np.isinf(ours).mean() + 0.4:
            if _explained(ours, targets, is_words) >= _STRONG:
                yield False, f"is blank on {np.isinf(theirs).mean():.0%} of the test rows, far more than in training"
        elif train is not self.train and column.dtype.kind != "M" and len(ours) >= 100:
            # The report measures this for the rows' own columns, but does not see those of side tables.
            step = len(ours) // _MEASURED_ROWS + 1
            if _explained(ours[::step], targets[::step], is_words) >= _PERFECT:
                yield False, "alone predicts the training labels almost perfectly"

    def _stuck(
        self, column: pd.Series, ours: np.ndarray, theirs: np.ndarray, targets: np.ndarray
    ) -> tuple[bool, str] | None:
        """Judge a column that varies in training but has one value, or none, on nearly all test rows."""
        head = np.sort(theirs[:: len(theirs) // 100 + 1])
        value = head[len(head) // 2]
        varies, share = ours != value, np.mean(theirs != value)
        if share > varies.mean() / 10 or varies.mean() * len(theirs) < 10:
            return None
        is_words, is_blank = isinstance(column.dtype, pd.CategoricalDtype), np.isinf(value)
        runs = np.diff(np.flatnonzero(np.r_[True, varies, True])) - 1
        is_later = not is_words and not is_blank and value >= ours[np.isfinite(ours)].max(initial=0) and value > 1
        if not is_blank and (runs.max() >= 0.75 * self.period or column.dtype.kind == "M"):
            return None  # Training has as long a stretch with that value, such as weeks without a holiday.
        spelt = "blank" if is_blank else str(column.cat.categories[int(value)]) if is_words else f"{value:g}"
        is_filler = is_blank or spelt.lower() in _PLACEHOLDERS
        if is_later and not is_filler:
            return None  # Such as the year.
        strength = _explained(ours, targets, is_words)
        is_imputed = not is_words and _is_spread(ours)
        is_leak = (
            (is_blank and share == 0)
            or (strength >= _STRONG and (is_filler or is_imputed))
            or (strength >= _DECISIVE and self.is_classification)
        )
        extent = "all" if share == 0 else f"{1 - share:.0%} of the"
        finding = f"is {spelt} on {extent} test rows but on {1 - varies.mean():.0%} of the training rows"
        return (bool(is_leak), finding) if is_leak or strength >= _FAINT else None


def _is_spread(values: np.ndarray) -> bool:
    """Whether each row has a value of its own, unlike a figure that holds for a whole month or shop."""
    return len(np.unique(values)) > len(values) / 4


def _as_floats(cells: np.ndarray, are_codes: bool) -> np.ndarray:
    """With infinity for a blank, so that blanks equal each other."""
    is_blank = cells < 0 if are_codes else np.isnan(cells)
    return np.where(is_blank, np.inf, cells.view("i8") if cells.dtype.kind == "M" else cells)


def _explained(values: np.ndarray, targets: np.ndarray, are_codes: bool) -> float:
    """The share of the targets' variance that the values' levels or quantiles explain, less what chance would."""
    levels, groups, counts = np.unique(values, return_inverse=True, return_counts=True)
    if not are_codes and len(levels) > _BINS:
        groups = (((counts.cumsum() - counts / 2) * _BINS) // len(values)).astype(int)[groups]
    counts = np.bincount(groups)
    centred, freedom = targets - targets.mean(axis=0), len(values) - np.count_nonzero(counts)
    total = np.square(centred).sum()
    if not total or freedom < len(values) / 2:
        return 0.0
    between = sum((np.bincount(groups, target) ** 2 / np.maximum(counts, 1)).sum() for target in centred.T)
    return float(1 - (1 - between / total) * (len(values) - 1) / freedom)
