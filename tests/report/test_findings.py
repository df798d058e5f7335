import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from report.made import card, clean_table, load

from medalist.report.exploration import explore
from medalist.report.measures import auc_of_counts, correlations, explained, skew, to_bins
from medalist.splitter.windows import TimeWindows

IS_TEST = np.arange(3000) >= 2000
NOISE = np.random.default_rng(7).normal(size=3000)


def findings(table, folder, thorough=False, **settings):
    return {found.kind: found for found in explore(*load(table, folder, **settings), thorough=thorough).findings}


@pytest.mark.parametrize("thorough", [False, True])
@pytest.mark.parametrize("rows", [90, 3000])
def test_clean_data_has_no_findings(tmp_path, thorough, rows):
    assert findings(clean_table(rows), tmp_path, thorough) == {}


def test_many_columns_of_noise_raise_no_alarm(tmp_path):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(300, 600))).add_prefix("n")
    assert findings(clean_table(300).join(noise), tmp_path, thorough=True) == {}


@pytest.mark.parametrize(
    ("kind", "planted"),
    [
        ("leak", lambda table: np.tanh(table["y"] / 3) + NOISE / 100),
        ("leak", lambda table: pd.qcut(table["y"], 12, labels=list("qwertyuiopas")).astype(str)),
        ("drift", lambda table: NOISE + IS_TEST),
        ("drift", lambda table: NOISE * (1 + 2 * IS_TEST)),
        ("collinear", lambda table: 5 - 2 * table["a"] + NOISE / 10),
        ("blanks", lambda table: np.where(NOISE > 1, np.nan, NOISE)),
        ("long tail", lambda table: np.exp(1.5 * NOISE)),
        ("outliers", lambda table: np.where(np.arange(3000) == 5, 9999, NOISE)),
        (
            "test-only levels",
            lambda table: np.where(IS_TEST & (NOISE > 1.5), "new", np.where(NOISE > 0, "old", "older")),
        ),
        ("rare levels", lambda table: [f"x{row}" if row % 10 == 0 else "usual" for row in range(3000)]),
    ],
)
def test_a_planted_column_is_named(tmp_path, kind, planted):
    table = clean_table()
    found = findings(table.assign(planted=planted(table)), tmp_path)
    assert "planted" in found[kind].text
    assert "colour" not in found[kind].text


def test_the_suggested_setting_removes_the_leak(tmp_path):
    table = clean_table()
    table["it's"] = table["y"] * 2
    leak = findings(table, tmp_path)["leak"]
    assert leak.serious
    assert leak.action.endswith("""Settings(drop=["it's"])""")
    assert findings(table, tmp_path, **eval(leak.setting, {"Settings": dict})) == {}


def test_a_column_that_gives_away_a_rare_class_is_a_leak(tmp_path):
    table = clean_table()
    table["y"] = (table["y"] > 2.5).astype(int)
    found = findings(table.assign(refund=table["y"] * (10 + NOISE)), tmp_path, metric="auc")
    assert "refund" in found["leak"].text
    assert f"1 has {table['y'][:2000].mean():.1%}".replace(".0%", "%") in found["imbalance"].text


def test_a_file_sorted_by_class_is_reported(tmp_path):
    table = clean_table()
    table["y"] = pd.qcut(table["y"], 3, labels=["low", "mid", "high"]).astype(str)
    table = pd.concat([table[:2000].sort_values("y"), table[2000:]])
    assert list(findings(table, tmp_path, metric="mlogloss")) == ["row order"]


def test_a_trend_over_ids_suggests_folds_that_follow_it(tmp_path):
    table = clean_table()
    table["y"] += np.arange(3000) / 500
    setting = findings(table, tmp_path)["row order"].setting
    advised = eval(setting, {"Settings": dict, "TimeWindows": TimeWindows})
    assert load(table, tmp_path / "again", **advised)[1].kind.time == "id"


def test_side_tables_are_listed_and_set_alike_rows_apart(tmp_path):
    table = clean_table()[["colour", "y"]]
    assert "duplicates" in findings(table, tmp_path)
    events = pd.DataFrame({"id": np.arange(6000) // 2, "volume": np.arange(6000) % 7})
    exploration = explore(*load(table, tmp_path, tables={"events": events}), thorough=False)
    assert exploration.findings == []
    assert card(exploration, "events").items[0].rows[1][4] == "0 to 6"


def test_a_quick_look_at_wide_data_says_what_it_left_out(tmp_path):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(90, 300))).add_prefix("n")
    assert "250 of 304 columns" in findings(clean_table(90).join(noise), tmp_path)["coverage"].text


