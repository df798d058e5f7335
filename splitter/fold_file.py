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
from medalist.splitter.base import check_roles, resolve_splitter
from medalist.splitter.columns import is_date, to_span
from medalist.splitter.fold_table import FoldTable, damaged
from medalist.splitter.folds import FoldKind, Folds
from medalist.splitter.overlap import describe_kind, observed_kind


def settle_folds(
    competition: Competition, path: Path, splitter: Any = None, adopt: Path | None = None, seed: int = 0
) -> Folds:
    """The folds in `path`. If there are none yet, they are adopted from another file or made, and written there."""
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
        if read_folds(adopt, competition).key_by_id != folds.key_by_id:
            raise InputError(f"{adopt} has other folds than {path}, which is in use. To adopt them, {afresh}")
        return folds
    is_new = describe(splitter) not in (describe(AutomaticSplitter()), origin["splitter"])
    if is_new and splitter.split(competition, origin["seed"]).key != folds.key:
        raise InputError(
            f"The splitter {splitter!r} does not give the folds in {path} ({folds.reason.rstrip('.')}). "
            f"Unset it to keep them. To change them, {afresh}"
        )
    return folds


def read_folds(path: Path, competition: Competition) -> Folds:
    """The folds of a fold file or a plain `id,fold` file, aligned by id to the training rows."""
    return _read(Path(path), competition)[0]


def _write(path: Path, competition: Competition, folds: Folds, origin: dict[str, Any]) -> None:
    gap, horizon = folds.kind.lengths()
    about = {
        "kind": asdict(folds.kind) | {"gap": gap, "horizon": horizon},
        **origin,
        "reason": folds.reason,
        "rows": competition.n_train,
        "labels_key": _labels_key(competition),
        "folds_key": folds.key_by_id,
    }
    FoldTable(competition.train_ids, folds.roles, about).write(path)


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
    roles = table.roles
    if len(ids) != len(table.ids) or not (ids.array == table.ids.array).all():
        lines = pd.Index(row_tickets(table.ids)).get_indexer(tickets)
        if len(absent := ids[lines < 0]):
            raise misfit(f"it lacks {len(absent):,} of the training ids, such as {absent.iloc[0]!r}")
        if about and len(gone := table.ids.drop(lines)):
            raise misfit(f"{len(gone):,} of its ids, such as {gone.iloc[0]!r}, are not among the training rows")
        roles = roles[:, lines]
    check_roles(roles, f"The fold file {path}")

    if not about:
        kind = observed_kind(competition, roles)
        reason = f"Adopted from {path.name}: {describe_kind(kind, competition)}."
        return Folds.of(competition, roles, kind, reason, tickets), {"splitter": None, "seed": 0}
    if about["labels_key"] != _labels_key(competition):
        raise misfit(f"the labels in {', '.join(competition.task.targets)} are not those that it was made for")
    try:
        folds = Folds.of(competition, roles, _kind(about["kind"], competition), about["reason"], tickets)
    except InputError as error:
        raise misfit(f"a column that it splits by is gone or changed ({str(error).split('. ')[0]})") from error
    except (KeyError, TypeError) as error:
        raise damaged(path, "its kind cannot be read") from error
    if folds.key_by_id != about["folds_key"]:
        raise damaged(path, "its folds are not those that were written")
    return folds, {"splitter": about["splitter"], "seed": about["seed"]}


def _kind(stored: dict[str, Any], competition: Competition) -> FoldKind:
    kind = FoldKind(**stored)
    dated = kind.time is not None and is_date(competition, kind.time)
    gap, horizon = (to_span(length, dated) for length in kind.lengths())
    return replace(kind, group=tuple(kind.group), gap=gap, horizon=horizon)


def _labels_key(competition: Competition) -> str:
    """Of each id's labels as spelt, so that it outlives a change of metric or task, or of the order of rows."""
    task, labels = competition.task, competition.labels
    if task.kind != "regression" and len(task.targets) == 1:
        spelt = pd.Series(task.classes)
        numbers = pd.to_numeric(spelt, errors="coerce").fillna(spelt.rank())
        labels = numbers.to_numpy(np.float64)[labels.astype(np.intp)]
    # Seven digits are enough, and CSV parsers disagree about the last one.
    fraction, exponent = np.frexp(labels[:, np.argsort(task.targets)] + 0.0)
    return lasting_key(np.ldexp(fraction.astype(np.float32).astype(np.float64), exponent)[competition.id_order])
