"""Parameters pasted from public notebooks reach the real libraries."""

import json
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.pipeline import make_pipeline

from medalist import (
    KNN,
    SVM,
    CatBoost,
    Estimator,
    ExtraTrees,
    Feature,
    GradientBoosting,
    Grid,
    InputError,
    Integer,
    LightGBM,
    Linear,
    Model,
    ModernNCA,
    NaiveBayes,
    RandomForest,
    RealMLP,
    TabICL,
    Uniform,
    XGBoost,
)
from medalist.model.learners.base import Size
from medalist.model.training.fitting import build_problem
from medalist.model.training.jobs import prepare_job
from medalist.runtime.local import LocalExecutor
from medalist.runtime.resources import Resources, granted

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # Workers cannot import a test module.

BOOSTERS = [LightGBM, XGBoost, CatBoost]
SMALL, TALL = Size(1000, 500, 20, 0, 1), Size(5_000_000, 500, 20, 0, 1)


def fitted(runner, model):
    """A trial that finished, and whose kept models repeat its test predictions."""
    (trial,) = runner.run([model])
    assert (trial.status, trial.reason) == ("finished", "")
    if isinstance(trial.recipe["boost_from"], str | None):
        np.testing.assert_allclose(runner.predict_kept(trial), trial.predictions.test, rtol=1e-4, atol=1e-4)
    return trial


def quick(kind, **params):
    return kind(learning_rate=0.3, rounds=40).replace(**params)


def counts(rows, targets):
    targets["y"] = np.random.default_rng(0).poisson(20 * np.exp(targets["y"] / 4))


@pytest.mark.parametrize(
    ("pasted", "plain"),
    [
        (LightGBM(eta=0.3, num_iterations=7, max_leaves=3), LightGBM(learning_rate=0.3, rounds=7, num_leaves=3)),
        (
            LightGBM(feature_fraction=0.5, lambda_l2=9, min_data_in_leaf=5, bagging_fraction=0.6, n_estimators=7),
            LightGBM(colsample_bytree=0.5, reg_lambda=9, min_child_samples=5, subsample=0.6, rounds=7),
        ),
        (LightGBM(rounds=7, categorical_feature=["colour"]), LightGBM(rounds=7, categorical=True)),
        (XGBoost(eta=0.3, n_estimators=7, **{"lambda": 50}), XGBoost(learning_rate=0.3, rounds=7, reg_lambda=50)),
        (XGBoost(rounds=7, enable_categorical=True), XGBoost(rounds=7, categorical=["colour"])),
        (
            CatBoost(iterations=7, max_depth=2, reg_lambda=9, verbose=100, cat_features=["colour"]),
            CatBoost(rounds=7, depth=2, l2_leaf_reg=9, categorical=True),
        ),
        (GradientBoosting(max_iter=3), GradientBoosting(rounds=3)),
        (Linear(C=0.01), Linear(alpha=100)),
        (SVM(gamma="scale", probability=True), SVM(gamma=1.0)),
    ],
    ids=repr,
)
def test_an_alias_gives_the_fit_of_the_plain_name_and_not_the_default_one(make_runner, pasted, plain):
    runner = make_runner("binary")
    default = type(plain)(**{"rounds": 7} if "rounds" in plain.params else {})
    ours, same, other = (fitted(runner, learner).predictions.test for learner in (pasted, plain, default))
    np.testing.assert_allclose(ours, same, rtol=1e-5)
    assert not np.allclose(ours, other, rtol=1e-5)


@pytest.mark.parametrize("kind", [*BOOSTERS, RandomForest])
def test_a_pasted_seed_counts_and_several_seeds_still_differ(make_runner, kind):
    runner, learner = make_runner(), kind(n_estimators=5)
    seeded = fitted(runner, learner.replace(random_state=42)).predictions.test
    np.testing.assert_array_equal(seeded, fitted(runner, Model(learner, seed=42)).predictions.test)
    for other in (learner, Model(learner.replace(random_state=42), seeds=2)):
        assert not np.allclose(seeded, fitted(runner, other).predictions.test)


