"""Every submission kept under a name, with its local and public scores."""

import filecmp
import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.model.trials.store import TrialStore
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError, unknown
from medalist.runtime.files import atomic, read_json, write_json
from medalist.runtime.keys import users_key

FINAL_CHOICES = 2
COLUMNS = ["name", "trial", "metric", "cv", "cv_error", "public", "combined", "final"]


class Submissions:
    """The submissions that an output folder keeps.

    Args:
        output: The output folder.
    """

    def __init__(self, output: Path) -> None:
        self.current, self.folder = output / "submission.csv", output / "submissions"

    def records(self) -> dict[str, dict[str, Any]]:
        """By name, oldest first."""
        paths = sorted(self.folder.glob("[!.]*.csv"), key=lambda path: (path.stat().st_mtime, path.name))
        return {path.stem: self._record(path.stem) for path in paths}

    def check_name(self, name: str | None) -> None:
        """Refuse a name that is taken, or unfit for a file.

        Args:
            name: As the user gave it, or None.
        """
        if name is not None and (not re.fullmatch(r"\w[\w-]*", name) or name in self.records()):
            raise InputError(f"The submission name {name!r} is taken or odd. Give a new one, of letters and digits.")

    def keep(self, name: str | None = None, **record: Any) -> str:
        """Keep the current file, and return its name.

        Args:
            name: By default the name that an equal file is kept under, or else the next number.
            **record: Its trial and scores.
        """
        records = self.records()
        same = (known for known in records if filecmp.cmp(self.current, self.folder / f"{known}.csv", shallow=False))
        free = (f"s{number:03}" for number in range(len(records) + 1, 10**9) if f"s{number:03}" not in records)
        name = name or next(same, None) or next(free)
        if name not in records:
            with atomic(self.folder / f"{name}.csv") as temporary:
                shutil.copyfile(self.current, temporary)
        write_json(self.folder / f"{name}.json", {"version": 1} | records.get(name, {}) | record)
        return name

    def keep_stray(self) -> None:
        """Before a run overwrites it, keep a submission that a killed run or the user left."""
        if self.current.exists():
            self.keep()

    def feedback(self, name: str, score: float) -> None:
        """Record a public score.

        Args:
            name: The submission's name.
            score: Its score on the public leaderboard.
        """
        if name not in (records := self.records()):
            raise unknown("submission", name, records)
        if not np.isfinite(score):
            raise InputError(f"The public score {score} is not a number.")
        write_json(self.folder / f"{name}.json", records[name] | {"public": score})

    def table(self, public_share: float, store: TrialStore | None = None) -> pd.DataFrame:
        """`combined` weighs the local and the public score by their rows; the best by it are `final`.

        The usual gap between the two is taken out first, so that a submission with no public score competes fairly.

        Args:
            public_share: The share of the test rows that the public leaderboard scores.
            store: The present trials. Without it, each record's last word on being outdated stands.
        """
        records = self.records() if store is None else self._judged(store)
        table = pd.DataFrame([{"name": name} | record for name, record in records.items()])
        numbers = ["cv", "cv_error", "public", "cv_rows", "test_rows", "direction"]
        table = table.reindex(columns=["name", "trial", "metric", "outdated", *numbers])
        table = table.astype(dict.fromkeys(numbers, float))
        latest = table["metric"].where(table["outdated"].ne(True)).dropna().tail(1).tolist()
        is_rival = table["metric"].isin(latest) & table["outdated"].ne(True)
        surprise = (table["public"] - table["cv"]).where(is_rival)
        public_rows = public_share * table["test_rows"]
        trust = public_rows / (public_rows + table["cv_rows"])
        table["combined"] = table["cv"].where(is_rival) + (trust * (surprise - surprise.mean())).fillna(0)
        table["final"] = table.index.isin(
            (table["combined"] * table["direction"]).dropna().nlargest(FINAL_CHOICES).index
        )
        return table[COLUMNS]

    def mark_outdated(self, store: TrialStore) -> None:
        """Note in their records which submissions must not be advised as final.

        Args:
            store: The present trials.
        """
        before = self.records()
        for name, record in self._judged(store).items():
            if record.get("outdated", False) != before[name].get("outdated", False):
                write_json(self.folder / f"{name}.json", record)

    def _judged(self, store: TrialStore) -> dict[str, dict[str, Any]]:
        """One from outdated trials may owe its score to a leak, and one made for another metric is decoded for that."""
        usable = {trial.key: trial for trial in store.usable()}
        metric = metric_record(store.competition)

        def stands(record: dict[str, Any]) -> bool:
            if record["key"] not in usable or any(record.get(name, value) != value for name, value in metric.items()):
                return False
            members = [usable.get(key) for key in usable[record["key"]].members or [record["key"]]]
            return not all(member and is_constant(member) for member in members)

        records = self.records().items()
        return {
            name: record | {"outdated": not stands(record)} if "key" in record else record for name, record in records
        }

    def _record(self, name: str) -> dict[str, Any]:
        try:
            return dict(read_json(self.folder / f"{name}.json"))
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError):
            raise InputError(f"{self.folder / name}.json is damaged. Delete it; the submission itself stays.") from None


def metric_record(competition: Competition) -> dict[str, str]:
    """What a submission's record says of its metric. The key tells apart functions of one name."""
    return {"metric": competition.metric.name, "metric_key": users_key(competition.metric, competition.weights is None)}


def is_constant(trial: Trial) -> bool:
    """Whether it is the stand-in that the first release stored when no trial finished."""
    return trial.learner == "constant" and not trial.recipe and trial.kind == "model"


def agreement(table: pd.DataFrame) -> str:
    """One line on how far the local scores can be trusted."""
    both = table.dropna(subset=["cv", "public"])
    if both.empty:
        return "No public score is known yet. Record one with: medalist feedback NAME SCORE"
    line = f"Public minus local is {(both['public'] - both['cv']).mean():+.5f} on average over {len(both)}"
    if min(both["cv"].nunique(), both["public"].nunique()) < 2 or len(both) < 3:
        return f"{line}. Three different public scores will show whether they rank alike."
    return f"{line}; their rank correlation is {both['cv'].rank().corr(both['public'].rank()):.2f}."
