"""Where a competition's data is and how to read it. Whatever is left unset is inferred."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

import pandas as pd

from medalist.competition.competition import Kind
from medalist.competition.task import TaskKind

TableLike: TypeAlias = str | Path | pd.DataFrame


@dataclass(kw_only=True)
class Source:
    """Where a competition's data is and how to read it. Whatever is left unset is inferred.

    Args:
        input: A folder, or one archive that holds all the files.
        train: The training table: a path or a DataFrame.
        test: The test table.
        sample: The host's sample submission.
        extra_train: Labelled rows from an outside data set: trained on, never scored. By default, a file in `input`
            with the training columns and the target; False for none.
        tables: Side tables by name. By default, the other files in `input` that share a column with the rest.
        id: The column that names a row.
        target: The column to predict, or several.
        task: The kind of task, such as "regression" or "multiclass".
        classes: The target's labels in order: lowest rank first, or the positive class last.
        metric: A name, a `Metric`, a function or a scikit-learn scorer.
        weight: The column of sample weights.
        group: The query or group column of a grouped metric.
        kinds: Column kinds by name: "number", "category", "key", "date" or "text".
        drop: Columns that no feature may see.
        keep: Columns and side tables to use although they look useless or unavailable for the test rows.
        submission: A function `(predictions, test)` that returns the submission as a DataFrame, where no built-in
            layout fits. `predictions` has the id and the predicted columns, and `test` the same rows' inputs.
        submission_scale: The factor by which predicted numbers are multiplied in the submission.
        encoding: The text files' encoding.
        separator: The character between cells.
        decimal: The decimal mark, "." or ",".
        dayfirst: Whether 01/02/2024 is the first of February.

    Example:
        >>> source = Source(input="input", target="sales", metric="rmsle", kinds={"shop": "key"})
    """

    input: str | Path = Path("input")
    train: TableLike | None = None
    test: TableLike | None = None
    sample: TableLike | None = None
    extra_train: TableLike | Literal[False] | None = None
    tables: Mapping[str, TableLike] | None = None

    id: str | None = None
    target: str | Sequence[str] | None = None
    task: TaskKind | None = None
    classes: Sequence[Any] | None = None
    metric: Any = None
    weight: str | None = None
    group: str | None = None
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()

    submission: Callable[[pd.DataFrame, pd.DataFrame], pd.DataFrame] | None = None
    submission_scale: float | None = None

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
