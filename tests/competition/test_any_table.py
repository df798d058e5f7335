import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from medalist.competition.load import load_competition
from medalist.competition.source import Source
from medalist.runtime.errors import InputError

CELLS = [
    st.floats(),
    st.integers(0, 3),
    st.integers(-(10**20), 10**20),
    st.booleans(),
    st.dates().map(str),
    st.text(st.characters(codec="utf-8"), max_size=12),
    st.sampled_from(["NA", "", " ", "1,5", "1,234", "007", "01/02/2024", "31/12/2024", "a b c", "20240131", "5%", "?"]),
]
DTYPES = {"number": "float64", "category": "category", "key": "category", "date": "datetime64[us]", "text": "str"}


@st.composite
def small_tables(draw):
    n = draw(st.integers(3, 14))
    kinds = draw(st.lists(st.sampled_from([*CELLS, st.one_of(CELLS)]), min_size=2, max_size=4))
    columns = [draw(st.lists(st.one_of(cells, cells, cells, st.none()), min_size=n, max_size=n)) for cells in kinds]
    table = pd.DataFrame(dict(zip(["y", "a", "b", "c"], columns, strict=False)))
    return table.assign(id=range(n)) if draw(st.booleans()) else table


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(small_tables(), st.sampled_from([None, "rmse", "accuracy", "qwk", "logloss"]), st.booleans())
def test_any_small_table_gives_a_sound_competition_or_a_clear_error(table, metric, as_files):
    tables = {"train": table[:-2], "test": table[-2:].drop(columns="y")}
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in tables.items():
            frame.to_csv(Path(folder) / f"{name}.csv", index=False)
        try:
            competition = load_competition(
                Source(input=folder, target="y", metric=metric, **({} if as_files else tables))
            )
        except InputError:
            return
    assert competition.rows.dtypes.astype(str).to_dict() == {
        name: DTYPES[kind] for name, kind in competition.kinds.items()
    }
    assert len(competition.rows) == len(competition.ids) == competition.n_train + competition.n_test
    assert np.isfinite(competition.labels).all()
    assert competition.train_ids.is_unique
    assert len(competition.layout.frame(np.zeros((competition.n_test, competition.task.width)))) == 2
