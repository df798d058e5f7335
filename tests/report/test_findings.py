import pickle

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
