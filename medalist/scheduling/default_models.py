"""The models that a run with no `models` setting fits before any search, most valuable first.

The presets' order and gains are learnt from many tables by benchmarks/portfolio.py, and kept in portfolio.json. Models
for what those tables lack, such as time, text or a hundred classes, are placed around them here.
"""

import json
from dataclasses import dataclass, replace
from importlib.resources import files

import numpy as np

from medalist.competition.task import Ordinal, Quantiles, Regression, Task
from medalist.feature.engine.profile import DataProfile
from medalist.feature.tabular.raw import LabelEncoding, Numbers
from medalist.feature.temporal.lags import Forecast
from medalist.feature.temporal.series import panel_key
from medalist.model.learners.base import Learner, Size
from medalist.model.learners.light_gbm import LightGBM
from medalist.model.learners.linear import Discriminant, Linear
from medalist.model.model import Model
from medalist.model.training.runner import TrialRunner
from medalist.model.training.transforms import is_long_tailed
from medalist.scheduling.findings import Findings
from medalist.scheduling.presets import NARROW, WIDE, effective_rows, presets
from medalist.scheduling.proposer import FIRST

SMALL, MANY_ROWS = 2500, 8000
"""Training rows of one split."""
FEW_ROWS_A_CLASS = 50
LEADING = 4
"""How many of the learnt presets go before the models that are placed here."""
DOUBTED_GAIN, DOUBTED_DELAY = 0.001, 5
"""The most that a preset is promised where it is not known to work, and the places by which it then falls."""


@dataclass(frozen=True, eq=False)
class Entry:
    """One of the default models.

    Args:
        model: At its most thorough; under a time limit the schedule picks from its learner's `efforts`.
        gain: The share of the ensemble's loss that it should save, after the models before it.
    """

    model: Model
    gain: float


