"""Finding a metric by its name, as medalist or a competition's host spells it."""

import re
from collections.abc import Callable
from typing import Any

from medalist.competition.metrics import classification as classes
from medalist.competition.metrics import regression as values
from medalist.competition.metrics.base import Metric
from medalist.competition.metrics.custom import CustomMetric
from medalist.competition.metrics.ranking import NDCG, CIndex, MAPAtK
from medalist.competition.task import TaskKind
from medalist.runtime.errors import InputError, unknown

_SPELLINGS: dict[type[Metric], str] = {
    values.RMSE: "root mean squared error, root mean square error, rmsd, mcrmse, l2 root",
    values.MSE: "mean squared error, mean square error, l2, brier, brier score, brier score loss",
    values.RMSLE: "root mean squared log error, root mean squared logarithmic error, root mean square log error",
    values.MAE: "mean absolute error, l1, wmae, weighted mean absolute error",
    values.MAPE: "mean absolute percentage error",
    values.SMAPE: "symmetric mean absolute percentage error",
    values.R2: "r squared, r^2, r², coefficient of determination",
    values.Poisson: "poisson deviance, mean poisson deviance",
    values.Pearson: "pearsonr, pearson correlation, pearson correlation coefficient",
    values.Spearman: "spearmanr, spearman correlation, spearman rank correlation, mcspearman",
    classes.AUC: "roc auc, auc roc, auroc, roc auc ovr, area under the roc curve, area under curve, mcauc, "
    "area under receiver operating characteristic curve",
    classes.AveragePrecision: "ap, pr auc, auc pr, auprc, area under the precision recall curve",
    classes.Gini: "normalized gini, normalised gini, normalized gini coefficient, normalized gini index, "
    "gini coefficient, gini index",
    classes.Logloss: "binary logloss, logarithmic loss, cross entropy, binary cross entropy",
    classes.Mlogloss: "multi logloss, multiclass log loss, multiclass loss, multiclass logarithmic loss",
    classes.Accuracy: "acc, categorization accuracy, classification accuracy",
    classes.BalancedAccuracy: "macro recall, recall macro",
    classes.F1: "f score, binary f1",
    classes.MacroF1: "f1 macro, macro f score",
    classes.MicroF1: "f1 micro, micro f score",
    classes.SamplesF1: "f1 samples, mean f score, mean f1",
    classes.MCC: "matthews corrcoef, matthews correlation coefficient",
    classes.QWK: "quadratic weighted kappa, quadratic kappa",
    NDCG: "normalized discounted cumulative gain",
    CIndex: "concordance, concordance index, harrell c",
}
METRICS: dict[str, Metric] = {kind().name: kind() for kind in _SPELLINGS}
"""The metrics that need no argument, by name."""

_WITH_NUMBERS = {
    "map@3": "map|meanaverageprecision",
    "ndcg@10": "ndcg",
    "pinball@0.9": "pinball|pinballloss|meanpinballloss|quantile|quantileloss",
    "interval@0.9": "interval|intervalscore|winkler|winklerscore|winklerintervalscore",
}
_USUAL = {"regression": "rmse", "binary": "auc", "multiclass": "mlogloss", "ordinal": "qwk"}
_USUAL |= {"quantiles": "interval@0.9", "ranking": "ndcg@10", "survival": "c_index"}


def resolve_metric(given: str | Metric | Callable[..., Any]) -> Metric:
    """Make a metric from what a user may write as the `metric` setting.

    Args:
        given: A name in any case and spacing, a `Metric`, a function of (truth, guess), or a scikit-learn scorer.
    """
    if isinstance(given, Metric):
        return given
    if isinstance(given, type):
        raise InputError(f"The metric {given.__name__} is a class. Write {given.__name__}(...).")
    if callable(given):
        return CustomMetric.from_scorer(given) if hasattr(given, "_score_func") else CustomMetric(given)
    name = _squeezed(str(given))
    for kind, spellings in _SPELLINGS.items():
        known = map(_squeezed, [kind().name, *spellings.split(",")])
        if any(re.fullmatch(f"(neg)?{re.escape(spelling)}(score)?", name) for spelling in known):
            return kind()
    for example, spellings in _WITH_NUMBERS.items():
        if found := re.fullmatch(f"(?:{spellings})(?:@|at|(?=\\d)|$)(.*)", name):
            return _with_numbers(example, found[1])
    raise unknown("metric", given, [*(name for name in METRICS if name != "ndcg"), *_WITH_NUMBERS])


def usual_metric(kind: TaskKind) -> Metric:
    """Return the metric that is used for a kind of task when none is set.

    Args:
        kind: Such as "binary".
    """
    return resolve_metric(_USUAL[kind])


def metric_for_tags(metric: Metric | None) -> Metric:
    """Return what a metric, or none, means where a cell holds several labels, each of which is a binary target."""
    if metric is None or isinstance(metric, classes.F1):
        return classes.SamplesF1()
    return classes.F1() if isinstance(metric, classes.MacroF1) else metric


def _squeezed(name: str) -> str:
    return re.sub(r"[\s_'’{}]+|(?<![@,])-", "", name.lower())


def _with_numbers(example: str, text: str) -> Metric:
    family, numbers = example.partition("@")[0], text.split(",")
    if family in ("map", "ndcg") and re.fullmatch(r"[1-9]\d*", text):
        return MAPAtK(int(text)) if family == "map" else NDCG(int(text))
    if all(re.fullmatch(r"\d*\.?\d+%?", number) for number in numbers):
        shares = [float(number.rstrip("%")) for number in numbers]
        shares = [share / 100 for share in shares] if "%" in text or max(shares) > 1 else shares
        if family == "pinball":
            return values.Pinball(shares if len(shares) > 1 else shares[0])
        if family == "interval" and len(shares) == 1:
            return values.Interval(shares[0])
    raise InputError(f"The metric {family} needs its number. Write it as {example}, for example.")
