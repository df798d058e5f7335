"""Settings for this competition. All are optional, and command-line flags override them."""

from medalist import Settings

settings = Settings(
    # metric="auc",
    # target="label",
    # kinds={"zip": "category"},
    # drop=["leaky_column"],
    # splitter="group:by=customer",
    # models=[LightGBM(num_leaves=63), TPE(XGBoost(), trials=30)],  # Import these from medalist.
    # time_limit=600,
)
