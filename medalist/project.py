"""The Python API. Each method is one command of the command line, and runs the same code."""

import math
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from medalist import hosted, kaggle_client
from medalist.commands import cleaning, curation, features, frames, second_opinion, stages, team
from medalist.commands.leaderboard import leaderboard
from medalist.commands.starter import is_empty, with_example
from medalist.commands.submissions import Submissions
from medalist.commands.summary import final_trial
from medalist.ensemble.estimate import estimate
from medalist.model.training.probe import predict_seconds
from medalist.model.trials.trial import Trial
from medalist.progress import Progress
from medalist.remembered import Remembered
from medalist.report.exploration import Exploration, explore
from medalist.report.report import Report
from medalist.result import Result
from medalist.runtime.clock import Clock
from medalist.runtime.errors import InputError
from medalist.scheduling.default_models import default_models
from medalist.settings import Settings
from medalist.splitter.folds import Folds
from medalist.workspace import Workspace, open_workspace

if TYPE_CHECKING:
    from medalist.commands.prediction import Package


def run(settings: Settings | None = None, **overrides: Any) -> Result:
    """Run every stage and write the submission.

    Args:
        settings: The settings; by default `Settings()`.
        **overrides: Fields of `Settings`, which take precedence.

    Example:
        result = medalist.run(train=train, test=test, target="y", time_limit=60)
        print(result.cv, result.submission.head())
    """
    return Project(settings, **overrides).run()


