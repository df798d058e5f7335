"""The fold file as a table: writing it, and parsing it or a plain `id,fold` file."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from medalist.runtime.errors import InputError
from medalist.runtime.files import atomic
from medalist.splitter.custom import roles_from_folds

FORMAT = 2
"""Format 2 adds columns of derived groups and times. A file without them is written as format 1."""
DERIVED = ("medalist_group", "medalist_time")
ABOUT = "medalist"
"""The last column. Its first cell holds the folds' description as JSON."""
_WORDS = ["", "train", "valid"]


@dataclass(frozen=True, eq=False)
class FoldTable:
    """The contents of a fold file.

    Args:
        ids: Each line's id, as spelt.
        roles: Splits x lines.
        about: The folds' description; None for a file from elsewhere.
        derived: By the names in `DERIVED`, each line's group or time, where no column of the data gives it.
    """

    ids: pd.Series
    roles: np.ndarray
    about: dict[str, Any] | None
    derived: dict[str, np.ndarray] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        """Write the file in one step.

        Args:
            path: Where to.
        """
        words = pa.array([word or None for word in _WORDS])
        about = pa.array([json.dumps({"format": FORMAT if self.derived else 1, **(self.about or {})})])
        columns = [
            pa.array(self.ids.astype(str)),
            *(words.take(split) for split in self.roles),
            *(pa.array(values, from_pandas=True) for values in self.derived.values()),
            pa.concat_arrays([about, pa.nulls(len(self.ids) - 1, pa.string())]),
        ]
        names = [str(self.ids.name or "id"), *(f"split_{split}" for split in range(len(self.roles)))]
        names += [*self.derived, ABOUT]
        with atomic(path) as temporary:
            csv.write_csv(pa.table(columns, names), temporary)

    @classmethod
    def read(cls, path: Path, id_name: str) -> "FoldTable":
        """Parse a fold file, or a plain file of ids and folds.

        Args:
            path: The file.
            id_name: The name of the id column, to find it in a plain file.
        """
        table = _read_text(path)
        if table.shape[1] < 2 or not len(table):
            raise InputError(f"{path} holds no folds. It needs an id column, a fold column and a line for each row.")
        if table.columns[-1] == ABOUT:
            about = _about(table.iloc[:, -1], path)
            derived = {name: _numbers(table.pop(name), path) for name in DERIVED if name in table}
            splits = [_roles_from_words(table.iloc[:, at], path) for at in range(1, table.shape[1] - 1)]
            return cls(table.iloc[:, 0], np.array(splits), about, derived)
        table = table.loc[:, ~table.columns.duplicated()]
        ids = table.pop(next(name for name in (id_name, "id", table.columns[0]) if name in table))
        return cls(ids, _foreign_roles(table, path), None)


def _read_text(path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise InputError(f"There is no fold file {path}. Check the path.")
    parsing = csv.ParseOptions(newlines_in_values=True)
    try:
        with csv.open_csv(path, parse_options=parsing) as opened:
            as_text = csv.ConvertOptions(column_types=dict.fromkeys(opened.schema.names, pa.string()))
        return csv.read_csv(path, parse_options=parsing, convert_options=as_text).to_pandas()
    except (pa.ArrowInvalid, UnicodeDecodeError) as error:
        raise damaged(path, f"it is not a whole CSV file in UTF-8 ({str(error)[:80]!r})") from error


def damaged(path: Path, cause: str) -> InputError:
    """Return the error for a fold file that is not as it was written."""
    return InputError(f"The fold file {path} is cut short or was edited: {cause}. Restore it from a copy.")


def _about(cells: pd.Series, path: Path) -> dict[str, Any]:
    try:
        about = json.loads(cells[cells != ""].iloc[0])
        version = about["format"]
    except (IndexError, KeyError, TypeError, ValueError):
        raise damaged(path, f"its column {ABOUT!r} has no description") from None
    if version not in range(1, FORMAT + 1):
        raise InputError(
            f"The fold file {path} has format {version}, and this medalist reads up to {FORMAT}. Upgrade it."
        )
    if missing := {"kind", "splitter", "seed", "reason", "rows", "labels_key", "folds_key"} - about.keys():
        raise damaged(path, f"its description lacks {', '.join(sorted(missing))}")
    return about


def _numbers(cells: pd.Series, path: Path) -> np.ndarray:
    try:
        return pa.array(cells.where(cells != ""), pa.string()).cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        raise damaged(path, f"the column {cells.name!r} holds more than numbers") from None


def _roles_from_words(words: pd.Series, path: Path) -> np.ndarray:
    codes, distinct = pd.factorize(words)
    if odd := [word for word in distinct if word not in _WORDS]:
        raise damaged(path, f"the column {words.name!r} has {odd[0]!r} where train, valid or a blank belongs")
    return np.array([_WORDS.index(word) for word in distinct], np.int8)[codes]


def _foreign_roles(table: pd.DataFrame, path: Path) -> np.ndarray:
    """From columns of train and valid, or else from columns of fold numbers, each of which is one repeat."""
    if worded := [name for name in table if table[name].isin(_WORDS).all() and (table[name] == "valid").any()]:
        return np.array([_roles_from_words(table[name], path) for name in worded])
    numbered = [name for name in table if table.shape[1] == 1 or re.search("fold|^split|^run", name, re.IGNORECASE)]
    if not numbered:
        raise InputError(f"It is unclear which column of {path} holds the folds. Name it `fold`.")
    return np.concatenate([roles_from_folds(table[name]) for name in numbered])
