"""A feature, a learner and a metric of your own. For any binary competition with number columns."""

import numpy as np

from medalist import CustomMetric, Feature, Fitted, Learner, LightGBM, Settings


class HighValues(Feature):
    """How many of a row's numbers are above their column's `quantile`."""

    quantile: float = 0.9

    def compute(self, data):
        numbers = data.frame().select_dtypes("number")
        return (numbers > numbers.quantile(self.quantile)).sum(axis=1)


class NearestCentre(Learner):
    """A row's chance follows from how much nearer it is to one class's centre than to the other's."""

    form = "scaled"

    def fit_predict(self, problem):
        train, valid, test = problem.matrices(self.form).values
        low, high = (train[problem.train.labels[:, 0] == label].mean(axis=0) for label in (0, 1))

        def chances(rows):
            margin = (rows - (low + high) / 2) @ (high - low) / np.linalg.norm(high - low)
            return 1 / (1 + np.exp(-margin[:, None]))

        return Fitted(chances(valid), chances(test))


def brier(truth, chances):
    return np.mean((truth - chances) ** 2)


settings = Settings(
    metric=CustomMetric(brier, greater_is_better=False, takes="probabilities"),
    models=[NearestCentre(), LightGBM()],
)
