import numpy as np
import pandas as pd
import pytest
from feature_kit import output, same, suggested, toy

from medalist.feature import DateParts, Forecast, Lags

NAN = np.nan
pytestmark = pytest.mark.filterwarnings("error")


def test_date_parts_and_differences():
    c = toy({"from": pd.to_datetime(["2021-01-03 17:00", None]), "to": pd.to_datetime(["2021-01-05 05:00"] * 2)})
    result = output(DateParts(["from", "to"], ["year", "week", "weekday", "hour"]), c)
    same(result.filter(like="from"), [[2021, 53, 6, 17, 1.5], [NAN] * 5])


def test_parts_that_are_constant_or_new_in_the_test_rows_are_not_suggested():
    days = pd.Series(pd.date_range("2020-01-01", "2020-12-31"))
    c = toy({"date": [*days[days.dt.day < 20], *days[days.dt.day >= 20]]}, np.zeros(12 * 19))
    (feature,) = suggested(DateParts, c)
    assert {"month", "weekday"} <= set(feature.parts)
    assert not {"day", "year", "hour"} & set(feature.parts)


def test_lags_end_at_the_last_known_step_and_a_new_key_has_no_history():
    c = toy({"shop": [*"aaab", *"aabc"], "week": [1, 2, 3, 1, 4, 6, 4, 4]}, [10, 20, 60, 5])
    result = output(Lags("shop", "week", lags=[1, 2], windows=[2]), c)
    same(result["shop target lag 1"], [60, 60, 5, NAN])
    same(result["shop target lag 2"], [20, 20, NAN, NAN])
    same(result["shop target mean of last 2"], [40, 40, 5, NAN])
    same(result["shop target steps since"], [1, 3, 3, NAN])


def test_known_rows_at_the_same_time_or_later_are_not_history():
    c = toy({"week": [1, 2, 3, 2, NAN]}, [10, 20, 30])
    same(output(Lags([], "week"), c)["all rows target mean so far"], [10, NAN])


@pytest.mark.parametrize(("frequency", "season"), [("W", 52), ("MS", 12), ("D", 364), ("D", 7)])
def test_the_series_and_its_season_are_inferred(frequency, season):
    n_steps = 3 * season
    index = pd.MultiIndex.from_product([range(n_steps), range(3), range(4)], names=["step", "store", "item"])
    rows = index.to_frame(index=False)
    sales = (rows["step"] % season) * 100 + rows["store"] * 10 + rows["item"]
    rows["date"] = pd.date_range("2010-01-01", periods=n_steps, freq=frequency)[rows.pop("step")]
    rows["weather"] = np.random.default_rng(0).integers(0, 5, len(rows))
    n_train = 12 * (n_steps - season // 2)
    c = toy(rows, sales[:n_train])
    assert not suggested(Lags, c)
    lags = suggested(Lags, c, name="time", time="date")[0]
    assert sorted(lags.keys[0]) == ["item", "store"]
    same(output(lags.replace(relative=False), c).filter(like=f"same step, season {season}").iloc[:, 0], sales[n_train:])


def test_the_forecast_is_last_season_with_its_growth_or_else_the_recent_mean():
    steps = np.arange(24)
    sales = 100.0 * (steps % 12 == 2) + 10 * (steps >= 12)
    c = toy({"shop": ["old"] * 24 + ["new", "new", "old", "new"], "month": [*steps, 22, 23, 26, 26]}, [*sales, 1, 3])
    forecast = [0.87 * 110 + 0.13 * 10 + 10, 2]
    same(output(Forecast("shop", "month", seasons=[12]), c).iloc[:, 0], forecast)
    relative = output(Lags("shop", "month", seasons=[12], relative=True), c)
    same(relative["shop target lag 1 - forecast"], np.array([10, 3]) - forecast)


def forecast_errors(sales, known, seasons):
    shops, steps = sales.shape
    rows = {"shop": [f"s{shop}" for shop in range(shops)] * steps, "step": np.arange(steps).repeat(shops)}
    feature = Forecast("shop", "step", seasons=seasons)
    forecast = output(feature, toy(rows, sales.T.ravel()[: shops * known])).iloc[:, 0]
    return forecast.to_numpy().reshape(-1, shops).T - sales[:, known:]


@pytest.mark.parametrize(("shops", "cycles", "most"), [(3, 3, 0.85), (100, 1, 0.7)])
def test_a_seasons_noise_is_averaged_over_its_cycles_and_over_like_series(shops, cycles, most):
    random, known = np.random.default_rng(0), 52 * cycles + 13
    season = random.normal(0, 3, (2, 52))[np.arange(shops) % 2]
    sales = 100 + np.tile(season, cycles + 1)[:, : known + 26]
    sales[:, :known] += random.normal(size=(shops, known))
    assert forecast_errors(sales, known, [52]).std(axis=1).mean() < most


def test_the_years_shape_does_not_blur_the_weeks():
    sales = 100 + 50.0 * (np.arange(500) % 7 == 0)[None].repeat(2, axis=0)
    assert np.abs(forecast_errors(sales, 480, [7, 364])).max() < 1e-3


def test_sales_that_fell_to_nothing_are_not_forecast_below_zero():
    sales = np.where(np.arange(30) < 21, 100.0, 0.0)[None].repeat(2, axis=0)
    sales[:, 12:15] = 0
    assert np.abs(forecast_errors(sales, 24, [12])[:, :3]).max() < 1e-3


def test_series_that_grow_at_different_rates_each_carry_on():
    random, steps, rates = np.random.default_rng(0), np.arange(90), np.array([0, 0.5, 1, 3])
    sales = 50 + rates[:, None] * steps + random.normal(0, 1, (4, 90))
    rows = {"shop": [*"abcd" * 90], "day": steps.repeat(4)}
    forecast = output(Forecast("shop", "day"), toy(rows, sales.T.ravel()[:280])).iloc[:, 0]
    assert np.abs(forecast.to_numpy() - sales.T.ravel()[280:]).mean() < 2


def test_a_trend_is_told_from_the_season_with_under_two_cycles():
    random, steps = np.random.default_rng(0), np.arange(130)
    sales = 100 + random.uniform(0, 0.6, (10, 1)) * steps + 20 * np.sin(steps * 2 * np.pi / 52)
    rows = {"shop": [*"abcdefghij" * 130], "week": steps.repeat(10)}
    forecast = output(Forecast("shop", "week", seasons=[52]), toy(rows, sales.T.ravel()[:910])).iloc[:, 0]
    assert np.abs(forecast.to_numpy() - sales.T.ravel()[910:]).mean() < 2