def test_drift_in_no_single_column_needs_adversarial_validation(tmp_path):
    table = clean_table()
    table["twin"] = np.where(IS_TEST, -1, 1) * table["c"] + NOISE / 2
    assert "drift" not in findings(table, tmp_path)
    assert "twin" in findings(table, tmp_path, thorough=True)["drift"].text


def test_duplicates_are_counted(tmp_path):
    table = clean_table()
    table.iloc[100:130] = table.iloc[:30].to_numpy()
    table.loc[100:104, "y"] += 1
    table.iloc[2500:2507] = table.iloc[50:57].to_numpy()
    found = findings(table, tmp_path)
    assert "30 training rows (1.5%)" in found["duplicates"].text
    assert "5 of them with another target" in found["duplicates"].text
    assert found["test duplicates"].text.startswith("7 test rows (0.7%)")


def test_a_long_tailed_target_is_reported_with_its_range(tmp_path):
    table = clean_table()
    table["y"] = np.exp(table["y"]).clip(1, 50)
    exploration = explore(*load(table, tmp_path, metric="rmsle"), thorough=False)
    assert [found.action for found in exploration.findings] == ["The models learn its logarithm, as rmsle asks."]
    assert card(exploration, "y").note.startswith("1 to 50 ")


def test_histograms_hold_every_row_and_gather_outliers(tmp_path):
    table = clean_table()
    table.loc[:19, "c"] = 1e6
    train, test, outliers = card(explore(*load(table, tmp_path), thorough=False), "c").items[0].layers
    assert [train.y.sum(), test.y.sum()] == pytest.approx([100, 100])
    assert train.x.max() < 10
    assert outliers.y == pytest.approx([1])


def test_extreme_values_are_drawn_without_warnings(tmp_path, recwarn):
    table = clean_table().assign(
        infinite=np.where(NOISE > 2, np.inf, NOISE),
        huge=NOISE * 1e300,
        offset=1e18 + 128 * NOISE.round(),
        tiny=NOISE * 1e-300,
        train_only=np.where(IS_TEST, np.nan, NOISE),
        test_only=np.where(IS_TEST, NOISE, np.nan),
    )
    exploration = explore(*load(table, tmp_path), thorough=False)
    assert "infinite" in exploration.html()
    assert card(exploration, "offset").items[0].layers[0].y.sum() == pytest.approx(100)
    assert [str(warning.message) for warning in recwarn] == []


def test_an_exploration_survives_pickling(tmp_path):
    exploration = explore(*load(clean_table(), tmp_path), thorough=False)
    assert pickle.loads(pickle.dumps(exploration)).html() == exploration.html()


def test_measures_agree_with_their_definitions():
    from scipy import stats
    from sklearn.metrics import roc_auc_score

    scores, labels = (NOISE > 0) * 1 + (NOISE > 1), NOISE + np.roll(NOISE, 1) > 0
    assert auc_of_counts(np.bincount(scores, ~labels), np.bincount(scores, labels)) == pytest.approx(
        roc_auc_score(labels, scores)
    )
    assert skew(np.exp(NOISE)) == pytest.approx(stats.skew(np.exp(NOISE)))
    rows = np.array([NOISE, np.exp(NOISE), scores])
    assert correlations(rows) == pytest.approx(np.corrcoef(rows))
    assert to_bins(np.array([5, np.nan, 1, 5, 9, 7]), 2).tolist() == [1, 0, 1, 1, 2, 2]
    assert explained(np.arange(3000), NOISE[None]).tolist() == [0]


def section(exploration, title):
    return next(part for part in exploration.sections if part.title == title)


def test_a_strong_column_that_test_rows_share_puts_nothing_in_doubt(tmp_path):
    table = clean_table()
    table["y"] = table["a"] + NOISE / 7
    assert not findings(table, tmp_path)["leak"].serious