def default_models(runner: TrialRunner, findings: Findings | None = None) -> list[Entry]:
    """List the default models. On a wide table most see the best columns only, and two see all.

    Args:
        runner: Has the data and the features.
        findings: What the first models have shown, once they have.
    """
    size = runner.size(Model(LightGBM()))
    if size.columns < WIDE:
        return _entries(runner, size, findings)
    count = int(np.clip(size.rows // 20, 50, 400))
    entries = _entries(runner, replace(size, columns=count), findings)
    first, *others = (replace(entry, model=entry.model.replace(screen=count)) for entry in entries)
    on_all = _presets(runner, size)
    narrowest = Entry(first.model.replace(screen=count // 5), 0.02)
    return [first, narrowest, Entry(on_all["trees"], 0.02), *others, Entry(on_all["linear"], 0.002)]


def table_kind(rows: int, is_linear: bool | None) -> str:
    """Return the name of the learnt portfolio for a table.

    Args:
        rows: Training rows of one split.
        is_linear: As in `Findings`, or None while that is unknown.
    """
    size = "small" if rows < SMALL else "large"
    return size if is_linear is None else f"{size}, {'nearly linear' if is_linear else 'not linear'}"


def _entries(runner: TrialRunner, size: Size, findings: Findings | None) -> list[Entry]:
    c, task, named = runner.competition, runner.competition.task, _presets(runner, size)
    if steady := _label_free_columns(runner):
        named |= {name: named[name].replace(columns=steady) for name in ("symmetric trees", "extra trees")}
    if task.has_class_columns and task.width > 3:  # The rate must be high, which level-wise trees bear better.
        named["trees"], named["level-wise trees"] = named["level-wise trees"], named["trees"]
    if findings and findings.needs_larger_trees:
        named["trees"], named["large trees"] = named["large trees"], named["trees"]
    if isinstance(task, Ordinal):
        named["packed nets"] = named["packed nets"].replace(as_classes=True)
    has_inputs = named["deep trees on inputs"].columns is not None
    order = [Entry(named[name], gain) for name, gain in _learnt_gains(task, size, findings, has_inputs).items()]
    trees, linear = Entry(named["trees"], FIRST), Entry(named["linear"], FIRST)
    if task.has_class_columns and task.width > 3 and size.rows < FEW_ROWS_A_CLASS * task.width:
        # A booster grows a tree for each class from a handful of its rows; these learn all the classes at once.
        lead = ("process", "cautious net", "extra trees", "neighbours", "cautious process")
        rest = [entry for entry in order if entry.model not in map(named.get, lead)]
        return [
            linear,
            Entry(Model(Discriminant(shrinkage=round(min(size.columns / size.rows, 0.5), 2) or 0.01)), FIRST),
            *(Entry(named[name], 0.1) for name in lead),
            *rest,
            replace(trees, gain=0.002),
        ]

    if task.width > 3 and size.rows > 2 * MANY_ROWS:  # It is then slow, and a sample tells what it is worth.
        linear = replace(linear, model=linear.model.replace(sample=MANY_ROWS))
    booster = _presets(runner, size)["trees"].learner
    forecasts, is_panel = _forecasts(runner, booster, named["random splits"].learner)
    if is_panel:
        start = forecasts[0].model.boost_from
        order = [
            replace(e, model=e.model.replace(boost_from=start)) if e.model.learner.can_boost_from else e for e in order
        ]
    has_sparse = runner.size(Model(Linear())).sparse_entries > 0
    is_long = isinstance(task, Regression) and is_long_tailed(c.metric.to_working(c.labels))
    # Only boosters fit quantiles, and a tree that misses the main column cannot follow the spread.
    unsampled = booster.replace(colsample_bytree=1.0, colsample_bynode=1.0)
    all_columns = named["deep trees on inputs"].replace(learner=unsampled)
    lead_entries = [
        *(forecasts[:1] if is_panel else []),
        Entry(Model(booster, columns=steady), FIRST) if steady else None,
        *(forecasts[1:] if is_panel else []),
        trees,
        linear,
        Entry(all_columns, 0.03) if isinstance(task, Quantiles) else None,
    ]
    others = [
        Entry(Model(Linear()), 0.004) if has_sparse else None,
        Entry(Model(booster, target_transform="log"), 0.004) if is_long else None,
        Entry(Model(booster.replace(num_leaves=12), as_classes=True), 0.004) if isinstance(task, Ordinal) else None,
        Entry(Model(Discriminant()), 0.001) if task.has_class_columns else None,
        *([] if is_panel else [replace(entry, gain=0.003) for entry in forecasts[:1]]),
    ]
    return [entry for entry in (*lead_entries, *order[:LEADING], *others, *order[LEADING:]) if entry]


def _learnt_gains(task: Task, size: Size, findings: Findings | None, has_inputs: bool) -> dict[str, float]:
    """The learnt order and gains, corrected for tables unlike those, mostly narrow, that they were learnt on."""
    learnt = json.loads((files("medalist.scheduling") / "portfolio.json").read_text(encoding="utf-8"))
    gains = learnt[table_kind(size.rows, findings.is_linear if findings else None)]
    delays = dict[str, int]()
    if not has_inputs:  # On all the features, it would repeat "symmetric trees".
        del gains["symmetric trees on inputs"]
    if size.rows >= SMALL and (not has_inputs or size.columns >= NARROW):
        # Deep trees, rotations and periodic embeddings are slow on many columns, and no better.
        pairs = [("process", "rotated process on inputs"), ("ramp net", "periodic net")]
        swapped = dict(pairs) | {second: first for first, second in pairs}
        gains = {swapped.get(name, name): gain for name, gain in gains.items()}
        delays["deep trees on inputs"] = DOUBTED_DELAY
    if size.targets > 2:  # A network learns all the targets in one fit, where the others need a fit for each.
        gains = _led_by(next(name for name in gains if name.endswith(" net")), gains)
    if task.has_class_columns and size.rows > MANY_ROWS:  # Regressing the classes' indicators then lags far behind.
        delays |= {name: len(gains) for name in gains if "process" in name}
        gains = _led_by("neighbours", gains)
    places = {name: place + delays.get(name, 0) for place, name in enumerate(gains)}
    names = sorted(places, key=places.__getitem__)
    return {name: min(gains[name], DOUBTED_GAIN) if name in delays else gains[name] for name in names}


def _led_by(leader: str, gains: dict[str, float]) -> dict[str, float]:
    return {leader: max(gains.values())} | {name: gain for name, gain in gains.items() if name != leader}


def _presets(runner: TrialRunner, size: Size) -> dict[str, Model]:
    """The input columns alone are a hedge against generated features that mislead, unless they cannot be read raw."""
    c, features = runner.competition, runner.feature_sets["default"].features or ()
    plain = [feature.name for feature in features if isinstance(feature, Numbers | LabelEncoding)]
    can_be_plain = (
        plain and not c.columns("date", "text", "key") and not c.tables and max(size.levels, default=0) <= 200
    )
    return presets(size, effective_rows(c.task, c.labels, size), plain if can_be_plain else None)


def _label_free_columns(runner: TrialRunner) -> list[str] | None:
    """Under time folds, the features that use no labels, if there are both kinds.

    Over a long horizon the target's history goes stale, and a model that leans on it can do far worse than one without.
    """
    features = runner.feature_sets["default"].for_form("trees").features or ()
    free = [feature.name for feature in features if not feature.uses_labels()]
    return free if runner.folds.kind.name == "time" and 0 < len(free) < len(features) else None


def _forecasts(runner: TrialRunner, *learners: Learner) -> tuple[list[Entry], bool]:
    """Boosters that correct a forecast, since trees cannot follow a trend or thousands of series' levels.

    It also says whether the rows are a panel of series. If they are not, forecasts are scheduled later.
    """
    if not isinstance(runner.competition.task, Regression) or runner.folds.kind.name != "time":
        return [], False
    profile, shape = DataProfile.of(runner.competition, runner.folds), {"num_leaves": 63, "min_child_samples": 100}
    entries = [
        Entry(Model(learner.replace(learning_rate=0.03, **shape), boost_from=start), FIRST)
        for start in Forecast.suggest(profile)
        for learner in learners
    ]
    return entries, bool(entries) and panel_key(profile) is not None
