"""A feature, a learner and a metric of your own. For any binary competition with number columns."""

import numpy as np

from medalist import CustomMetric, Feature, Learner, LightGBM, Settings


class HighValues(Feature):
    """How many of a row's numbers are above their column's `quantile`."""

    quantile: float = 0.9

    def compute(self, data):
        numbers = data.frame().select_dtypes("number")
        return (numbers > numbers.quantile(self.quantile)).sum(axis=1)


class NearestCentre(Learner):
    """A row's chance follows from how much nearer it is to one class's centre than to the other's."""

    form = "scaled"

    def fit(self, X, y):
        low, high = X[y == 0].mean(axis=0), X[y == 1].mean(axis=0)
        self.middle, self.direction = (low + high) / 2, (high - low) / np.linalg.norm(high - low)

    def predict(self, X):
        return 1 / (1 + np.exp(-(X - self.middle) @ self.direction))


def brier(truth, chances):
    return np.mean((truth - chances) ** 2)


settings = Settings(
    metric=CustomMetric(brier, greater_is_better=False, takes="probabilities"),
    models=[NearestCentre(), LightGBM()],
)
