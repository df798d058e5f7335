"""Four learners, two stackers on their predictions, and a third level on those. For any competition."""

from medalist import KNN, ExtraTrees, LightGBM, Linear, Settings, Stack, XGBoost

bases = ["lightgbm", "xgboost", "extratrees", "knn"]

settings = Settings(
    models=[LightGBM(), XGBoost(), ExtraTrees(n_estimators=60), KNN()],
    ensemble=Stack(
        of=[Stack(bases, Linear()), Stack(bases, LightGBM(num_leaves=4), features="default")],
        learner=Linear(),
    ),
)
