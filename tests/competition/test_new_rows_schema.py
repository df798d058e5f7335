"""New rows are read as the test rows were, with no training file."""

import numpy as np
import pandas as pd
import pytest
from files_kit import write
from inference_kit import N_TRAIN, NOISE, A, N, files, reloaded

from medalist.feature.data import Data
from medalist.runtime.errors import InputError

COLUMNS = {
    "price": [f"1.{100 + at}.000" for at in range(N)],
    "day": [f"{1 + at % 28:02}/02/2024" for at in range(N)],
    "sex": ["Male", "Female"] * 130,
    "shop": np.arange(N) % 5,
}
SHOPS = pd.DataFrame({"shop": range(5), "area": [1.5, 2.5, 3.5, 4.5, 5.5]})


def test_one_new_row_is_read_in_the_formats_that_training_showed(load):
    competition = load(files(**COLUMNS) | {"shops": SHOPS})
    row = {"id": 7000, "a": "0.5", "price": "250.000", "day": "03/04/2024", "sex": " male", "shop": "003"}
    new = reloaded(competition, pd.DataFrame([row]))
    expected = {"a": 0.5, "price": 250_000, "day": pd.Timestamp("2024-04-03"), "sex": "Male", "shop": 3}
    assert (new.rows.iloc[0].to_dict(), new.id_values.tolist(), new.n_train) == (expected, [7000], 0)
    assert new.layout.frame(np.array([[2.5]])).to_dict("list") == {"id": ["7000"], "y": [2.5]}


def test_a_folder_brings_its_own_side_tables_and_sample(load, tmp_path):
    visits = pd.DataFrame({"id": np.arange(N).repeat(2) + 1, "spend": np.r_[A, NOISE]})
    competition = load(files(sample={"y": 0}) | {"visits": visits})
    hidden = {
        "test.csv": "id,a\n902,1\n901,2\n",
        "visits.csv": "ID,spend\n0901,4\n",
        "sample_submission.csv": "id,y\n901,0\n902,0\n",
    }
    new = reloaded(competition, write(tmp_path / "hidden", hidden))
    assert new.tables["visits"].to_dict("list") == {"id": [901], "spend": [4]}
    assert new.layout.frame(new.rows.to_numpy()).to_dict("list") == {"id": ["901", "902"], "y": [2, 1]}


def test_files_that_both_count_from_one_keep_their_own_side_rows(load, tmp_path):
    tables = files(id=np.arange(N) % N_TRAIN + 1)
    tables |= {f"{name}_more": table[["id"]].assign(k=table["a"] * 3) for name, table in tables.items()}
    competition = load(tables)
    new = reloaded(
        competition, write(tmp_path / "new", {f"{name}.csv": tables[name] for name in ("test", "test_more")})
    )
    for loaded in (competition, new):
        joined = loaded.rows.assign(id=loaded.id_values).merge(loaded.tables["more"], on="id", how="left")
        np.testing.assert_allclose(joined["k"], loaded.rows["a"] * 3)
    with pytest.raises(InputError, match="need their own more"):
        reloaded(competition, tables["test"])


@pytest.mark.parametrize(
    ("change", "message"), [({"day": "soon"}, "'soon' cannot be read"), ({"id": None}, "is blank")]
)
def test_new_rows_that_cannot_be_read_the_same_way_are_refused(change, message, load):
    tables = files(**COLUMNS)
    with pytest.raises(InputError, match=message):
        reloaded(load(tables), tables["test"].assign(**change))


def test_a_feature_sees_integer_keys_and_ids_as_integers(load):
    data = Data.of(load(files(**COLUMNS) | {"shops": SHOPS}))
    assert (data.kinds["shop"], (data["shop"] == 3).sum(), data.ids[0]) == ("key", 52, 1)
    assert data.frame().merge(SHOPS, on="shop")["area"].sum() == 52 * SHOPS["area"].sum()
