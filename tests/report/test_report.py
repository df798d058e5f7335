from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from report.made import card, clean_table, load, noisy_trials, report_of, trial_of

from medalist import LightGBM, run
from medalist.model.trials.trial import Trial
from medalist.report.exploration import explore


@pytest.fixture
def regression(tmp_path):
    competition, folds = load(clean_table(900), tmp_path)
    return competition, folds, noisy_trials(competition, folds)


def test_only_current_trials_are_ranked(regression):
    competition, folds, trials = regression
    stale = replace(trials[0], key="aaaaaa", score=0.001, outdated=True)
    partial = replace(trials[0], key="bbbbbb", score=0.002, status="partial")
    failed = Trial("cccccc", "svm", status="failed", reason="out of memory")
    page = report_of(competition, folds, [stale, partial, failed, *trials], trials[-1]).page()
    rows = next(section for section in page.sections if section.title == "Leaderboard").cards[0].items[0].rows
    assert [(row[0], row[1].text, row[1].tag) for row in [rows[0], *rows[-3:]]] == [
        (1, "mean-ffffff", "submitted"),
        (None, "noisy-aaaaaa", "outdated"),
        (None, "noisy-bbbbbb", "partial"),
        (None, "svm-cccccc", "failed"),
    ]
    assert rows[-1][-1].text == "out of memory"
    assert page.headlines[1].note.startswith(min(trials[:-1], key=lambda trial: trial.score).name)
    assert page.headlines[-1].value == "6"  # The ensemble is not counted.


def test_importance_follows_the_weights_down_the_levels(regression):
    competition, folds, trials = regression
    trials[4].importances, trials[5].importances, trials[0].importances = {"a": 50}, {"b": 1}, {"c": 2}
    top = replace(trials[-1], key="eeeeee", members={"ffffff": 0.8, "000000": 0.2}, level=2)
    report = report_of(competition, folds, trials, top, explored=False)
    shares = {name.text: cell.text for name, cell in card(report, "Feature importance").items[0].rows}
    assert shares == {"b": "60%", "a": "20%", "c": "20%"}
    members = card(report, "In the submission").items[0].rows
    assert [(row[0].text, row[0].tag, row[2].text) for row in members] == [
        ("mean-ffffff", "", "80%"),
        ("noisy-000000", "", "20%"),
        ("noisy-000005", "in mean-ffffff", "75%"),
        ("noisy-000004", "in mean-ffffff", "25%"),
    ]


def test_the_worst_row_is_named_by_its_id(regression):
    competition, folds, _ = regression
    valid = competition.labels[folds.scored_rows].copy()
    valid[folds.scored_rows == 123] = 0
    only = trial_of(competition, folds, "aaaaaa", valid, learner="almost")
    worst = card(report_of(competition, folds, [only], only, explored=False), "The worst rows").items[0].rows[0]
    assert worst[:3] == ["123", f"{competition.labels[123, 0]:#.4g}", "0"]


def test_the_confusion_matrix_has_actual_classes_as_rows(tmp_path):
    table = clean_table(900).assign(y=["cat", "dog", "eel"] * 300)
    competition, folds = load(table, tmp_path, metric="mlogloss")
    valid = np.eye(3)[np.minimum(competition.labels[folds.scored_rows, 0], 1).astype(int)] * 0.7 + 0.1
    only = trial_of(competition, folds, "aaaaaa", valid, learner="blind to eels")
    chart = card(report_of(competition, folds, [only], only, explored=False), "Confusion matrix").items[0]
    assert chart.names == ["cat", "dog", "eel"]
    assert chart.texts == [["200", "0", "0"], ["0", "200", "0"], ["0", "200", "0"]]
    by_class = card(report_of(competition, folds, [only], only, explored=False), "Error by class").items[0].rows
    assert by_class[0][0] == "eel"
    assert {name: (recall.text, precision and precision.text) for name, _, recall, precision, _ in by_class} == {
        "eel": ("0%", None),
        "cat": ("100%", "100%"),
        "dog": ("100%", "50%"),
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("rows", "labels", "settings"),
    [
        (6, lambda y: y, {}),
        (600, lambda y: "c" + (y.rank() % 50).astype(int).astype(str), {"metric": "map@3"}),
        (600, lambda y: y.round().clip(-1, 1) * 10, {"task": "ordinal"}),
        (600, lambda y: (y > 0) * 1, {"metric": "logloss", "splitter": "holdout"}),
        (600, lambda y: y, {"splitter": "kfold:folds=3,repeats=2"}),
        (600, lambda y: y, {"splitter": "group:by=colour,folds=3"}),
    ],
)
def test_unusual_tasks_and_folds_list_each_worst_row_once(tmp_path, rows, labels, settings):
    table = clean_table(rows)
    competition, folds = load(table.assign(y=labels(table["y"])), tmp_path, **settings)
    trials = noisy_trials(competition, folds)
    report = report_of(competition, folds, trials, trials[-1])
    ids = [row[0] for row in card(report, "The worst rows").items[0].rows]
    assert len(set(ids)) == len(ids) == min(20, competition.n_train)
    assert set(ids) <= set(competition.ids.iloc[folds.scored_rows])
    assert report.html().count("<section") >= 8


