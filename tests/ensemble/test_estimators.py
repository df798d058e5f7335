import numpy as np
import pytest
from lightgbm import LGBMClassifier
from mlxtend.classifier import StackingCVClassifier
from mlxtend.regressor import StackingCVRegressor
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TimeSeriesSplit, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

from medalist.ensemble.estimators import StackingClassifier, StackingRegressor

FOLDS = KFold(4, shuffle=True, random_state=0)
REGRESSORS = [("ridge", Ridge(0.1)), ("tree", DecisionTreeRegressor(max_depth=3, random_state=0))]
CLASSIFIERS = [("bayes", GaussianNB()), ("tree", DecisionTreeClassifier(max_depth=2, random_state=0))]
CASES = {
    "regression": (StackingRegressor, REGRESSORS, load_diabetes, "predict"),
    "classes": (StackingClassifier, CLASSIFIERS, load_iris, "predict_proba"),
}


def fitted(case, mode):
    kind, estimators, load, _ = CASES[case]
    X, y = load(return_X_y=True)
    return kind(estimators, cv=FOLDS, test_mode=mode).fit(X[::2], y[::2]), X[::2], y[::2], X[1::2]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("mode", ["average", "refit"])
@pytest.mark.parametrize(
    ("kind", "estimators"),
    [(StackingRegressor, REGRESSORS), (StackingClassifier, [("linear", LogisticRegression()), CLASSIFIERS[1]])],
)
def test_scikit_learns_own_checks(kind, estimators, mode):
    check_estimator(kind(estimators, cv=2, test_mode=mode))


@pytest.mark.parametrize("case", CASES)
def test_matrices_equal_cross_val_predicts_and_mlxtends(case):
    stack, X, y, new = fitted(case, "refit")
    _, estimators, _, method = CASES[case]
    models = [model for _, model in estimators]
    options = {"cv": FOLDS, "store_train_meta_features": True}
    if case == "regression":
        theirs = StackingCVRegressor(models, Ridge(), **options).fit(X, y)
    else:
        theirs = StackingCVClassifier(models, LogisticRegression(), use_probas=True, **options).fit(X, y)
    expected = np.column_stack([cross_val_predict(model, X, y, cv=FOLDS, method=method) for model in models])
    assert stack.oof_ == pytest.approx(expected)
    assert stack.oof_ == pytest.approx(theirs.train_meta_features_)
    assert stack.transform(new) == pytest.approx(theirs.predict_meta_features(new))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("mode", "their_mode"), [("average", "oof_pred_bag"), ("refit", "oof_pred")])
def test_matrices_equal_vecstacks(case, mode, their_mode):
    vecstack = pytest.importorskip("vecstack")
    stack, X, y, new = fitted(case, mode)
    models, regression = [model for _, model in CASES[case][1]], case == "regression"
    options = {
        "n_folds": 4,
        "shuffle": True,
        "random_state": 0,
        "regression": regression,
        "needs_proba": not regression,
    }
    out_of_fold, test = vecstack.stacking(models, X, y, new, mode=their_mode, **options)
    assert stack.oof_ == pytest.approx(out_of_fold)
    assert stack.transform(new) == pytest.approx(test)


def test_column_subsets_under_lightgbm_inside_cross_val_score():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    subsets = {word: [name for name in X if word in name] for word in ("mean", "error", "worst")}
    pipelines = [
        (word, make_pipeline(make_column_transformer((StandardScaler(), names)), LogisticRegression()))
        for word, names in subsets.items()
    ]
    stack = StackingClassifier(pipelines, LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1), cv=3)
    assert cross_val_score(stack, X, y.map({0: "bad", 1: "good"}), cv=3, scoring="roc_auc").mean() > 0.98


def test_nested_parameters_can_be_searched():
    search = GridSearchCV(StackingRegressor(REGRESSORS, cv=2), {"tree__max_depth": [2], "ridge": [Ridge(0.2)]}, cv=2)
    ridge, tree = search.fit(*load_diabetes(return_X_y=True)).best_estimator_.estimators_[0]
    assert (ridge.alpha, tree.max_depth, REGRESSORS[1][1].max_depth) == (0.2, 2, 3)


def test_rows_that_no_split_validates_have_no_prediction():
    X, y = load_diabetes(return_X_y=True)
    stack = StackingRegressor(
        REGRESSORS, DecisionTreeRegressor(), cv=TimeSeriesSplit(2, test_size=100), passthrough=True
    )
    stack.fit(X, y)
    assert np.isnan(stack.oof_[:-200]).all()
    assert (stack.final_estimator_.tree_.n_node_samples[0], stack.final_estimator_.n_features_in_) == (200, 12)


def test_a_class_absent_from_a_fold_keeps_its_column():
    X, y = load_iris(return_X_y=True)
    stack = StackingClassifier(CLASSIFIERS[:1], cv=GroupKFold(3)).fit(X, y, groups=y)
    assert stack.oof_.shape == (150, 3)
    assert not stack.oof_[np.arange(150), y].any()
