"""6,000 columns: a model on each block of 1,000, and a stacker on those. It makes its own data."""

import numpy as np
import pandas as pd

from medalist import LightGBM, Linear, Model, Numbers, Settings, Stack

random = np.random.default_rng(0)
rows = pd.DataFrame(random.normal(size=(500, 6000))).add_prefix("x")
target = rows[[f"x{block * 1000}" for block in range(6)]].sum(axis=1)
learner = LightGBM(num_leaves=2, learning_rate=0.3, colsample_bytree=1.0, max_bin=15)

settings = Settings(
    train=rows.assign(target=target)[:400],
    test=rows[400:],
    metric="r2",
    features=[Numbers()],
    models=[Model(learner, columns=list(block)) for block in np.split(rows.columns.to_numpy(), 6)],
    ensemble=Stack(learner=Linear()),
)