def test_every_alias_in_lightgbms_table_is_one_argument():
    from lightgbm.basic import _ConfigAliases

    for names in _ConfigAliases._get_all_param_aliases().values():
        if names[0] in LightGBM.library_names():
            assert len({repr(LightGBM(**{name: 1})) for name in names}) == 1, names


def test_xgboosts_aliases_are_the_librarys_own():
    import xgboost

    rows = xgboost.DMatrix(np.eye(2), np.ones(2), nthread=1)
    for alias in XGBoost.aliases.keys() & XGBoost.library_names().keys():
        one, other = (
            json.loads(xgboost.train({"nthread": 1, name: 1}, rows, 1).save_config())
            for name in {alias, XGBoost.aliases[alias]}
        )
        assert one == other, alias


@pytest.mark.parametrize("kind", [*BOOSTERS, GradientBoosting, RandomForest, ExtraTrees, Linear, SVM, KNN, NaiveBayes])
def test_the_names_that_skip_the_librarys_table_are_in_it(kind):
    own = {"rounds", "categorical", "objective", "eval_metric", "early_stopping_rounds", "n_jobs", "class_weight"}
    own |= {"form", "exact_rows", "landmarks", "max_rows", "temperature"}
    assert {*kind.defaults, *kind.space, *kind.usual} - own <= kind.library_names().keys()


