"""From the files to a good submission, a report and new rows' predictions. CI runs this on the lowest versions too."""

import subprocess
import sys

import pandas as pd
import pytest
from support import Folder

from medalist.competition.examples import write_example

EVERY_LIBRARY = """
from medalist import *

settings = Settings(
    splitter="kfold:folds=2",
    models=[
        LightGBM(rounds=30, learning_rate=0.2),
        XGBoost(rounds=30, learning_rate=0.2),
        CatBoost(rounds=30, learning_rate=0.2),
        GradientBoosting(rounds=30, learning_rate=0.2),
        ExtraTrees(n_estimators=20),
        SVM(),
        KNN(),
        NeuralNet(epochs=3),
        TPE(Linear(alpha=Uniform(0.1, 10, log=True)), trials=6, warm_up=1),
    ],
)
"""


@pytest.mark.parametrize(
    ("example", "config", "trials", "low", "high"),
    [("default", EVERY_LIBRARY, 14, 0.98, 1), ("search", "", 2, 0.8, 1), ("forecast", "", 2, 0, 0.2)],
    ids=["default", "search", "forecast"],
)
def test_a_built_in_competition(example, config, trials, low, high, tmp_path):
    folder, metric = Folder(tmp_path), write_example(example, tmp_path / "input")
    (tmp_path / "config.py").write_text(config)
    printed = folder.says("run", "--metric", metric, "--trials", trials)
    assert "left out" not in printed
    assert {record["status"] for record in folder.records().values()} == {"finished"}, printed
    assert folder.summary()["trials"] == trials and low < folder.summary()["cv"] < high
    assert "<html" in (folder.output / "report.html").read_text(encoding="utf-8")
    folder.says("predict", "input/test.csv")
    pd.testing.assert_frame_equal(folder.table("predictions.csv"), folder.table("submission.csv"), atol=1e-4)


def test_only_workers_import_the_learners_libraries(tmp_path):
    metric = write_example("search", tmp_path / "input")
    code = f"""if True:
        import sys, medalist
        medalist.run(metric={metric!r}, models=[medalist.NeuralNet(epochs=1)], splitter="holdout", verbose=False)
        print(sorted({{"torch", "transformers", "lightgbm", "xgboost", "catboost"}} & sys.modules.keys()))"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "[]"
