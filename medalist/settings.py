"""All settings as one typed object, and the `config.py` that builds it."""

import runpy
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, Self

from medalist.competition.source import Source
from medalist.runtime.errors import InputError, places, unknown


@dataclass(kw_only=True)
class Settings(Source):
    """All that a run can be told. Every argument is optional, and what is left unset is inferred.

    The output folder remembers `input`, `train`, `test`, `sample`, the roles from `id` to `group`, and the spellings
    from `encoding` to `dayfirst`. An empty string makes it forget one.

    Args:
        input: A folder, or one zip, with the competition's files.
        train: The training file or DataFrame.
        test: The test file or DataFrame.
        sample: The host's sample submission.
        extra_train: Labelled rows from an outside data set: trained on, never scored. By default such a file in
            `input`; False for none.
        tables: Side tables by name; by default the other files in `input` that share a column with the rest.
        id: The id column.
        target: The target column, or several.
        task: The kind of task, such as "regression", "binary", "multiclass" or "ordinal".
        classes: The target's labels in order: lowest rank first, or the positive class last.
        metric: A name, a `Metric`, a function or a scikit-learn scorer.
        weight: The column of sample weights.
        group: The query or group column of a grouped metric.
        kinds: "number", "category", "key", "date" or "text", by column.
        drop: Columns that no feature may see.
        keep: Columns and side tables to use although they look useless or unavailable for the test rows.
        submission: A function `(predictions, test)` that returns the submission, where no built-in layout fits.
        submission_scale: The factor by which predicted numbers are multiplied in the submission.
        encoding: Of the files, such as "gbk".
        separator: The character between cells.
        decimal: The decimal mark.
        dayfirst: Whether 01/02/2024 is in February.
        output: The folder for results and caches.
        splitter: A `Splitter`, its name, a function or a scikit-learn splitter; by default chosen from the data.
        folds: A fold file to adopt.
        features: In place of the suggested features.
        extra_features: On top of them.
        without_features: Names of feature classes to leave out.
        feature_sets: Lists of features or of output columns, by the name that a `Model` gives as its `features`.
        models: Learners, models and tuners, in place of the built-in portfolio and search.
        ensemble: An `Ensemble` or its name; by default `Automatic()`.
        time_limit: Seconds of wall time for a whole command, or None for no limit.
        trials: Bound the run by count instead. It then ignores the clock and is reproducible.
        prune: Under a time limit, stop a search's hopeless trials after their first split.
        seed: For new folds, learners and searches.
        workers: How many cores to use; by default all.
        cluster: A Dask scheduler's address, or a `Client`.
        text_model: The default run's pretrained encoder: a hub name, a folder, or False for none. By default it
            suits the text.
        model_disk: The gigabytes of fitted models to keep.
        public_share: The share of the test rows that the public leaderboard scores.
        verbose: Print choices and progress.
        config: The file that built these settings. `load_config` sets it.

    Example:
        settings = Settings(metric="auc", drop=["leaky_column"], time_limit=600)
    """

    output: Path | str = "output"
    splitter: Any = None
    folds: Path | str | None = None
    features: Sequence[Any] | None = None
    extra_features: Sequence[Any] = ()
    without_features: Sequence[str] = ()
    feature_sets: Mapping[str, Any] = field(default_factory=dict)
    models: Sequence[Any] | None = None
    ensemble: Any = None
    time_limit: float | None = 300
    trials: int | None = None
    prune: bool = True
    seed: int = 0
    workers: int | None = None
    cluster: Any = None
    text_model: str | Path | Literal[False] | None = None
    model_disk: float = 2.0
    public_share: float = 0.3
    verbose: bool = True
    config: Path | None = None

    def overridden(self, **changes: Any) -> Self:
        """Return a copy with some settings changed.

        Args:
            **changes: New values by name.
        """
        names = [setting.name for setting in fields(self)]
        for name in changes.keys() - names:
            raise unknown("setting", name, names)
        return replace(self, **changes)

    def check(self) -> None:
        """Raise `InputError` for a value of the wrong kind or out of range."""
        for name, least, kind in [
            ("time_limit", 1, int | float),
            ("trials", 1, int),
            ("workers", 1, int),
            ("seed", 0, int),
            ("model_disk", 0, int | float),
        ]:
            if (value := getattr(self, name)) is not None and not (isinstance(value, kind) and value >= least):
                raise InputError(f"{name} is {value!r}. Give a {'whole ' * (kind is int)}number of at least {least}.")
        if not (self.text_model is False or isinstance(self.text_model, str | Path | None)):
            raise InputError(f"text_model is {self.text_model!r}. Give a model's name or folder, or False for none.")
        if not 0 < self.public_share <= 1:
            raise InputError(f"public_share is {self.public_share}. Give a share above 0 and at most 1.")
        if self.seed is None or self.seed >= 10**5:
            raise InputError(f"seed is {self.seed}. Give a whole number below 100000.")
        for name in ("features", "extra_features", "without_features", "models"):
            if not isinstance(getattr(self, name), list | tuple | None):
                raise InputError(f"{name} is {getattr(self, name)!r}. Give a list.")


def load_config(path: Path) -> Settings:
    """Run a config file and take its `settings`. Modules beside it can be imported from it.

    Args:
        path: The Python file.
    """
    if not path.is_file():
        raise InputError(f"There is no config file {path}. Check --config, or make one with `medalist init`.")
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    try:
        names = runpy.run_path(str(path), run_name="config")
    except Exception as error:
        lines = [line for file, line in places(error) if file == str(path)]
        where = f", line {lines[-1]}" if lines else ""
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"{path}{where}: {cause}") from error
    if "settings" not in names and (loose := [f.name for f in fields(Settings) if f.name in names]):
        raise InputError(f"{path} sets {loose[0]} on its own. Write: settings = Settings({loose[0]}=...).")
    settings = names.get("settings", Settings())
    if not isinstance(settings, Settings):
        raise InputError(f"`settings` in {path} is not a Settings object. Write: settings = Settings(...).")
    return settings.overridden(config=path)
