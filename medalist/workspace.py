"""One command's hold on an output folder, with each stage's groundwork made when first needed."""

import shutil
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import filelock
from threadpoolctl import threadpool_limits

from medalist.competition.competition import Competition
from medalist.competition.load import load_competition
from medalist.feature.engine.sets import FeatureSet
from medalist.feature.store import FeatureStore
from medalist.feature_sets import feature_sets
from medalist.model.training.runner import TrialRunner
from medalist.model.trials.dropped import DROPPED, Dropped
from medalist.model.trials.staleness import Staleness, lost_member
from medalist.model.trials.store import TrialStore
from medalist.model.trials.trial import Trial
from medalist.notebook import forget_deleted_names
from medalist.progress import Progress
from medalist.remembered import Remembered
from medalist.runtime.errors import InputError
from medalist.runtime.executor import Executor
from medalist.runtime.files import UNFINISHED
from medalist.runtime.keys import users_key
from medalist.runtime.local import LocalExecutor
from medalist.runtime.spec import leaves
from medalist.settings import Settings
from medalist.splitter.fold_file import settle_folds
from medalist.splitter.folds import Folds
from medalist.system import PRELOAD, missing_openmp

QUIET_MODULES = r"(medalist|numpy|pandas|scipy|sklearn)\b"
"""Their warnings during a command are about medalist's own sums, which the user can do nothing about."""


@contextmanager
def open_workspace(
    settings: Settings, remembered: Remembered, progress: Progress, fits: bool = False, only_reads: bool = False
) -> Iterator["Workspace"]:
    """Hold the output folder for one command.

    Args:
        settings: The settings, with those that the folder remembers.
        remembered: Where to keep them for later commands.
        progress: What prints, with the command's clock.
        fits: Start the workers at once, so that they import their libraries while the data is read.
        only_reads: If another command holds the folder, go on beside it and write nothing.
    """
    remembered.check()
    forget_deleted_names()
    clock = progress.clock
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module=QUIET_MODULES)
        workspace = Workspace(settings, remembered, progress, stack, fits)
        try:
            workspace.claim(only_reads)
            yield workspace
        except TimeoutError:
            raise InputError(
                f"The {clock.limit:g} s ran out first. Raise --time-limit; what is done is kept."
            ) from None
        except OSError as error:
            raise InputError(
                f"Cannot use {error.filename or workspace.output}: {error.strerror or error}. "
                "Check the free space and permissions, or choose another --output. Earlier results are kept."
            ) from error