class Project:
    """A competition and its output folder, with a method for each command.

    A method makes what it needs from earlier stages, or finds it in the folder. The folder remembers the files,
    roles and metric that it was last used with. Bad input raises `InputError`.

    Args:
        settings: The settings; by default `Settings()`.
        **overrides: Fields of `Settings`, which take precedence.

    Example:
        project = Project(input="data", output="results", metric="auc", time_limit=60)
        result = project.run()
        project.oof().corr()
    """

    def __init__(self, settings: Settings | None = None, **overrides: Any) -> None:
        self._given = (settings or Settings()).overridden(**overrides)
        self._given.check()
        self._flags = set(overrides)
        self.started: float | None = None
        """When the time limit began, on the monotonic clock; by default with each call."""
        self.brief = False
        """Whether to print only what the user must not miss."""

    @cached_property
    def settings(self) -> Settings:
        """The given settings, completed by those that the output folder remembers."""
        return self._remembered.settings

    @cached_property
    def _remembered(self) -> Remembered:
        remembered = Remembered(self._given, self._flags)
        # Only `run` turns to the built-in example when the output folder holds work of its own.
        return remembered if (remembered.output / "folds.csv").exists() else self._or_example(remembered)

    def _or_example(self, remembered: Remembered) -> Remembered:
        if not is_empty(remembered.settings):
            return remembered
        remembered.check()
        if mounted := hosted.on_mounted_data(self._given):
            return Remembered(mounted, {*self._flags, "input"})
        return Remembered(with_example(self._given), {*self._flags, "input", "metric"})

    def run(self, name: str | None = None) -> Result:
        """Run every stage and write the submission.

        Args:
            name: Keep the submission under this name; by default s001, s002 and so on.
        """
        if (remembered := self._or_example(self._remembered)) is not self._remembered:
            self._remembered, self.settings = remembered, remembered.settings
        with self._open(fits=True) as workspace:
            return stages.run_all(workspace, name)

    def explore(self) -> Exploration:
        """Look at the data before any model, and write explore.html."""
        with self._open() as workspace:
            exploration = explore(workspace.competition, workspace.folds)
            exploration.save(workspace.output / "explore.html")
            return exploration

    def split(self) -> Folds:
        """Return the folds, making folds.csv if there is none."""
        with self._open() as workspace:
            return workspace.folds

    def feature(self) -> list[Any]:
        """Compute and cache the default features, and return them."""
        with self._open() as workspace:
            return features.compute_features(workspace)

    def try_feature(self, feature: Any) -> pd.DataFrame:
        """Return the scores of a quick model on each split, with and without a feature. It adds no trial.

        Args:
            feature: A feature, or the name of its class.
        """
        with self._open(fits=True) as workspace:
            return features.try_feature(workspace, feature)

    def select_features(self, name: str = "selected") -> pd.DataFrame:
        """Save a feature set of the most useful columns, and return its scores beside those of all columns.

        Args:
            name: What models call the set, as in `Model(LightGBM(), features="selected")`.
        """
        with self._open(fits=True) as workspace:
            return features.select_features(workspace, name)

    def model(self) -> pd.DataFrame:
        """Fit the models, and return the leaderboard."""
        with self._open(fits=True) as workspace:
            stages.fit_models(workspace)
            return leaderboard(workspace.runner.trials)

    def estimate(self) -> pd.DataFrame:
        """The wall time that each of the `models`, or of the portfolio, would take."""
        with self._open(fits=True, timed=False) as workspace:
            runner = workspace.runner
            work = self.settings.models or [entry.model for entry in default_models(runner)]
            rows = [(repr(item), *predict_seconds(runner, item)) for item in work]
            return pd.DataFrame(rows, columns=["work", "trials", "seconds"])

    def rerun(self, name: str) -> Trial:
        """Fit a trial again from its record, and leave the stored one as it is. One of earlier folds goes to `refit`.

        Args:
            name: The trial's name or key.
        """
        with self._open(fits=True, timed=False) as workspace:
            return curation.rerun(workspace, name)

    def ensemble(self, name: str | None = None) -> Result:
        """Combine the stored trials, and write the submission and the report.

        Args:
            name: Keep the submission under this name; by default s001, s002 and so on.
        """
        with self._open() as workspace:
            return stages.combine(workspace, name)

    def report(self) -> Report:
        """Write the report again, with the thorough exploration."""
        with self._open() as workspace:
            c, folds, final = workspace.competition, workspace.folds, final_trial(workspace)
            kept = Submissions(workspace.output).table(self.settings.public_share, workspace.runner.trials)
            report = Report.of(workspace, final, estimate(final, c, folds), explore(c, folds), kept)
            report.save(workspace.output / "report.html")
            return report

    def leaderboard(self) -> pd.DataFrame:
        """Return all trials, the best first. It works while another command runs."""
        with self._open(only_reads=True) as workspace:
            return leaderboard(workspace.runner.trials)

    def standings(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the tables of `leaderboard` and `submissions`, reading the data once."""
        with self._open(only_reads=True) as workspace:
            store = workspace.runner.trials
            return leaderboard(store), Submissions(workspace.output).table(self.settings.public_share, store)

    def matrix(self, features: str | Sequence[Any] | None = None, split: int | None = None) -> pd.DataFrame:
        """Return the dense features of the training rows and then the test rows, indexed by id.

        Categories stay categories. A training row's supervised features never come from its own label.

        Args:
            features: A feature set's name, or features; by default those that tree models get.
            split: Learn supervised features from this split's training rows alone, as needed to validate on it.
                By default they are learnt from all training rows.
        """
        with self._open(timed=False) as workspace:
            return frames.matrix(workspace, features, split)

    def oof(self, names: Sequence[str] = ()) -> pd.DataFrame:
        """Return out-of-fold predictions, indexed by training id: averaged over repeats, and blank where there is none.

        A trial's column has its name, or `name:class` for each of several classes or targets.

        Args:
            names: The trials; by default all current ones.
        """
        with self._open(only_reads=True) as workspace:
            return frames.out_of_fold(workspace.runner.trials, names)

    def test_predictions(self, names: Sequence[str] = ()) -> pd.DataFrame:
        """Return predictions before any threshold or rounding, indexed by test id, with the columns of `oof`.

        Args:
            names: The trials; by default all current ones.
        """
        with self._open(only_reads=True) as workspace:
            return frames.on_test_rows(workspace.runner.trials, names)

    def drop(self, *names: str, undo: bool = False) -> list[Trial]:
        """Keep trials, and what builds on them, out of all later ensembles. Return those whose standing changed.

        Args:
            *names: The trials, by name or key.
            undo: Let them back in instead.
        """
        with self._open() as workspace:
            return curation.drop(workspace, names, undo)

    def refit(self, *names: str) -> list[Trial]:
        """Fit trials of earlier folds or data on the present ones, and return the new trials.

        Args:
            *names: The trials, by name or key; by default all that finished and are not outdated.
        """
        with self._open(fits=True, timed=False) as workspace:
            return curation.refit_earlier(workspace, names)

    def submissions(self) -> pd.DataFrame:
        """Local and public scores side by side, and which to choose as final."""
        kept, share = Submissions(Path(self.settings.output)), self.settings.public_share
        if kept.records():
            with suppress(InputError), self._open(only_reads=True) as workspace:
                workspace.progress.brief = True
                return kept.table(share, workspace.runner.trials)
        return kept.table(share)  # Without the data, each record's last word stands.

    def feedback(self, name: str, score: float) -> pd.DataFrame:
        """Record a submission's public score, and return the table of `submissions`.

        Args:
            name: The submission's name, such as "s001".
            score: Its score on the public leaderboard.
        """
        Submissions(Path(self.settings.output)).feedback(name, score)
        return self.submissions()

    def download(self, competition: str) -> Path:
        """Download a Kaggle competition's files into the input folder, and return their archive.

        Args:
            competition: Its name in its address, such as "titanic", or the whole address.
        """
        given = Remembered(self._given, self._flags).settings  # Not `settings`, which would turn to the example.
        return kaggle_client.download(competition, Path(given.input), Path(given.output))

    def submit(self, name: str, competition: str | None = None, message: str = "", wait: float = 120) -> float | None:
        """Send a kept submission to Kaggle, and record and return its public score; None if it has none yet.

        A file that Kaggle already has is not sent again, so repeating the call only fetches the score.

        Args:
            name: The submission's name, such as "s001".
            competition: By default the one that was last downloaded or submitted to.
            message: Its description on Kaggle.
            wait: How many seconds to wait for the score.
        """
        return kaggle_client.submit(Path(self.settings.output), name, competition, message, wait)

    def merge(self, *folders: Path | str) -> list[Trial]:
        """Bring in teammates' finished trials, and return the new ones. None of their code is run.

        Args:
            *folders: Their output folders, made with the same data and folds.
        """
        with self._open() as workspace:
            return team.merge(workspace, [Path(folder) for folder in folders])

    def import_trial(self, valid: Any, test: Any, name: str = "imported") -> Trial:
        """Add an outside model as a trial. It replaces one that was imported under the same name.

        Args:
            valid: Its out-of-fold predictions, as a file or DataFrame: the id, and a column per target or class.
            test: Its test predictions, in the same form.
            name: What the leaderboard calls it.
        """
        with self._open() as workspace:
            return team.import_trial(workspace, valid, test, name)

    def export(self, names: Sequence[str] = (), to: Path | str | None = None) -> list[Path]:
        """Write trials' out-of-fold and test predictions as CSV, and return the files.

        Args:
            names: The trials; by default all current ones.
            to: The folder; by default `exports` in the output folder.
        """
        with self._open(only_reads=True) as workspace:
            return team.export(workspace, names, workspace.writable(to or workspace.output / "exports", "--to"))

    def rescore(self, names: Sequence[str] = (), on: Path | str | None = None, by: str | None = None) -> pd.DataFrame:
        """Score trials another way, for a second opinion. The results enter no ensemble.

        Args:
            names: The trials; by default the submission.
            on: Another fold file to refit them on.
            by: A column, to score each of its values, or seen against unseen ones.
        """
        with self._open(timed=False) as workspace:
            trials = [workspace.runner.trials.named(name) for name in names] or [final_trial(workspace)]
            if on is not None:
                return second_opinion.on_other_folds(workspace, trials, Path(on))
            return second_opinion.by_slice(workspace, trials, by or "".join(workspace.folds.kind.group[:1]))

    def predict(self, new_test: Any, to: Path | str | None = None, rebuild: bool = False) -> pd.DataFrame:
        """Score new rows with the last submission's fitted models, and write and return them in its format.

        Args:
            new_test: A test file, a DataFrame, or a folder laid out like the input folder, with its side tables.
            to: The CSV file; by default `predictions.csv` in the output folder.
            rebuild: If a member cannot predict, as an imported one cannot, choose the ensemble again without it.

        Example:
            predictions = project.predict("stage2/")
        """
        from medalist.commands.prediction import predict

        with self._open(timed=False) as workspace:
            path = workspace.writable(to or workspace.output / "predictions.csv", "--to")
            return predict(workspace, new_test, path, rebuild)

    def package(
        self,
        folder: Path | str,
        wheels: bool = False,
        python: str | None = None,
        inference_limit: float | None = None,
        rows: int | None = None,
        rebuild: bool = False,
    ) -> "Package":
        """Write the last submission's fitted models into a folder whose `predict.py` scores new rows offline.

        A package is code: it holds pickles and your own classes. Merging a folder never loads one.

        Args:
            folder: A new or empty folder, or an earlier package, which is replaced.
            wheels: Also download the libraries that it needs, for an install without a network.
            python: The version, such as "3.12", of the x86-64 Linux host that will run it; by default this machine's.
            inference_limit: If the ensemble would take more seconds than this here, take the best one that does not.
            rows: The number of hidden rows that the limit is for; by default as many as the test file has.
            rebuild: If a member cannot predict, as an imported one cannot, choose the ensemble again without it.

        Example:
            project.package("package", wheels=True, inference_limit=1800, rows=500_000)
        """
        from medalist.commands.prediction import package

        with self._open(timed=False) as workspace:
            folder = workspace.writable(folder, "folder")
            return package(workspace, folder, wheels, python, inference_limit, rows, rebuild)

    def clean(self, outdated: bool = False, trials: bool = False, folds: bool = False, yes: bool | None = None) -> int:
        """Delete cached features that nothing refers to and side experiments, and return the bytes freed.

        Args:
            outdated: Also delete outdated and dropped trials.
            trials: Also delete every trial.
            folds: Also delete folds.csv.
            yes: Trials are listed before they are deleted. True then deletes them, and False asks first.
                By default it asks in a terminal or a notebook, and not in an unattended script.
        """
        with self._open() as workspace:
            return cleaning.clean(workspace, outdated, trials, folds, yes)

    def _open(
        self, fits: bool = False, timed: bool = True, only_reads: bool = False
    ) -> AbstractContextManager[Workspace]:
        limit = self.settings.time_limit if timed and self.settings.trials is None else None
        clock = Clock(limit or math.inf, self.started or time.monotonic())
        progress = Progress(clock, self.settings.verbose, self.brief)
        return open_workspace(self.settings, self._remembered, progress, fits, only_reads)
