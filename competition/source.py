"""Where a competition's data is and how to read it. Whatever is left unset is inferred."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from medalist.competition.competition import Kind
from medalist.competition.task import TaskKind

TableLike: TypeAlias = str | Path | pd.DataFrame


@dataclass(kw_only=True)
class Source:
    input: str | Path = Path("input")
    """A folder, or one zip that holds all the files."""
    train: TableLike | None = None
    test: TableLike | None = None
    sample: TableLike | None = None
    """The host's sample submission."""
    extra_train: TableLike | None = None
    """Labelled rows from an outside data set: trained on, never scored."""
    tables: Mapping[str, TableLike] | None = None
    """Side tables by name. By default, the other files in `input` that share a column with the rest."""

    id: str | None = None
    target: str | Sequence[str] | None = None
    task: TaskKind | None = None
    classes: Sequence[Any] | None = None
    """The target's labels in order: lowest rank first, or the positive class last."""
    metric: Any = None
    """A name, a `Metric`, a function or a scikit-learn scorer."""
    weight: str | None = None
    """The column of sample weights."""
    group: str | None = None
    """The query or group column of a grouped metric."""
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    drop: Sequence[str] = ()

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
