"""Predictions in and out: teammates' folders and plain CSV files. What comes in is data; none of it is run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.model.trials.dropped import Dropped
from medalist.model.trials.store import TrialStore, read_record
from medalist.model.trials.trial import Predictions, Trial
from medalist.runtime.errors import InputError
from medalist.runtime.keys import content_key

SPLIT_COLUMNS = ("split", "fold")


@dataclass(frozen=True)
class Merged:
    """What merging a folder came to.

    Args:
        added: The new trials.
        known: How many were here already.
        left_out: How many are damaged, outdated, dropped, unfinished, or from the teammate's own earlier folds.
    """

    added: list[Trial]
    known: int
    left_out: int


def merge_folder(store: TrialStore, folder: Path) -> Merged:
    """Copy the finished trials of a teammate's output `folder` into `store`, and take over their word on known ones."""
    if not (folder / "trials").is_dir():
        raise InputError(f"{folder} has no trials folder. Give a teammate's output folder.")
    paths = sorted(path for path in (folder / "trials").glob("[!.]*.json") if path.is_file())
    finished = [trial for trial in map(read_record, paths) if trial and trial.status == "finished"]
    ours = store.alignment.fingerprint
    fitting = [trial for trial in finished if store.alignment.splits_shared(trial.fingerprint)]
    if finished and not fitting:
        theirs = max(finished, key=lambda trial: trial.finished_at).fingerprint
        differing = [part for part in ours if theirs.get(part) != ours[part]]
        fix = "Agree on one fold file with --folds" if differing == ["folds"] else "Use the same files, target and task"
        cause = "training ids" if "training ids" in differing else " and ".join(differing)
        raise InputError(f"The trials in {folder} were made with other {cause} than these. {fix}, and run them again.")
    added, known, dropped = [], 0, Dropped(store.folder.parent)
    for trial in sorted(fitting, key=lambda trial: trial.level):
        trial.origin = trial.origin or str(folder)
        if (own := store.get(trial.key)) and own.status == "finished":
            known += 1
            if own.provenance.get("teammate") or (own.origin and own.kind != "imported"):
                store.mark(own, f"it is outdated or dropped in {folder}" * trial.outdated)
        elif not (trial.outdated or trial in dropped) and (predictions := _sound_predictions(store, trial, folder)):
            trial.provenance["teammate"] = str(folder)
            added.append(store.add(trial, predictions))
    offered = {trial.key for trial in fitting}
    imported = {trial.learner for trial in fitting if trial.kind == "imported"}
    for own in store.all():
        if own.provenance.get("teammate") == str(folder) and own.learner in imported and own.key not in offered:
            store.mark(own, f"in {folder} it was replaced")
    return Merged(added, known, len(paths) - len(added) - known)


def _sound_predictions(store: TrialStore, trial: Trial, folder: Path) -> Predictions | None:
    """A teammate's predictions, if they are whole and all that they build on is here."""
    if not all((member := store.get(key)) and member.level < trial.level for key in trial.members):
        return None
    try:
        n_splits = store.alignment.splits_shared(trial.fingerprint)
        predictions = store.read_predictions(folder / "trials" / f"{trial.key}.npz", n_splits)
    except InputError:
        return None
    low, high = (-1e-6, 1 + 1e-6) if store.competition.task.predicts_probabilities else (-np.inf, np.inf)
    splits, by_split = store.folds.scored_splits, predictions.test_by_split
    validated = np.unique(splits[~np.isnan(predictions.valid).all(axis=1)])  # The other splits are blank throughout.
    arrays = [predictions.valid[np.isin(splits, validated)], predictions.test]
    arrays += [] if by_split is None else [by_split[validated]]
    is_sound = len(validated) and all(((low < values) & (values < high)).all() for values in arrays)
    return predictions if is_sound else None


def finished_trials(store: TrialStore, names: Sequence[str]) -> list[Trial]:
    """The trials of these `names` in `store`, or with none all usable ones. Each has predictions."""
    trials = [store.named(name) for name in ([names] if isinstance(names, str) else names)] or store.usable()
    if not trials:
        others = " Outdated ones must be named; `medalist leaderboard` lists them." * bool(store.all())
        raise InputError(f"{store.folder.parent} has no current trial, so there are no predictions to write.{others}")
    for trial in trials:
        if trial.load is None:
            raise InputError(f"{trial.name} has no predictions, since it did not finish: {trial.reason}")
    return trials


