import numpy as np
import pandas as pd
import pytest
from feature_kit import output, same, suggested, toy

import medalist.feature as f
from medalist.feature.engine.scaling import standardise
from medalist.runtime.errors import InputError

NAN = np.nan
pytestmark = pytest.mark.filterwarnings("error")


def test_fill_chooses_mean_median_or_mode():
    c = toy({"even": [1, 2, 4, 6, 7.5, NAN], "tail": [1, 1, 2, 3, 500, NAN], "kind": [*"abbbc", None]})
    last = output(f.Fill(["even", "tail", "kind"]), c).iloc[-1]
    assert list(last) == [4.1, 1, 2, 1, "b", 1]


@pytest.mark.parametrize(
    ("feature", "expected"),
    [
        (f.Clip("x", 0, 0.5), [-1, 0.29, 0.29, NAN]),
        (f.Rescale("x", "log"), [-np.log(2), np.log(1.29), np.log(10), NAN]),
        (f.Rescale("x", "minmax"), [0, 0.129, 1, NAN]),
        (f.Rescale("x", "quantile"), [-0.967422, 0, 0.967422, NAN]),
        (f.Bins("x", 3), [0, 1, 2, NAN]),
        (f.Bins("x", 3, equal_width=True), [0, 0, 2, NAN]),
        (f.Rounded("x", 1), [-1, 0.3, 9, NAN]),
        (f.Digits("x", [-2]), [0, 9, 0, NAN]),
        (f.Arithmetic([("x", "/", "y")]), [NAN, 0.145, 3, NAN]),
        (f.Arithmetic([(f.Rounded("x"), "*", "y")]), [0, 0, 27, NAN]),
        (f.RowStatistics(["x", "y"], ["sum"]), [-1, 2.29, 12, 1]),
        (f.RowStatistics(["x", "y"], ["zeros"]), [1, 0, 0, 0]),
        (f.RowStatistics(["x", "y"], ["blanks"]), [0, 0, 0, 1]),
        (f.Rotations(["x", "y"], [45]), np.array([-1, 2.29, 12, NAN]) / np.sqrt(2)),
    ],
    ids=lambda value: repr(value) if isinstance(value, f.Feature) else "",
)
def test_values(feature, expected):
    same(output(feature, toy({"x": [-1, 0.29, 9, NAN], "y": [0, 2, 3, 1]})).iloc[:, 0], expected)


def test_a_category_given_as_a_number_is_named():
    with pytest.raises(InputError, match="column 'kind' does not hold numbers"):
        output(f.Rescale("kind"), toy({"kind": [*"ab"]}))


def test_related_columns_get_a_ratio_or_a_difference():
    random = np.random.default_rng(0)
    homes, start = random.lognormal(5, 1, 500), random.normal(0, 100, 500)
    rooms, end = homes * random.lognormal(1.5, 0.2, 500), start + random.random(500)
    c = toy({"rooms": rooms, "homes": homes, "noise": random.lognormal(size=500), "end": end, "start": start})
    assert list(output(*suggested(f.Arithmetic, c), c)) == ["end - start", "rooms / homes"]


def test_coordinates_are_told_by_their_values():
    random = np.random.default_rng(0)
    towns = random.uniform([-120, 33], [-114, 40], (8, 2))
    places = towns[random.integers(0, 8, 2000)] + random.normal(0, 0.1, (2000, 2))
    c = toy(pd.DataFrame(np.hstack([random.normal(50, 3, (2000, 2)), places]), columns=[*"abcd"]))
    assert [feature.columns for feature in suggested(f.Rotations, c)] == [["c", "d"]]


def test_neighbours_take_the_nearest_known_label():
    c = toy({"x": [0, 1, 10, NAN, 0.1, 9, NAN]}, [5, 7, 20, 99])
    same(output(f.Neighbours("x", counts=[1], scale=False), c), [[0.1, 5], [1, 20], [NAN, NAN]])


def test_neighbours_labels_are_corrected_for_what_sets_the_row_apart():
    random = np.random.default_rng(0)
    place, size = random.random(1200), random.normal(size=1200)
    price = np.sin(9 * place) + 2 * size
    result = output(f.Neighbours("place", adjust_for="size"), toy({"place": place, "size": size}, price[:1000]))
    assert np.abs(result["target of nearest by place, adjusted"] - price[1000:]).mean() < 0.05


def test_pca_finds_the_shared_direction():
    random = np.random.default_rng(0)
    hidden = random.normal(size=300)
    c = toy({name: hidden + 0.1 * random.normal(size=300) for name in "abc"})
    assert abs(np.corrcoef(output(f.PCA(components=1), c)["component 1"], hidden)[0, 1]) > 0.99


def test_standardise_fills_by_skew_and_marks_each_pattern_of_blanks_once():
    random = np.random.default_rng(0)
    values = np.column_stack([random.normal(size=1001), random.lognormal(0, 2, 1001), np.arange(1001.0)])
    values[:100, :2] = NAN
    scaled, sources = standardise(values)
    assert list(sources) == [0, 1, 2, 0]
    same(scaled[:, 3], np.arange(1001) < 100)
    same(scaled[0, :2], [0, np.median(scaled[100:, 1])])
    same(scaled[:, :3].std(axis=0), [1, 1, 1])
    assert abs(pd.Series(scaled[:, 1]).skew()) < 1.5


def test_standardise_survives_extreme_columns():
    ramp = np.arange(200.0)
    values = np.column_stack([1e15 + ramp, np.full(200, 0.1), np.full(200, NAN), ramp, ramp])
    values[0, 3], values[0, 4] = 1e300, np.inf
    scaled, _ = standardise(values)
    assert np.abs(scaled).max() <= 6
    same(scaled[:, 0], (ramp - ramp.mean()) / ramp.std())
    assert not scaled[:, 1:3].any()
    assert (np.diff(scaled[1:, 3]) > 0).all()


def test_standardise_keeps_small_counts_apart():
    counts = np.array([0] * 800 + [1] * 100 + [2] * 60 + [5] * 39 + [300], float)
    zero, one, two, *_ = np.unique(standardise(counts[:, None])[0])
    assert one - zero > 1
    assert two - one > 0.5
