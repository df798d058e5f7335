"""What a user's feature may return, and how its failures are reported."""

import numpy as np
import pandas as pd
import pytest
from feature_kit import output, same, toy

from medalist.feature import Feature, FeatureError, SupervisedFeature
from medalist.runtime.tracebacks import user_traceback

C = toy({"shop": [*"babab"], "x": [5, 1, 3, 2, 4]}, [1, 2, 3], ids=[4, 3, 2, 1, 0])


class Returning(Feature):
    default = False
    function: object

    def compute(self, data):
        return self.function(data)


def rolling(data):
    return data.frame().groupby("shop", observed=True)["x"].rolling(2, min_periods=1).mean()


def test_a_grouped_rolling_mean_is_aligned_by_its_inner_index():
    same(output(Returning(rolling), C).iloc[:, 0], [5, 1, 4, 1.5, 3.5])


@pytest.mark.parametrize(
    "function",
    [
        lambda data: data["x"].sort_values(),
        lambda data: data["x"][::-1],
        lambda data: data["x"].set_axis(data.ids).sort_index(),
        lambda data: data["x"].set_axis(data.ids.astype(int)).sort_values(),
        lambda data: data["x"].set_axis(data["shop"]),
        lambda data: data["x"].set_axis(data["shop"].rename("store")),
        lambda data: data["x"].set_axis(data.ids.to_numpy()).sort_values(),
        lambda data: data.frame().assign(y=data["x"]).set_index(["shop", "x"]).sort_index(),
        lambda data: {"sorted": data["x"].sort_values(), "plain": data["x"].to_numpy()},
    ],
)
def test_values_go_to_the_rows_that_their_index_names(function):
    for _, column in output(Returning(function), C).items():
        same(column, [5, 1, 3, 2, 4])


@pytest.mark.parametrize(
    "function",
    [
        lambda data: rolling(data).droplevel(1),
        lambda data: data["x"].set_axis([10, 30, 20, 40, 50]),
        lambda data: {"a": data["x"].set_axis([*"vwxyz"])},
    ],
)
def test_an_index_that_names_no_rows_is_refused(function):
    with pytest.raises(FeatureError, match="does not say which row each value belongs to"):
        output(Returning(function), C)


def test_a_supervised_result_is_aligned_with_the_wanted_rows():
    class Backwards(SupervisedFeature):
        default = False

        def compute(self, known, labels, wanted):
            return wanted["x"][::-1]

    same(output(Backwards(), C).iloc[:, 0], [2, 4])


def test_flags_and_nullable_numbers_become_floats_and_blank_strings_stay_blank():
    columns = {"flag": np.arange(5) > 2, "n": pd.array([1, None, 3, 4, 5]), "word": np.array([*"abcd", None], object)}
    result = output(Returning(lambda _: columns), C)
    same(result[["flag", "n"]].T, [[0, 0, 0, 1, 1], [1, np.nan, 3, 4, 5]])
    assert list(result["word"].isna()) == [False] * 4 + [True]


def test_editing_the_frame_does_not_change_the_rows():
    def edit(data):
        frame = data.frame()
        frame.loc[0, "x"] = -1
        return frame["x"]

    assert output(Returning(edit), C).iloc[0, 0] == -1
    assert C.rows.loc[0, "x"] == 5


def test_a_failure_names_the_line_and_has_the_traceback():
    def broken(data):
        return 1 // (len(data) - 5)

    with pytest.raises(FeatureError, match=r"Returning failed at .*test_outputs.py, line \d+: ZeroDivision") as caught:
        output(Returning(broken), C)
    assert "1 // (len(data) - 5)" in user_traceback(caught.value)
