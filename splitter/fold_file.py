"""The fold file's life: made once, checked against the data on every run, and never silently remade."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.runtime.errors import InputError
from medalist.runtime.keys import lasting_key
from medalist.runtime.spec import describe
from medalist.splitter.assignment import row_tickets
from medalist.splitter.automatic import AutomaticSplitter
from medalist.splitter.base import Splitter, check_queries, check_roles, resolve_splitter
from medalist.splitter.columns import is_date, times_of, to_span
from medalist.splitter.fold_table import DERIVED, FoldTable, damaged
from medalist.splitter.folds import FoldKind, Folds
from medalist.splitter.observed import describe_kind, observed_kind
from medalist.splitter.shuffled import GivenGroups, KFold, Stratified

_SINCE_FORMAT_2 = ("finer", "within", "near")


def settle_folds(
    competition: Competition, path: Path, splitter: Any = None, adopt: Path | None = None, seed: int = 0
) -> Folds:
    """Return the folds in a file. If there is none yet, they are adopted or made, and written there.

    Splits that are in the file never change. Further repeats, of the splitter or in the adopted file, are appended.

    Args:
        competition: Whose training rows are split.
        path: The fold file.
        splitter: Anything that `resolve_splitter` takes.
        adopt: A teammate's fold file, or a plain file of ids and folds.
        seed: For new folds. A file keeps the seed that it was made with.
    """
    path, splitter = Path(path), resolve_splitter(splitter)
    afresh = f"use another output folder, or delete {path}; old trials are kept, but not mixed with new ones."
    if not path.exists():
        if adopt is not None:
            folds, origin = _read(Path(adopt), competition)
        else:
            folds, origin = splitter.split(competition, seed), {"splitter": describe(splitter), "seed": seed}
        _write(path, competition, folds, origin)
        return folds

    folds, origin = _read(path, competition, f"Restore the data and settings, or {afresh}")
    if adopt is not None:
        wanted, origin = _read(Path(adopt), competition)
        if not _start_alike(wanted, folds):
            raise InputError(f"{adopt} has other folds than {path}, which is in use. To adopt them, {afresh}")
    elif describe(splitter) in (describe(AutomaticSplitter()), _as_described_now(origin["splitter"])):
        return folds
    else:
        makers = _like_the_stored(splitter, folds) if isinstance(splitter, AutomaticSplitter) else ()
        made = (maker.split(competition, origin["seed"]) for maker in (*makers, _with_stored_count(splitter, folds)))
        alike = next((new for new in made if _start_alike(new, folds) and new.kind == folds.kind), None)
        if alike is None:
            raise InputError(
                f"The splitter {splitter!r} does not give the folds in {path} ({folds.reason.rstrip('.')}). "
                f"Unset it to keep them. To change them, {afresh}"
            )
        wanted = replace(folds, roles=alike.roles, key_by_id=alike.key_by_id)
        origin |= {"splitter": describe(splitter)}
    if wanted.n_splits <= folds.n_splits:
        return folds
    _write(path, competition, wanted, origin)
    return wanted


def read_folds(path: Path, competition: Competition) -> Folds:
    """Return the folds of a file, aligned by id to the training rows.

    Args:
        path: A fold file, or a plain file of ids and folds.
        competition: Whose training rows the file must cover.

    Example:
        folds = read_folds("output/folds.csv", project.competition)
    """
    return _read(Path(path), competition)[0]


def _start_alike(one: Folds, other: Folds) -> bool:
    """Whether the two are equal, or one is the other with further repeats."""
    shared = min(one.n_splits, other.n_splits)
    is_cut_short = one.n_splits != other.n_splits and "time" in (one.kind.name, other.kind.name)
    return not is_cut_short and np.array_equal(one.roles[:shared], other.roles[:shared])


def _with_stored_count(splitter: Splitter, folds: Folds) -> Splitter:
    """An unset number of folds means the file's, even if the default has changed since it was made."""
    is_unset = isinstance(splitter, KFold | AutomaticSplitter) and splitter.folds is None
    return splitter.replace(folds=len(folds.repeats[0])) if is_unset and folds.repeats else splitter


def _like_the_stored(automatic: AutomaticSplitter, folds: Folds) -> list[Splitter]:
    """What the automatic choice was when the file was made. A new test file might lead to another."""
    kind, count = folds.kind, automatic.folds or (len(folds.repeats[0]) if folds.repeats else None)
    if kind.name == "time":
        return []
    if folds.groups is None:
        return [Stratified(folds=count, repeats=automatic.repeats)]
    return [GivenGroups(folds.groups, kind, folds=count, repeats=automatic.repeats)]


def _as_described_now(stored: dict[str, Any] | None) -> Any:
    """A stored splitter under its present name, with the defaults of the arguments that it has gained."""
    if stored is None:
        return None
    name = {"Splitter.Automatic": "Splitter.AutomaticSplitter"}.get(stored["$spec"], stored["$spec"])
    gained: dict[str, dict[str, Any]]
    gained = {"Splitter.AutomaticSplitter": {"repeats": 1}, "Splitter.TimeWindows": {"within": []}}
    return gained.get(name, {}) | stored | {"$spec": name}