def test_usual_arguments_are_checked_without_importing_the_library():
    code = """if True:
        import sys
        from medalist import SVM, CatBoost, ExtraTrees, LightGBM, Linear, XGBoost
        for kind in (LightGBM, XGBoost, CatBoost, ExtraTrees, Linear, SVM):
            kind(**{name: dimension.at(0.5) for name, dimension in kind.space.items()}).check()
        print(sorted({"lightgbm", "xgboost", "catboost", "sklearn"} & sys.modules.keys()))"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (LightGBM(num_leafs=5), "no LightGBM argument 'num_leafs'. Choose from: num_lea"),
        (LightGBM(ignore_column="a"), "no LightGBM argument 'ignore_column'"),
        (XGBoost(max_dept=5), "Choose from: max_depth"),
        (XGBoost(num_leaves=5), "no XGBoost argument 'num_leaves'"),
        (CatBoost(l2_leaf_regg=5), "Choose from: l2_leaf_reg"),
        (GradientBoosting(max_leaf_node=5), "Choose from: max_leaf_nodes"),
        (ExtraTrees(n_estimator=5), "Choose from: n_estimators"),
        (Linear(alpah=5), "Choose from: alpha"),
        (SVM(gama=5), "Choose from: gamma"),
        (KNN(n_neighbours=5), "Choose from: n_neighbors"),
        (NaiveBayes(temprature=5), "Choose from: temperature"),
        (Estimator(Ridge(), alpah=5), "Choose from: alpha"),
        (LightGBM(eta=0.1, learning_rate=0.2), "sets learning_rate twice, once as eta"),
        (CatBoost(iterations=5, n_estimators=6), "sets rounds twice"),
        (Linear(C=1, alpha=1), "sets the penalty twice"),
        (XGBoost(eta="0.1"), "learning_rate is '0.1'"),
        (RandomForest(criterion="entropy"), "list a RandomForestClassifier"),
        (XGBoost(device="cuda"), "XGBoost has device='cuda', but no worker has a GPU"),
        (XGBoost(tree_method="gpu_hist"), "no worker has a GPU"),
        (LightGBM(device_type="gpu"), "no worker has a GPU"),
        (CatBoost(task_type="GPU"), "no worker has a GPU"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_arguments_that_cannot_work_are_refused_before_any_fit(make_runner, learner, message):
    runner = make_runner()
    if "GPU" in message and runner.executor.gpus:
        pytest.skip("this machine has a GPU")
    with pytest.raises(InputError, match=message):
        runner.run([learner])
    assert not runner.trials.all()


@pytest.mark.parametrize(
    ("task", "learner", "message"),
    [
        ("regression", LightGBM(objective="binary"), "does not suit the labels of this regression task"),
        ("regression", CatBoost(loss_function="Poisson"), "does not suit the labels"),
        ("multiclass", XGBoost(objective="reg:squarederror"), "does not suit the labels"),
        ("ordinal", LightGBM(objective="lambdarank"), "Name its column with --group"),
        ("regression", CatBoost(cat_features=["color"]), "no column 'color'. Choose from: colour"),
        ("regression", CatBoost(cat_features=[3]), "Give column 3 by name"),
        ("regression", Linear(penalty="l1"), "no Ridge argument 'penalty'"),
        ("regression", SVM(epsilon=0.5, exact_rows=10), "epsilon needs an exact SVM"),
    ],
    ids=repr,
)
def test_arguments_that_do_not_suit_the_data_fail_the_trial_by_name(make_runner, task, learner, message):
    (trial,) = make_runner(task).run([learner])
    assert trial.status == "failed" and message in trial.reason


def test_a_tuner_leaves_alone_what_an_alias_has_set(make_runner):
    fixed = dict.fromkeys(("colsample_bylevel", "reg_lambda", "random_strength"), 1)
    trials = make_runner().run([Grid(CatBoost(iterations=2, **fixed), points=2)])
    assert [(trial.params["depth"], trial.params["l2_leaf_reg"]) for trial in trials] == [(3, 1), (8, 1)]


@pytest.mark.parametrize(
    ("task", "learner"),
    [
        ("binary", quick(LightGBM, boosting_type="goss", metric="binary_logloss", verbose=-1, n_jobs=-1, task="train")),
        ("binary", quick(LightGBM, data_sample_strategy="goss", force_row_wise=True, subsample_for_bin=200)),
        ("binary", quick(LightGBM, boosting="dart", metric=["auc"], early_stopping_round=100)),
        ("binary", quick(LightGBM, objective="multiclass", num_class=2)),
        ("binary", quick(LightGBM, objective="regression")),
        ("binary", quick(XGBoost, booster="gblinear")),
        ("binary", quick(XGBoost, booster="dart", rate_drop=0.3, rounds=20)),
        ("binary", quick(XGBoost, tree_method="exact", use_label_encoder=False, gamma=None, eval_metric="auc")),
        ("binary", quick(XGBoost, objective="binary:logitraw", interaction_constraints=[["a", "b"], ["colour"]])),
        ("binary", quick(CatBoost, eval_metric="AUC", od_type="Iter", od_wait=20, use_best_model=True, silent=True)),
        ("binary", quick(CatBoost, grow_policy="Lossguide", num_leaves=8, ignored_features=["noise"])),
        ("binary", quick(GradientBoosting, loss="log_loss", max_leaf_nodes=None, categorical_features=["colour"])),
        ("binary", RandomForest(n_estimators=20, criterion="gini", class_weight="balanced", n_jobs=-1)),
        ("binary", Linear(C=5, l1_ratio=1, penalty="elasticnet")),
        ("binary", Linear(C=5, solver="liblinear", random_state=1)),
        ("binary", SVM(kernel="linear")),
        ("binary", SVM(kernel="poly", coef0=1, degree=2, exact_rows=10, landmarks=50)),
        ("labels", quick(CatBoost, loss_function="MultiLogloss")),
        ("multiclass", quick(XGBoost, objective="multi:softmax", num_class=3)),
        ("multiclass", quick(XGBoost, multi_strategy="multi_output_tree")),
        ("multiclass", quick(LightGBM, objective="multiclassova")),
        ("multiclass", quick(CatBoost, loss_function="MultiClassOneVsAll", auto_class_weights="SqrtBalanced")),
    ],
    ids=repr,
)
def test_pasted_modes_give_good_probabilities(make_runner, task, learner):
    trial = fitted(make_runner(task), learner)
    assert trial.score < (0.6 if task == "multiclass" else 0.4)
    assert 0 <= trial.predictions.test.min() <= trial.predictions.test.max() <= 1
    if task == "multiclass":
        np.testing.assert_allclose(trial.predictions.test.sum(axis=1), 1, atol=1e-4)


@pytest.mark.parametrize("boost_from", [None, Model(Linear())], ids=["alone", "boosted"])
@pytest.mark.parametrize(
    "learner",
    [
        quick(LightGBM, objective="poisson"),
        quick(LightGBM, objective="tweedie"),
        quick(XGBoost, objective="count:poisson"),
        quick(XGBoost, objective="reg:gamma"),
        quick(CatBoost, loss_function="Poisson"),
        quick(CatBoost, loss_function="Tweedie:variance_power=1.5"),
    ],
    ids=repr,
)
def test_a_log_link_predicts_in_the_targets_units(make_runner, learner, boost_from):
    runner = make_runner(change=counts)
    trial = fitted(runner, Model(learner, boost_from=boost_from))
    assert trial.predictions.test.mean() == pytest.approx(runner.answers["y"].mean(), rel=0.08)
    assert trial.score < 0.6 * runner.answers["y"].std()


def test_a_feature_that_forecasts_counts_can_be_boosted_under_a_poisson_metric(make_runner):
    class Guess(Feature):
        def compute(self, data):
            return 20 * np.exp(data["a"] / 4)

    runner = make_runner(change=counts, metric="poisson")
    trial = fitted(runner, Model(quick(LightGBM), boost_from=Guess()))
    assert trial.predictions.test.mean() == pytest.approx(runner.answers["y"].mean(), rel=0.05)


def test_a_metric_to_maximise_is_not_minimised(make_runner):
    runner = make_runner()
    by_r2, plain = (fitted(runner, CatBoost(depth=2, rounds=150, **more)) for more in ({"eval_metric": "R2"}, {}))
    assert by_r2.rounds == plain.rounds and by_r2.score == plain.score


def test_early_stopping_follows_the_pasted_metric_and_patience(make_runner):
    runner, learner = make_runner("binary"), quick(LightGBM, rounds=200)
    changes = [{}, {"metric": "auc"}, {"early_stopping_rounds": 1}]
    plain, by_auc, impatient = (fitted(runner, learner.replace(**change)).rounds for change in changes)
    assert by_auc != plain and np.mean(by_auc) > 3 and np.sum(impatient) < np.sum(plain)


@pytest.mark.parametrize(
    "learner",
    [
        quick(LightGBM, scale_pos_weight=20),
        quick(LightGBM, class_weight={0: 1, 1: 20}),
        quick(XGBoost, scale_pos_weight=20),
        quick(CatBoost, class_weights=[1, 20]),
        Linear(class_weight={"yes": 20}),
    ],
    ids=repr,
)
def test_pasted_class_weights_raise_their_class(make_runner, learner):
    def noisy_words(rows, targets):
        targets["y"] = np.where(rows["a"] + np.random.default_rng(1).normal(0, 3, len(rows)) > 0, "yes", "no")

    assert fitted(make_runner("binary", noisy_words), learner).predictions.test.mean() > 0.75


@pytest.mark.parametrize("kind", BOOSTERS)
def test_constraints_and_categories_name_their_columns(make_runner, kind):
    def add_codes(rows, targets):
        rows["code"] = np.random.default_rng(1).choice([-70, 3, 10**6, 12], len(rows))
        targets["y"] += 3 * rows["code"].isin([-70, 12])

    runner = make_runner(change=add_codes)
    trial = fitted(runner, quick(kind, monotone_constraints={"a": -1}, categorical=["code"], rounds=20))
    assert trial.importances["code"] > 0.2 > trial.importances.get("a", 0)


def test_narrow_ranges_keep_their_values():
    units = np.linspace(0, 1, 200)
    assert {Integer(100001, 100040).at(unit) for unit in units} == set(range(100001, 100041))
    values = {Uniform(0.99991, 0.99999).at(unit) for unit in units}
    assert len(values) == 200 and (min(values), max(values)) == (0.99991, 0.99999)


@pytest.mark.parametrize("kind", [*BOOSTERS, GradientBoosting])
def test_the_default_column_share_finds_an_interaction_in_a_narrow_table(make_runner, kind):
    def sign_of_product(rows, targets):
        targets["y"] = (rows["a"] * rows["b"] > 0).astype(int)

    assert fitted(make_runner("binary", sign_of_product, metric="accuracy"), quick(kind)).score > 0.88


def test_a_gpu_and_cores_are_declared():
    import xgboost

    on_gpu = make_pipeline(xgboost.XGBRegressor(device="cuda:1", n_jobs=3))
    for learner in (XGBoost(device="cuda", nthread=3), CatBoost(task_type="GPU", thread_count=3), Estimator(on_gpu)):
        assert learner.resources(SMALL, gpus=2) == Resources(3, 1, learner.memory(SMALL))
    for kind in (*BOOSTERS, ExtraTrees):
        assert kind(n_jobs=-1).resources(SMALL, gpus=2) == Resources(1, 0, kind().memory(SMALL))
        assert kind().resources(TALL, gpus=0).cores >= 16


@pytest.mark.parametrize("kind", [ModernNCA, RealMLP, TabICL])
def test_a_network_takes_a_gpu_unless_it_is_told_to_use_the_cpu(kind):
    assert [learner.resources(SMALL, gpus=2).gpus for learner in (kind(), kind(device="cpu"))] == [1, 0]


def test_catboost_accepts_the_parameters_of_its_gpu_mode(make_runner):
    from catboost.core import _check_train_params

    runner, learner = make_runner(), CatBoost(task_type="GPU", devices="0:1", verbose=100)
    inputs, job = prepare_job(runner, runner.resolve(Model(learner)), 0)
    problem = build_problem({name: stored.load(stored.path) for name, stored in inputs.items()}, job, np.inf)
    params = learner.library_params(learner.prepare(problem), [f"x{place}" for place in range(50)])
    _check_train_params(params)
    assert params["task_type"] == "GPU" and params["od_wait"] > 0


def test_several_cores_give_the_predictions_of_one(make_runner, executor):
    class Counting(LightGBM):
        def fit_predict(self, problem):
            assert granted().cores == 2
            return super().fit_predict(problem)

    one, two = make_runner(), make_runner(folder="two")
    with LocalExecutor(2) as two.executor:
        for alone, kind in zip((*BOOSTERS, ExtraTrees), (Counting, XGBoost, CatBoost, ExtraTrees), strict=True):
            shared = fitted(two, kind(n_estimators=3, n_jobs=2)).predictions.test
            np.testing.assert_allclose(shared, fitted(one, alone(n_estimators=3)).predictions.test, rtol=1e-5)


def test_catboosts_cost_counts_the_categories_that_it_must_encode(make_runner):
    def add_shops(rows, targets):
        rows["shop"] = [f"shop {number % 60}" for number in range(len(rows))]

    size, learner = make_runner(change=add_shops).size(Model(CatBoost())), CatBoost(categorical=True)
    assert sorted(size.levels) == [3, 60]
    assert learner.cost(size) > learner.replace(one_hot_max_size=100).cost(size) == CatBoost().cost(size)


@pytest.mark.parametrize(("label", "is_rare"), [("Yes", True), ("No", False)])
def test_a_scorer_may_name_its_positive_class(make_runner, label, is_rare):
    def rare_noise(rows, targets):
        targets["y"] = np.where(np.random.default_rng(1).random(len(rows)) < 0.1, "Yes", "No")

    runner = make_runner("binary", rare_noise, metric=make_scorer(f1_score, pos_label=label))
    score = fitted(runner, Linear()).score
    assert 0 < score < 0.4 if is_rare else score > 0.9
