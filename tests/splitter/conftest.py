import numpy as np
import pandas as pd
import pytest

from medalist.competition.competition import Competition
from medalist.competition.metrics.names import usual_metric
from medalist.competition.task import Task

KINDS = {"M": "date", "f": "number", "i": "key", "O": "text"}


@pytest.fixture(scope="session")
def competition_of():
    """Makes a competition of a frame with `y` and its index as the id. A column of integers is a key."""

    def make(frame, is_test=None, kind="regression"):
        is_test = np.zeros(len(frame), bool) if is_test is None else np.asarray(is_test)
        frame = frame.iloc[np.argsort(is_test, kind="stable")]
        labels, classes = frame["y"].to_numpy()[: (~is_test).sum()], ()
        if kind != "regression":
            classes, labels = np.unique(labels, return_inverse=True)
        rows = frame.drop(columns="y").reset_index(drop=True)
        kinds = {name: KINDS[values.dtype.kind] for name, values in rows.items()}
        rows = rows.astype({name: "category" for name in rows if kinds[name] == "key"})
        ids = pd.Series(frame.index.astype(str), name="id")
        task = Task.of(kind, ("y",), tuple(map(str, classes)))
        return Competition(rows, kinds, ids, int(is_test.sum()), labels[:, None] * 1.0, task, usual_metric(kind), None)

    return make


@pytest.fixture(scope="session")
def sales():
    """Makes rows of stores of uneven size on some of 200 days, in no order."""

    def make(rows=2000, stores=100, seed=0):
        rng = np.random.default_rng(seed)
        day = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 200, rows), "D")
        store = (stores * rng.random(rows) ** 1.5).astype(int)
        return pd.DataFrame({"store": store, "day": day, "x": rng.random(rows), "y": rng.integers(0, 3, rows)})

    return make