class Workspace:
    """The competition, folds, workers and stores of one command. `open_workspace` makes it.

    Args:
        settings: The settings, with those that the folder remembers.
        remembered: Where to keep them for later commands.
        progress: What prints, with the command's clock.
        stack: Releases the folder and the workers when the command ends.
        fits: Start the workers as soon as the folder is claimed.
    """

    def __init__(
        self, settings: Settings, remembered: Remembered, progress: Progress, stack: ExitStack, fits: bool
    ) -> None:
        self.settings, self.clock, self.output = settings, progress.clock, Path(settings.output)
        self.scratch = self.output.resolve() / ".scratch"
        self.progress, self.may_write = progress, True
        self._remembered, self._stack, self._fits = remembered, stack, fits
        if fits:  # The cores are the workers', and threads that wait for one stall the coordinator.
            stack.enter_context(threadpool_limits(1, "blas"))
        stack.callback(self.progress.close)

    def claim(self, only_reads: bool) -> None:
        """Lock the folder, and clear what a killed command left in it.

        Args:
            only_reads: If another command holds the folder, go on beside it and write nothing.
        """
        self.writable(self.output, "--output").mkdir(parents=True, exist_ok=True)
        try:
            # A second run is refused at once, but a run waits for a command such as `leaderboard`, which soon ends.
            if not only_reads:
                self._stack.enter_context(filelock.FileLock(self.output / ".run.lock", timeout=0))
            self._stack.enter_context(filelock.FileLock(self.output / ".lock", timeout=0 if only_reads else 60))
        except filelock.Timeout:
            if only_reads and (self.output / "folds.csv").exists():
                self.may_write = False
                return
            raise InputError(f"Another run is using {self.output}. Wait for it, or choose another --output.") from None
        shutil.rmtree(self.scratch, ignore_errors=True)
        self._stack.callback(shutil.rmtree, self.scratch, ignore_errors=True)
        for leftover in [
            path for inside in ("", "*/", "features/*/") for path in self.output.glob(f"{inside}{UNFINISHED}*")
        ]:
            leftover.unlink()
        if self._fits:
            if advice := missing_openmp():
                raise InputError(advice)
            _ = self.executor

    def writable(self, path: Path | str, option: str) -> Path:
        """Return a path for results, unless it is in the input folder, where the next run would read it as data.

        Args:
            path: As the user gave it.
            option: What to call it in the error.
        """
        if Path(path).resolve().is_relative_to(Path(self.settings.input).resolve()):
            cause = f"{path} is in the input folder {self.settings.input}, which is never written to"
            raise InputError(f"{cause}. Choose another {option}.")
        return Path(path)

    @cached_property
    def executor(self) -> Executor:
        """The workers, started on first use."""
        if self.settings.cluster is None:
            return self._stack.enter_context(LocalExecutor(self.settings.workers, PRELOAD if self._fits else ()))
        from medalist.runtime.cluster import ClusterExecutor

        return self._stack.enter_context(ClusterExecutor(self.settings.cluster))

    @cached_property
    def competition(self) -> Competition:
        """The data, read once."""
        self.progress.begin("reading")
        if recalled := self._remembered.recalled():
            self.progress.say(f"Remembered in {self.output}: {recalled}")
        competition = load_competition(self.settings)
        for note in competition.notes:
            self.progress.say(note)
        return competition

    @cached_property
    def folds(self) -> Folds:
        """The folder's folds. Settings that fit them are the ones to remember."""
        s, competition = self.settings, self.competition
        self.progress.begin("splitting")
        folds = settle_folds(
            competition, self.output / "folds.csv", s.splitter, Path(s.folds) if s.folds else None, s.seed
        )
        for change in self._remembered.changes(s):
            self.progress.notice(change)
        if self.may_write:
            self._remembered.save(s)
        self.progress.event(f"Folds: {folds.reason}")
        return folds

    @cached_property
    def runner(self) -> TrialRunner:
        """Fits this folder's trials. The stored ones have been judged by the present code and data."""
        sets = feature_sets(self.settings, self.competition, self.folds)
        runner = self.new_runner(self.competition, self.folds, self.output / "trials", sets)
        self.mark_outdated(runner)
        store, dropped = runner.trials, Dropped(self.output)
        store.on_add = lambda trial: store.mark(trial, DROPPED if trial in dropped else lost_member(store, trial))
        causes = Counter(trial.outdated_because for trial in store.all() if trial.outdated)
        lines = [f"{count} stored trials were dropped."] if (count := causes.pop(DROPPED, 0)) else []
        lines += [f"{count} stored trials are outdated, since {cause}." for cause, count in causes.most_common()]
        lines += [f"{len(store.damaged)} stored trials have damaged files."] * bool(store.damaged)
        if store.foreign:
            lines.append(f"{len(store.foreign)} stored trials belong to other data or folds; see `medalist refit`.")
        if lines:
            self.progress.say("\n".join(lines) + " They are kept, but left out of ensembles.")
        return runner

    def mark_outdated(self, runner: TrialRunner) -> None:
        """Judge stored trials by the present code and data.

        Args:
            runner: Has the trials.
        """
        self._staleness(runner).mark(saves=self.may_write)

    def check_refittable(self, trial: Trial) -> None:
        """Refuse a trial whose features or learner the user has since changed or removed.

        Args:
            trial: One of earlier folds.
        """
        if cause := self._staleness(self.runner).changed_code(trial):
            raise InputError(f"{trial.name} cannot be fitted as it was, since {cause}.")

    def new_runner(
        self, competition: Competition, folds: Folds, trials: Path, sets: dict[str, FeatureSet]
    ) -> TrialRunner:
        """A runner that shares this folder's workers and feature cache.

        Args:
            competition: Its data.
            folds: Its splits.
            trials: The folder for its trials. Only those of `trials/` keep their fitted models.
            sets: Its feature sets by name.
        """
        features = FeatureStore(self.output.resolve() / "features", self.scratch, competition, folds, self.executor)
        models = (self.output if trials == self.output / "trials" else self.scratch) / "models"
        store = TrialStore(trials, competition, folds, models, self.settings.model_disk)
        return TrialRunner(competition, folds, self.executor, features, store, sets, self.settings.seed, self.clock)

    def _staleness(self, runner: TrialRunner) -> Staleness:
        s = self.settings
        has_config = bool(s.config or s.features or s.extra_features)
        return Staleness(runner, self.find, [s.models, s.ensemble], s.drop, has_config)

    def find(self, key: str) -> Any:
        """Return the function or estimator in the settings that a record refers to, or None.

        Args:
            key: Its key in the record.
        """
        return self._objects.get(key)

    @cached_property
    def _objects(self) -> dict[str, Any]:
        s = self.settings
        held = leaves([s.features, s.extra_features, s.feature_sets, s.models, s.ensemble])
        return {users_key(value): value for _, value in held if not isinstance(value, str | int | float | None)}
