import numpy as np
import pandas as pd
import pytest

from medalist.competition.load import load_competition
from medalist.competition.source import Source


@pytest.fixture
def tables():
    """A small competition with a column of every kind: 60 training rows, 20 test rows and a sample submission."""
    random, n = np.random.default_rng(0), 80
    whole = pd.DataFrame(
        {
            "id": np.arange(1, n + 1),
            "Unit Price": random.uniform(5, 9000, n).round(2),
            "age": np.where(np.arange(n) % 7 == 0, np.nan, random.uniform(18, 80, n).round(1)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 300, n), "D"),
            "city": random.choice(["Zürich", "São Paulo", "Málaga"], n),
            "cabin": [f"{'ABC'[at % 3]}/{at}/P" for at in range(n)],
            "member": random.choice([True, False], n),
            "comment": [" ".join(random.choice(["good,", "café", "très", '"fine"', "it's"], 6)) for _ in range(n)],
            "churn": random.choice(["yes", "no"], n),
        }
    )
    test = whole[60:].drop(columns="churn").reset_index(drop=True)
    return {"train": whole[:60].copy(), "test": test, "sample": pd.DataFrame({"id": test["id"], "churn": 0.5})}


@pytest.fixture
def load(tmp_path):
    """Write tables, text or bytes as NAME.csv into a fresh input folder, and load it."""
    folders = (tmp_path / f"input{number}" for number in range(1000))

    def write_and_load(files, **settings):
        folder = next(folders)
        folder.mkdir()
        for name, content in files.items():
            content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
            path = folder / (name if "." in name else f"{name}.csv")
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_competition(Source(input=folder, **settings))

    return write_and_load


@pytest.fixture
def assert_same():
    def compare(found, expected):
        pd.testing.assert_frame_equal(found.rows, expected.rows, check_exact=True)
        assert (found.kinds, found.task, list(found.ids)) == (expected.kinds, expected.task, list(expected.ids))
        np.testing.assert_array_equal(found.labels, expected.labels)
        assert found.inputs_key == expected.inputs_key

    return compare
