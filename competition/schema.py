"""All that a run learnt about reading its files, so that later rows are read the same way."""

from dataclasses import dataclass

from medalist.competition.competition import Kind
from medalist.competition.files.new_rows import FileRoles
from medalist.competition.inference.columns import ColumnSchema
from medalist.competition.inference.events import Events
from medalist.competition.inference.forecast import Forecast
from medalist.competition.inference.ids import Identity
from medalist.competition.metrics.base import Metric
from medalist.competition.submission.layout import Layout


@dataclass(frozen=True, eq=False)
class Schema:
    """What `load_new_rows` needs to read further rows. It can be pickled, and needs no training file.

    Args:
        roles: Which file is which.
        reshape: What makes one row for each thing that is predicted, if the files have them in another shape.
        identity: What names a row.
        first_id: The number of the first test row, if rows are only counted.
        has_integer_ids: Whether features saw the ids as integers.
        columns: How each column of the rows and the side tables is read.
        kinds: The input columns and their kinds.
        table_kinds: The same for each side table.
        layout: The task and the submission's columns, without rows.
        metric: The metric.
        group: The column of a grouped metric.
        dayfirst: The user's setting.

    Example:
        >>> new = load_new_rows(competition.schema, "hidden/")
    """

    roles: FileRoles
    reshape: Events | Forecast | None
    identity: Identity
    first_id: int
    has_integer_ids: bool
    columns: dict[str, ColumnSchema]
    kinds: dict[str, Kind]
    table_kinds: dict[str, dict[str, Kind]]
    layout: Layout
    metric: Metric
    group: str | None
    dayfirst: bool | None
