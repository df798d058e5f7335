"""Whole runs of the tasks and metrics beyond plain regression and classification."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, spearmanr
from sklearn.metrics import f1_score, ndcg_score

from medalist import LightGBM, Linear, Project, Settings

N_TRAIN, N_TEST = 800, 600
RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(RANDOM.normal(size=(N_TRAIN + N_TEST, 2)).round(3), columns=["a", "b"])
ROWS = ROWS.assign(id=ROWS.index, site=RANDOM.choice(["north", "south"], len(ROWS)))
SIGNAL, NOISE = (ROWS["a"] + ROWS["b"]).to_numpy(), RANDOM.normal(size=len(ROWS))


def run(folder, labels, sample, rows=ROWS, models=None, **settings):
    """The result, whose submission is checked against the sample and against predicting the test file anew."""
    (folder / "input").mkdir()
    files = {"train": rows.assign(**labels)[:N_TRAIN], "test": rows[N_TRAIN:]}
    for name, table in (files | {"sample_submission": rows[N_TRAIN:][["id"]].assign(**sample)}).items():
        table.to_csv(folder / "input" / f"{name}.csv", index=False)
    models = models or [Linear(), LightGBM(learning_rate=0.2, num_leaves=4)]
    project = Project(Settings(input=folder / "input", output=folder / "output", workers=1, models=models, **settings))
    result = project.run()
    written = pd.read_csv(folder / "output" / "submission.csv")
    assert (list(written), list(written["id"])) == (["id", *sample], list(rows["id"][N_TRAIN:]))
    project.predict(folder / "input" / "test.csv", folder / "again.csv")
    pd.testing.assert_frame_equal(pd.read_csv(folder / "again.csv"), written, atol=1e-4)
    return result, written


def test_a_users_pinball_function_gets_its_quantile(tmp_path):
    def pinball(truth, guess):
        return np.maximum(0.9 * (truth - guess), 0.1 * (guess - truth)).mean()

    # With one column a tree, some rounds find no split. The kept model must still be that of the best round.
    models = [
        LightGBM(objective="l2", learning_rate=0.2, colsample_bytree=0.4),
        Linear(),
        LightGBM(objective="quantile", alpha=0.9, learning_rate=0.2),
    ]
    result, written = run(tmp_path, {"y": SIGNAL + NOISE}, {"y": 0.0}, models=models, metric=pinball)
    found = pinball((SIGNAL + NOISE)[N_TRAIN:], written["y"].to_numpy())
    assert found == pytest.approx(norm.pdf(norm.ppf(0.9)), rel=0.08)
    assert result.cv == pytest.approx(found, abs=3 * result.cv_error)


def test_ranking(tmp_path):
    relevance = (SIGNAL + NOISE).round().clip(0, 3).astype(int)
    relevance[::10] += 1
    rows = ROWS.assign(query=ROWS.index // 10)
    result, written = run(tmp_path, {"y": relevance}, {"y": 0}, rows, metric="ndcg@5", group="query")

    def ndcg(rows, scores):
        return ndcg_score(2.0 ** relevance[rows].reshape(-1, 10) - 1, np.reshape(scores, (-1, 10)), k=5)

    train, test = slice(N_TRAIN), slice(N_TRAIN, None)
    assert ndcg(test, written["y"]) > ndcg(test, SIGNAL[test]) - 0.02
    assert result.cv == pytest.approx(ndcg(train, SIGNAL[train]), abs=1.5 * result.cv_error)


def test_an_interval_widens_with_the_noise_and_covers_its_share(tmp_path):
    truth = SIGNAL / 4 + NOISE * np.where(ROWS["site"] == "north", 3, 0.5)
    _, written = run(tmp_path, {"y": truth}, {"upper": 1, "lower": 0}, metric="interval@0.8")
    assert pd.Series(truth[N_TRAIN:]).between(written["lower"], written["upper"]).mean() == pytest.approx(0.8, abs=0.05)
    widths = (written["upper"] - written["lower"]).groupby(ROWS["site"][N_TRAIN:].to_numpy()).mean()
    assert widths["north"] > 3 * widths["south"] > 0


def test_survival_under_a_pasted_kaggle_metric(tmp_path):
    def score(solution, submission, row_id_column_name):
        both = solution.merge(submission, on=row_id_column_name)
        failed = both[both["efs"] == 1].groupby("site")
        return min(-site["prediction"].corr(site["efs_time"], method="spearman") for _, site in failed)

    random = np.random.default_rng(1)
    failure, censoring = random.exponential(np.exp(-SIGNAL)), random.exponential(3, len(ROWS))
    labels = {"efs": (failure < censoring).astype(int), "efs_time": np.minimum(failure, censoring)}
    result, written = run(tmp_path, labels, {"prediction": 0.5}, metric=score)
    assert spearmanr(written["prediction"], SIGNAL[N_TRAIN:])[0] > 0.97
    solution = ROWS.assign(**labels)[N_TRAIN:]
    assert result.cv == pytest.approx(score(solution, written, "id"), abs=4 * result.cv_error)


def test_tags(tmp_path):
    flags = pd.DataFrame({"cloud": ROWS["a"] + NOISE / 2 > 0, "road": ROWS["b"] > 0.5, "water": SIGNAL < 1})
    flags["water"] |= ~flags.any(axis=1)
    cells = [" ".join(flags.columns[row]) for row in flags.to_numpy()]
    result, written = run(tmp_path, {"tags": cells}, {"tags": "cloud road"}, metric="Mean F-Score")
    found = f1_score(flags[N_TRAIN:], written["tags"].str.get_dummies(" "), average="samples")
    assert found > 0.88
    assert result.cv == pytest.approx(found, abs=4 * result.cv_error)