def test_a_joined_column_that_is_blank_only_in_training_drifts(tmp_path):
    table = clean_table().assign(order=[f"o{row}" for row in range(3000)])
    orders = pd.DataFrame({"order": table["order"], "discount": np.where(IS_TEST | (NOISE > 0.84), NOISE, np.nan)})
    exploration = explore(*load(table, tmp_path, tables={"orders": orders}), thorough=False)
    drift = next(found for found in exploration.findings if found.kind == "drift")
    assert drift.serious and "orders.discount" in drift.text
    assert drift.setting == "Settings(drop=['discount'])"
    name, *_, difference = card(exploration, "Column by column").items[0].rows[0]
    blank = f"{orders['discount'][:2000].isna().mean():.1%}".replace(".0%", "%")
    assert (name.text, difference) == ("orders.discount", f"blank in {blank} → 0%")


def test_folds_and_drift_give_the_same_verdict(tmp_path):
    competition, folds = load(clean_table().assign(planted=NOISE + IS_TEST), tmp_path)
    folds = replace(folds, reason="Stratified K-fold: no column tells test from train.")
    exploration = explore(competition, folds, thorough=False)
    verdict = section(exploration, "Drift").note
    assert verdict.startswith("Test rows differ in planted, which the folds do not imitate.")
    assert section(exploration, "Folds").note == f"Stratified K-fold. {verdict}"


@pytest.mark.parametrize("thorough", [False, True])
def test_a_trend_under_time_folds_puts_nothing_in_doubt(tmp_path, thorough):
    months = np.arange(3000) // 25
    table = clean_table().assign(year=2010 + months // 12, month=1 + months % 12)
    table = table.assign(y=months + table["a"] / 10, cost=NOISE + months / 15)
    competition, folds = load(table, tmp_path)
    assert folds.kind.time_columns == ("year", "month")
    exploration = explore(competition, folds, thorough)
    assert [found.kind for found in exploration.findings if found.kind != "collinear"] == ["imitated drift"]
    line = card(exploration, "Over year and month").items[0].layers[-1]
    assert line.y == pytest.approx(table[:2000].groupby(["year", "month"])["y"].mean().to_numpy())
    assert line.tips[13].startswith("year and month: 2011, 2\n")


def test_drift_that_time_folds_miss_is_a_doubt(tmp_path):
    table = clean_table().assign(day=pd.date_range("2012-01-01", periods=3000), sensor=NOISE + 3 * IS_TEST)
    found = findings(table, tmp_path)
    assert found["drift"].serious
    assert "sensor" in found["drift"].text and "day" not in found["drift"].text


def test_scattered_times_are_averaged_over_calendar_weeks(tmp_path):
    moments = pd.Timestamp("2021-01-06") + pd.to_timedelta(np.sort(np.abs(NOISE) % 1) * 1500, "D").round("s")
    table = clean_table().assign(moment=moments)
    line = card(explore(*load(table, tmp_path), thorough=False), "Over moment").items[0].layers[-1]
    true = table[:2000].groupby(table["moment"].dt.to_period("W").dt.start_time)["y"].mean()
    assert pd.to_datetime(line.x, unit="ms").tolist() == true.index.tolist()
    assert line.y == pytest.approx(true.to_numpy())


def test_side_tables_are_counted_over_all_their_rows(tmp_path):
    events = pd.DataFrame({"id": np.arange(30_000) % 3000, "volume": np.arange(30_000.0)})
    events.loc[:2, "volume"] = np.nan
    rows = (
        card(explore(*load(clean_table(), tmp_path, tables={"events": events}), thorough=False), "events").items[0].rows
    )
    assert [(distinct.text, blank.order, values) for name, _, distinct, blank, values in rows if name == "volume"] == [
        ("29,997", 0.0001, "3 to 29,999")
    ]


def test_level_bars_share_one_scale(tmp_path):
    table = clean_table().assign(
        cabin=np.where(np.arange(3000) % 100 < 77, None, "c" + (pd.Series(range(3000)) % 23).astype(str))
    )
    rows = card(explore(*load(table, tmp_path), thorough=False), "cabin").items[0].rows
    assert rows[0][1].bars == pytest.approx([0.01, 0.01], abs=0.003)
    assert rows[-1][1].bars == pytest.approx([0.77, 0.77])