def test_a_competition_of_side_tables_alone_is_explored(tmp_path):
    events = pd.DataFrame({"id": np.arange(1200) // 2, "volume": np.arange(1200) % 7})
    exploration = explore(*load(clean_table(600)[["y"]], tmp_path, tables={"events": events}))
    assert "1,200 rows, 2 columns" in exploration.html()
    assert exploration.findings == []


def test_progress_never_worsens_and_ends_at_the_best(regression):
    competition, folds, trials = regression
    steps = card(report_of(competition, folds, trials, trials[-1]), "Best score over time").items[0].layers[0]
    assert (np.diff(steps.y) < 0).all()
    assert (steps.x[-1], steps.y[-1]) == (9, min(trial.score for trial in trials))


def test_time_folds_are_drawn_with_training_before_validation(tmp_path):
    table = clean_table(900).assign(day=pd.date_range("2020-01-01", periods=900))
    table = pd.concat([table[:600].sample(frac=1, random_state=0), table[600:]])
    competition, folds = load(table, tmp_path, splitter="time:by=day")
    section = next(part for part in explore(competition, folds, thorough=False).sections if part.title == "Folds")
    layers = {layer.name: layer for layer in section.cards[0].items[0].layers}
    train, valid = layers["train"], layers["valid"]
    assert all(train.x[train.y == split].max() < valid.x[valid.y == split].min() for split in range(folds.n_splits))


def test_two_thousand_trials_and_seven_thousand_columns_fit_in_five_megabytes(tmp_path):
    random = np.random.default_rng(0)
    wide = pd.DataFrame(random.normal(size=(90, 7000))).add_prefix("a_rather_long_column_name_")
    competition, folds = load(clean_table(90).join(wide), tmp_path)
    trials = noisy_trials(competition, folds)
    for number in range(2000):
        point = {f"learner.parameter_{name}": random.random() for name in range(15)}
        changes = {"params": point, "point": point, "search": str(number % 10), "score": 2 + random.random()}
        trials.append(replace(trials[0], key=f"{number:06x}x", **changes))
    report = report_of(competition, folds, trials, trials[6], explored=False)
    report.exploration = explore(competition, folds)
    report.save(tmp_path / "report.html")
    assert 2e6 < (tmp_path / "report.html").stat().st_size < 5e6


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("labels", "settings", "title"),
    [
        (
            lambda t: {"y": t["y"].round().clip(0, 3)},
            {"metric": "ndcg@5", "group": "query"},
            "Actual against predicted order",
        ),
        (lambda t: {"y": t["y"]}, {"metric": "interval@0.8"}, "Coverage"),
        (
            lambda t: {"event": (t["c"] > -1) * 1, "time": np.exp(t["y"])},
            {"metric": "c_index"},
            "Actual against predicted order",
        ),
        (lambda t: {"u": (t["y"] > 0) * 1, "v": (t["b"] > 1) * 1}, {"metric": "f1"}, "Error by target"),
    ],
)
def test_each_kind_of_task_gets_its_own_errors(tmp_path, labels, settings, title):
    table = clean_table(600)
    targets = labels(table)
    table = table.drop(columns="y").assign(query=np.arange(600) // 10, **targets)
    competition, folds = load(table, tmp_path, target=list(targets), splitter="group:by=query", **settings)
    trials = noisy_trials(competition, folds)
    report = report_of(competition, folds, trials, trials[-1])
    assert card(report, title).items
    assert len(card(report, "The worst rows").items[0].rows) == 20
    assert ">nan<" not in report.html()


@pytest.mark.parametrize("is_submitted", [False, True])
def test_a_trial_that_lacks_splits_is_marked_and_is_not_the_best_single(regression, is_submitted):
    competition, folds, trials = regression
    valid = np.where(folds.scored_splits[:, None] == 0, competition.labels[folds.scored_rows] * 0.9, np.nan)
    costly = trial_of(competition, folds, "aaaaaa", valid, learner="costly")
    report = report_of(competition, folds, [*trials, costly], costly if is_submitted else trials[-1], explored=False)
    assert report.best_single is trials[-2]
    assert ">1 of 5 splits<" in report.html().replace("submitted, ", "")
    assert "nan" not in str(card(report, "Correlation between trials").items[0].texts)
    ids = {row[0] for row in card(report, "The worst rows").items[0].rows}
    assert (ids <= set(competition.ids.iloc[folds.valid(0)])) == is_submitted


def test_the_slice_and_the_cause_of_a_planted_error_are_named(regression):
    competition, folds, _ = regression
    rows = competition.rows.iloc[folds.scored_rows]
    valid = (rows["a"] + rows["b"] / 2 + 4 * (rows["colour"] == "red")).to_numpy()[:, None]
    only = trial_of(competition, folds, "aaaaaa", valid, learner="fooled")
    report = report_of(competition, folds, [only], only, explored=False)
    red = next(one for one in report.slices["colour"] if one.name == "red")
    errors = (valid - competition.labels[folds.scored_rows])[rows["colour"] == "red"]
    assert red.score == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert report.steps[-1].text.startswith("Write a feature for rows whose colour is red")
    assert {row[3].lines[0] for row in card(report, "The worst rows").items[0].rows} == {"colour = red"}


def test_even_errors_give_no_slice_to_work_on(regression):
    competition, folds, trials = regression
    assert (
        report_of(competition, folds, trials, trials[-1])
        .steps[-1]
        .text.startswith("Write a feature from the column a,")
    )


def test_a_submission_behind_the_best_single_model_is_explained(regression):
    competition, folds, trials = regression
    behind = replace(trials[0], key="eeeeee", learner="automatic", kind="ensemble", members={trials[0].key: 1.0})
    gap = trials[0].score - trials[-2].score
    remark = report_of(competition, folds, trials, behind, explored=False).page().remark
    assert f"leads the submission by {gap:.2g}, which is more than one standard error" in remark
    assert report_of(competition, folds, trials, trials[-1], explored=False).page().remark == ""


def test_doubts_of_the_data_and_the_folds_lead_the_page(regression):
    competition, folds, trials = regression
    competition.doubts.append("A <column> is odd.")
    html = report_of(competition, replace(folds, doubts=["So are the folds."]), trials, trials[-1]).html()
    places = [html.index(text) for text in ("A &lt;column&gt; is odd.", "So are the folds.", "Try next", "<section")]
    assert places == sorted(places)


@pytest.mark.parametrize(("count", "pictures"), [(3, 0), (12, 2)])
def test_only_a_long_search_is_drawn(regression, count, pictures):
    competition, folds, _ = regression
    trials = noisy_trials(competition, folds, count)
    page = report_of(competition, folds, trials, trials[-1], explored=False).page()
    assert len(next(part for part in page.sections if part.title == "Tuning").cards[1:]) == pictures


def test_importance_is_traced_to_side_tables_and_the_terminal_gives_the_pages_advice(tmp_path):
    random, table = np.random.default_rng(0), clean_table(900)[["c", "colour"]].rename_axis("id").reset_index()
    events = pd.DataFrame({"id": np.arange(2700) // 3, "event": random.choice(list("pqrstu"), 2700)})
    table["y"] = (events["event"] == "p").groupby(events["id"]).any().astype(int)
    data = {"train": table[:600], "test": table[600:].drop(columns="y"), "tables": {"events": events}}
    settings = {"splitter": "kfold:folds=2", "models": [LightGBM(learning_rate=0.5)], "workers": 1, "time_limit": None}
    result = run(input=tmp_path / "in", output=tmp_path / "out", metric="logloss", verbose=False, **data, **settings)
    importance = result.report.importance
    assert any(name.startswith("NaiveBayesOutput") for name in importance.by_feature)
    assert importance.by_source["events", "event"] > 0.95
    assert card(result.report, "Importance by source").items[0].rows[0][0] == "events"
    assert result.report.steps[1].text.startswith("Add other learners to `models`")  # More time would fit no more.
    assert all(str(step) in repr(result) for step in result.report.steps)
    assert f"medalist feedback {result.name} SCORE" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
