"""Learn the default portfolio: cross-validate every preset on many tables, then pick greedily by gain per second.

python benchmarks/portfolio.py WORK COMPETITION...

It rewrites the lists in medalist/scheduling/portfolio.json for the sizes of table that it is given. Only training rows
are used. Results are kept in WORK, so a rerun fits only what is new; run nothing else meanwhile, since a fit is cut
short by the clock as it is in a run.
"""

import argparse
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch  # noqa: F401  # Imported now, so that no network's time includes it.
from evidence import Table

from medalist import LightGBM, Model
from medalist.runtime.machine import slowness
from medalist.scheduling import default_models
from medalist.scheduling.findings import NEARLY_LINEAR
from medalist.scheduling.presets import effective_rows, presets

FIRST = ("trees", "linear")
"""Every run starts with these, and tells the table's kind from them."""
MOST_GAIN = 0.08
"""From one table for one step, so that a single table cannot decide the order."""
LEAST_GAIN = 2e-4
KIN_WEIGHT = 0.25
"""Of a table of the same size but of the other kind."""
STEP_SIZES = np.array([0.0, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9])


@dataclass
class Evidence:
    """The presets' out-of-fold predictions and seconds on one table, with the blend of those chosen so far."""

    table: Table

    def __post_init__(self) -> None:
        outcomes = {name: self.table.outcome(model) for name, model in sized_presets(self.table).items()}
        self.valid = {name: outcome.valid for name, outcome in outcomes.items()}
        self.cost = {name: outcome.seconds / self.table.allowance for name, outcome in outcomes.items()}
        self.labels, self.objective = self.table.labels, self.table.data["shared"].task.loss()
        self.rows = self.table.size(Model(LightGBM())).rows
        self.is_linear = self.loss(self.valid["linear"]) < NEARLY_LINEAR * self.loss(self.valid["trees"])

    def loss(self, predictions: np.ndarray) -> float:
        return float(self.objective.per_row(self.labels, predictions).mean())

    def mixed(self, blend: np.ndarray, name: str) -> np.ndarray:
        return min((blend + step * (self.valid.get(name, blend) - blend) for step in STEP_SIZES), key=self.loss)

    def gain(self, blend: np.ndarray, name: str) -> float:
        """Squared error moves twice as far as the error that is reported."""
        gain = 1 - self.loss(self.mixed(blend, name)) / self.loss(blend)
        return min(gain / 2 if self.objective.name == "squared" else gain, MOST_GAIN)


def sized_presets(table: Table) -> dict[str, Model]:
    """Each preset at the effort that it would get in a short run, unless it is far too slow for one."""
    size, shared, sized = table.size(Model(LightGBM())), table.data["shared"], {}
    for name, model in presets(size, effective_rows(shared.task, shared.train.labels, size), table.plain).items():
        own, allowance = table.size(model), table.allowance / (2 if model.learner.can_boost_from else 1)
        efforts = model.learner.efforts(own)
        learner = next((learner for learner in efforts if learner.cost(own) * slowness() <= allowance), efforts[-1])
        if learner.cost(own) < 2.5 * table.allowance:
            sized[name] = model.replace(learner=learner)
    return sized


def choose(tables: list[Evidence], weights: list[float]) -> dict[str, float]:
    blends = [each.mixed(each.valid[FIRST[0]], FIRST[1]) for each in tables]
    waiting, order = sorted({name for each in tables for name in each.valid} - set(FIRST)), {}
    while waiting:
        gains = {
            n: np.average([e.gain(b, n) for e, b in zip(tables, blends, strict=True)], weights=weights) for n in waiting
        }
        costs = {n: np.mean([each.cost[n] for each in tables if n in each.cost]) for n in waiting}
        # The constant stands for what any trial costs outside its learner.
        waiting.remove(best := max(waiting, key=lambda name: gains[name] / (costs[name] + 0.3)))
        order[best] = round(max(float(gains[best]), LEAST_GAIN), 4)
        blends = [each.mixed(blend, best) for each, blend in zip(tables, blends, strict=True)]
    return order


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("competitions", type=Path, nargs="+", help="folders that hold input/ and task.json")
    arguments = parser.parse_args()
    path = Path(default_models.__file__).with_name("portfolio.json")
    by_size, learnt = defaultdict(list), json.loads(path.read_text(encoding="utf-8"))
    for each in (Evidence(Table(folder, arguments.work)) for folder in arguments.competitions):
        by_size[default_models.table_kind(each.rows, None)].append(each)
    for tables in by_size.values():
        for is_linear in (None, True, False):
            weights = [1.0 if is_linear in (None, each.is_linear) else KIN_WEIGHT for each in tables]
            learnt[kind := default_models.table_kind(tables[0].rows, is_linear)] = choose(tables, weights)
            print(f"{kind} ({weights.count(1.0)} tables): {learnt[kind]}")
    path.write_text(json.dumps(dict(sorted(learnt.items())), indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
