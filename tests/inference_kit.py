"""Generated competitions for the tests of reading, leaks, layouts and tasks."""

import ast
import pickle
import re

import numpy as np
import pandas as pd
import pytest

from medalist.competition.new_rows import load_new_rows
from medalist.runtime.errors import InputError

N_TRAIN, N = 200, 260
RANDOM = np.random.default_rng(0)
A, NOISE = RANDOM.normal(size=(2, N)).round(3)
IS_TEST = np.arange(N) >= N_TRAIN


def files(y=A * 2, sample=None, **columns):
    """Training and test tables with an id, the input `a`, further `columns` and the target `y`."""
    table = pd.DataFrame({"id": np.arange(N) + 1, "a": A, **columns, "y": y})
    found = {"train": table[:N_TRAIN], "test": table[N_TRAIN:].drop(columns="y")}
    return found if sample is None else found | {"sample_submission": table[N_TRAIN:][["id"]].assign(**sample)}


def first_lines(competition, decoded):
    """The submission's header and first row, where every test row has the same prediction."""
    frame = competition.layout.frame(np.tile(decoded, (competition.n_test, 1)))
    return frame.to_csv(index=False).splitlines()[:2]


def suggested(load, tables, **settings):
    """Load tables that raise a question, with the setting that the question suggests."""
    with pytest.raises(InputError) as question:
        load(tables, **settings)
    name, value = re.search(r"`(?:--)?(\w+)[ =](.+?)`", str(question.value)).groups()
    return load(tables, **settings | {name: ast.literal_eval(value)})


def reloaded(competition, new):
    """New rows, read with a schema that has been through pickle."""
    return load_new_rows(pickle.loads(pickle.dumps(competition.schema)), new)