def prediction_tables(store: TrialStore, trial: Trial) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The out-of-fold and the test predictions by id, in the form that `import_tables` reads."""
    competition, folds, predictions = store.competition, store.folds, trial.predictions
    names = list(competition.task.prediction_names)
    in_units = competition.task.in_units
    valid, test = (pd.DataFrame(in_units(v), columns=names) for v in (predictions.valid, predictions.test))
    valid.insert(0, "split", folds.scored_splits, allow_duplicates=True)
    for table, ids in ((valid, competition.train_ids.take(folds.scored_rows)), (test, spelt_test_ids(competition))):
        table.insert(0, str(competition.ids.name), ids.to_numpy(), allow_duplicates=True)
    return valid.dropna(), test


def import_tables(store: TrialStore, valid: pd.DataFrame, test: pd.DataFrame, name: str, origin: str) -> Trial:
    """Store an outside model's predictions as a trial. Each table has the id, then a column per target or class.

    Args:
        store: Where it goes.
        valid: The out-of-fold predictions, which may name each row's split or fold.
        test: The test predictions.
        name: What the leaderboard calls it.
        origin: Where it came from.
    """
    competition, folds = store.competition, store.folds
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"The name {name!r} may hold only letters, digits, dots and dashes. Give another with --name.")
    ids = competition.train_ids.take(folds.scored_rows).to_numpy()
    split_column = next((column for column in valid if str(column).lower() in SPLIT_COLUMNS), None)
    if len(set(ids)) < len(ids):
        if split_column is None:
            raise InputError("These folds validate a row more than once, so the out-of-fold file needs a split column.")
        wanted = pd.MultiIndex.from_arrays([ids, folds.scored_splits.astype(str)])
        given = pd.MultiIndex.from_arrays([_ids(valid, competition), valid[split_column].astype(str)])
        valid = _aligned(valid, given, wanted, competition.train_ids, "out-of-fold")
    else:
        valid = _aligned(valid, _ids(valid, competition), pd.Index(ids), competition.train_ids, "out-of-fold")
    if split_column is not None:
        _check_splits(valid[split_column].to_numpy(), folds.scored_splits, ids)
    test_ids = spelt_test_ids(competition)
    test = _aligned(test, _ids(test, competition), pd.Index(test_ids), test_ids, "test")
    predictions = Predictions(_values(valid, competition, "out-of-fold"), _values(test, competition, "test"))
    key = content_key(name, store.alignment.fingerprint, predictions.valid, predictions.test)
    return store.get(key) or store.add(Trial(key, name, "imported", origin=origin), predictions)


def spelt_test_ids(competition: Competition) -> pd.Series:
    """As the submission spells them, where it names each row: a test file without ids has no others that users know."""
    layout = competition.layout
    spelt = list(layout.ids.values())[layout.has_index :]
    if len(spelt) != 1 or not np.array_equal(np.sort(layout.order), np.arange(competition.n_test)):
        return competition.test_ids
    return spelt[0].take(np.argsort(layout.order)) if spelt[0].is_unique else competition.test_ids


def _id_column(table: pd.DataFrame, competition: Competition) -> str:
    return next((c for c in table if str(c).lower() == str(competition.ids.name).lower()), table.columns[0])


def _ids(table: pd.DataFrame, competition: Competition) -> pd.Index:
    return pd.Index(table[_id_column(table, competition)].astype(str))


def _aligned(table: pd.DataFrame, given: pd.Index, wanted: pd.Index, known: pd.Series, side: str) -> pd.DataFrame:
    if not given.is_unique:
        raise InputError(f"The {side} predictions list the id {given[given.duplicated()][0]!r} more than once.")
    places, ids = given.get_indexer(wanted), given.get_level_values(0)
    if len(absent := wanted[places < 0]):
        raise InputError(f"The {side} predictions lack {len(absent):,} ids, such as {absent[0]!r}. Predict every row.")
    if len(strange := ids[~ids.isin(known)]):
        raise InputError(f"The {side} predictions have {len(strange):,} ids of other data, such as {strange[0]!r}.")
    return table.take(places)


def _check_splits(theirs: np.ndarray, ours: np.ndarray, ids: np.ndarray) -> None:
    """The same partition under any numbering."""
    differs = pd.factorize(theirs)[0] != pd.factorize(ours)[0]
    if differs.any():
        raise InputError(
            f"The out-of-fold predictions were made on other folds: they group the id {ids[differs.argmax()]!r} "
            "with other rows than folds.csv does. Make them again on folds.csv."
        )


def _values(table: pd.DataFrame, competition: Competition, side: str) -> np.ndarray:
    task, names = competition.task, list(competition.task.prediction_names)
    bookkeeping = (*SPLIT_COLUMNS, _id_column(table, competition).lower())
    offered = [str(column) for column in table if str(column).lower() not in bookkeeping]
    if len(offered) != task.width:
        raise InputError(f"The {side} predictions have the columns {offered}. Give just one for each of {names}.")
    if task.width > 1:  # Classes may share a prefix, as in predict_0.
        prefixes = [column.removesuffix(names[0]) for column in offered if column.endswith(names[0])]
        named = ([prefix + name for name in names] for prefix in prefixes)
        if not (offered := next((columns for columns in named if set(columns) == set(offered)), [])):
            raise InputError(f"The columns of the {side} predictions must be named after {names}.")
    values = table[offered].apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        cell = table[offered[column]].iloc[row]
        raise InputError(f"The {side} predictions have {cell!r} in the column {offered[column]}, not a number.")
    if task.predicts_probabilities and not (values.min() >= 0 and values.max() <= 1):
        raise InputError(f"The {side} predictions run from {values.min():g} to {values.max():g}. Give probabilities.")
    return task.from_units(values)