def _write(path: Path, competition: Competition, folds: Folds, origin: dict[str, Any]) -> None:
    kind, derived = folds.kind, {}
    if kind.near and folds.groups is not None:
        derived["medalist_group"] = folds.groups.astype(np.float64)
    if folds.times is not None:
        is_plain = not kind.finer and not kind.within
        plain = times_of(competition, kind.time_columns)[: competition.n_train]
        if not (is_plain and np.array_equal(plain, folds.times, equal_nan=True)):
            derived["medalist_time"] = folds.times
    gap, horizon = kind.lengths()
    described = {name: value for name, value in asdict(kind).items() if value or name not in _SINCE_FORMAT_2}
    about = {
        "kind": described | {"gap": gap, "horizon": horizon},
        **origin,
        "reason": folds.reason,
        "doubts": folds.doubts,
        "rows": competition.n_train,
        "labels_key": _labels_key(competition),
        "folds_key": folds.key_by_id,
        **({"derived_key": _derived_key(derived, competition)} if derived else {}),
    }
    FoldTable(competition.train_ids, folds.roles, about, derived).write(path)


def _derived_key(derived: dict[str, np.ndarray], competition: Competition) -> str:
    return lasting_key(np.nan_to_num(np.array([values[competition.id_order] for values in derived.values()])) + 0.0)


def _read(
    path: Path, competition: Competition, remedy: str = "Use the training file and target that it was made for."
) -> tuple[Folds, dict[str, Any]]:
    """The folds, and the splitter and seed that made them."""

    def misfit(cause: str) -> InputError:
        return InputError(f"The fold file {path} does not fit the data: {cause}. {remedy}")

    table = FoldTable.read(path, str(competition.ids.name))
    about = table.about
    if about and len(table.ids) != about["rows"]:
        raise damaged(path, f"it has {len(table.ids):,} of its {about['rows']} rows")
    if not about and len(twice := table.ids[table.ids.duplicated()]) and competition.train_ids.is_unique:
        raise InputError(f"The fold file {path} lists the id {twice.iloc[0]!r} more than once. Give each id one line.")

    tickets, ids = row_tickets(competition.train_ids), competition.train_ids.astype(str)
    roles, derived = table.roles, table.derived
    if len(ids) != len(table.ids) or not (ids.array == table.ids.array).all():
        lines = pd.Index(row_tickets(table.ids)).get_indexer(tickets)
        if len(absent := ids[lines < 0]):
            raise misfit(f"it lacks {len(absent):,} of the training ids, such as {absent.iloc[0]!r}")
        if about and len(gone := table.ids.drop(lines)):
            raise misfit(f"{len(gone):,} of its ids, such as {gone.iloc[0]!r}, are not among the training rows")
        roles, derived = roles[:, lines], {name: values[lines] for name, values in derived.items()}
    check_roles(roles, f"The fold file {path}")
    check_queries(competition, roles, f"The fold file {path}", remedy)

    if not about:
        kind = observed_kind(competition, roles)
        reason = f"Adopted from {path.name}: {describe_kind(kind, competition)}."
        return Folds.of(competition, roles, kind, reason, tickets), {"splitter": None, "seed": 0}
    if about["labels_key"] != _labels_key(competition):
        raise misfit(f"the labels in {', '.join(competition.task.targets)} are not those that it was made for")
    if about.get("derived_key") != (_derived_key(derived, competition) if derived else None):
        raise damaged(path, "its groups or times are not those that were written")
    try:
        kind, groups, times = _kind(about["kind"], competition), *map(derived.get, DERIVED)
        doubts = about.get("doubts", ())
        folds = Folds.of(competition, roles, kind, about["reason"], tickets, groups=groups, times=times, doubts=doubts)
    except InputError as error:
        raise misfit(f"a column that it splits by is gone or changed ({str(error).split('. ')[0]})") from error
    except (KeyError, TypeError) as error:
        raise damaged(path, "its kind cannot be read") from error
    if folds.key_by_id != about["folds_key"]:
        raise damaged(path, "its folds are not those that were written")
    return folds, {"splitter": about["splitter"], "seed": about["seed"]}


def _kind(stored: dict[str, Any], competition: Competition) -> FoldKind:
    fields: dict[str, Any] = {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}
    kind = FoldKind(**fields)
    dated = kind.time is not None and is_date(competition, kind.time_columns)
    gap, horizon = (to_span(length, dated) for length in kind.lengths())
    return replace(kind, gap=gap, horizon=horizon)


def _labels_key(competition: Competition) -> str:
    """Of each id's labels as spelt, so that it outlives a change of metric or task, or of the order of rows."""
    task, labels = competition.task, competition.labels
    if task.has_classes and len(task.targets) == 1:
        spelt = pd.Series(task.classes)
        numbers = pd.to_numeric(spelt, errors="coerce").fillna(spelt.rank())
        labels = numbers.to_numpy(np.float64)[labels.astype(np.intp)]
    # Seven digits are enough, and CSV parsers disagree about the last one.
    fraction, exponent = np.frexp(labels[:, np.argsort(task.targets)] + 0.0)
    return lasting_key(np.ldexp(fraction.astype(np.float32).astype(np.float64), exponent)[competition.id_order])
