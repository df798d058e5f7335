"""The code of each leaderboard row, copied from the page in a browser and run from config.py."""

import numpy as np
import pandas as pd
import pytest
from report.made import clean_table

from medalist import Bins, LightGBM, Model, Project, TargetEncoding
from medalist.model.trials.trial import Trial
from medalist.report.results.recipes import Recipes
from medalist.runtime.spec import describe
from medalist.settings import load_config

OWN_CODE = """
import numpy as np
from medalist import Feature, Learner, Settings

class Product(Feature):
    power: int = 1

    def compute(self, data):
        return (data["a"] * data["b"]) ** self.power

class Median(Learner):
    def fit(self, X, y):
        self.median = np.median(y)

    def predict(self, X):
        return np.full(len(X), self.median)

def clipped(predictions, rows):
    return predictions.clip(-2, 2)

settings = Settings(
    metric="rmse", target="y", splitter="kfold:folds=2", workers=1, time_limit=None, verbose=False,
    feature_sets={"few": ["a", "b"]},
)
"""
WORK = """
import medalist as m
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

trees, linear = m.LightGBM(num_leaves=4, learning_rate=0.3), m.Linear(form="scaled")
settings.models = [
    linear,
    Median(),
    make_pipeline(PCA(2), Ridge(alpha=3.0)),
    m.Model(trees, features="plain", seeds=2, test_mode="refit", seed=7, target_transform="yeojohnson"),
    m.Model(trees, features="few", splits=1),
    m.Model(Ridge(), features=[m.Numbers(), Product(2), m.PCA(), m.Counts(["it's"])], columns=["Numbers", "Product"]),
    m.Model(trees, weights=lambda rows: rows["a"].abs() + 1),
    m.Model(trees, boost_from=Product()),
    m.Model(trees, features=[m.Numbers(), m.PerSplit({"0": m.Bins(["b"])}, final=m.TargetEncoding([[m.Bins(["a"])]]))]),
    m.Model(trees, boost_from=m.Model(linear), pseudo_labels=m.Model(linear)),
    m.Random(m.LightGBM(num_leaves=m.Integer(2, 6), learning_rate=m.Uniform(0.2, 0.5)), trials=1),
]
settings.ensemble = m.Automatic([
    m.Stack([linear, "median"]),
    m.Blend([trees, m.Model(linear, features=[m.Numbers()])], holdout=0.3),
    m.PostProcess([m.Average([linear, "outside"], weights=[3, 1])], function=clipped),
])
"""


def test_every_pasted_row_gives_the_same_trial(visit, tmp_path):
    table = clean_table(450).rename(columns={"colour": "it's"}).rename_axis("id").reset_index()
    config, data = tmp_path / "config.py", {"train": table[:300], "test": table[300:].drop(columns="y"), "id": "id"}
    outside = [pd.DataFrame({"id": part["id"], "y": part["a"]}) for part in (table[:300], table[300:])]

    def project(code, output):
        config.write_text(f"{OWN_CODE}\n{code}\n", encoding="utf-8")
        return Project(load_config(config), input=tmp_path / "input", output=tmp_path / output, **data)

    project(WORK, "first").import_trial(*outside, name="outside")
    result = project(WORK, "first").run()
    page, copied = visit(result.report.html()), {}
    for button in page.locator("#leaderboard tbody button").all():
        button.click()
        copied[page.locator("dialog h3").inner_text()] = page.locator("dialog").evaluate(
            "dialog => [dialog.querySelector('pre').textContent, dialog.querySelector('.note').textContent]"
        )
        page.keyboard.press("Escape")
    trials = sorted(result.report.trials, key=lambda trial: trial.level)
    assert copied.keys() == {trial.name for trial in trials}
    assert {trial.kind for trial in trials} == {"model", "stack", "ensemble", "imported"}
    assert {trial.status for trial in trials} == {"finished"}

    project("", "second").import_trial(*outside, name="outside")
    with project("", "second")._open(fits=True) as workspace:  # One set of workers serves all rows.
        runner = workspace.runner
        for trial in trials:
            code, note = copied[trial.name]
            if trial.kind == "imported":
                assert (code, note.split(" as ")[0]) == ("", "Imported from a DataFrame")
                continue
            pasted = project(code, "second").settings
            again = runner.run(pasted.models)[0] if pasted.models else pasted.ensemble.build(runner, [])
            assert again.key == trial.key, code
            assert np.allclose(again.predictions.test, trial.predictions.test), code
    assert any(" = Model(Median())\n" in code for code, _ in copied.values())  # Defaults are left out.
    searched = project(page.locator("#features pre").inner_text(), "second").settings.extra_features
    assert describe(searched) == describe([TargetEncoding([[Bins(["a"])]])])


@pytest.mark.parametrize("odd", ["x=print(1), y", "class", "a\nimport os"])
def test_a_teammates_record_cannot_put_statements_into_the_code(odd):
    recipe = describe(Model(LightGBM(**{odd: odd}), features=[], seed=0, test_mode="average"))
    trial = Trial("abcdef", "1; print(2)", recipe=recipe, origin=odd)
    exec(str(Recipes([trial]).code(trial)), names := {"print": pytest.fail})
    assert names["settings"].models[0].learner.arguments() == {odd: odd}
