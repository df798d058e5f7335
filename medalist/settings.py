"""All settings as one typed object, and the `config.py` that builds it."""

import runpy
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from medalist.competition.source import Source
from medalist.runtime.errors import InputError, places, unknown


@dataclass(kw_only=True)
class Settings(Source):
    """Every field is optional. Those that say what to read are `Source`'s."""

    output: Path | str = "output"
    splitter: Any = None
    """A `Splitter`, its name, a function or a scikit-learn splitter; by default chosen by comparing train and test."""
    folds: Path | str | None = None
    """A fold file to adopt."""
    features: Sequence[Any] | None = None
    """In place of the suggested features."""
    extra_features: Sequence[Any] = ()
    """On top of them."""
    without_features: Sequence[str] = ()
    """Names of feature classes to leave out."""
    feature_sets: Mapping[str, Any] = field(default_factory=dict)
    models: Sequence[Any] | None = None
    """Learners, models and tuners, in place of the built-in portfolio and search."""
    ensemble: Any = None
    """An `Ensemble` or its name; by default `Automatic()`."""
    time_limit: float | None = 300
    """Seconds of wall time for a whole command."""
    trials: int | None = None
    """Bound the run by count instead. It then ignores the clock and is reproducible."""
    prune: bool = True
    """Under a time limit, stop a search's hopeless trials after their first split."""
    seed: int = 0
    workers: int | None = None
    cluster: Any = None
    """A Dask scheduler's address, or a `Client`."""
    model_disk: float = 2.0
    """The gigabytes of fitted models to keep."""
    public_share: float = 0.3
    """The share of the test rows that the public leaderboard scores."""
    verbose: bool = True
    config: Path | None = None

    def overridden(self, **changes: Any) -> Self:
        names = [setting.name for setting in fields(self)]
        for name in changes.keys() - names:
            raise unknown("setting", name, names)
        return replace(self, **changes)

    def check(self) -> None:
        for name, least, kind in [
            ("time_limit", 1, int | float),
            ("trials", 1, int),
            ("workers", 1, int),
            ("seed", 0, int),
            ("model_disk", 0, int | float),
        ]:
            if (value := getattr(self, name)) is not None and not (isinstance(value, kind) and value >= least):
                raise InputError(f"{name} is {value!r}. Give a {'whole ' * (kind is int)}number of at least {least}.")
        if not 0 < self.public_share <= 1:
            raise InputError(f"public_share is {self.public_share}. Give a share above 0 and at most 1.")
        if self.seed is None or self.seed >= 10**5:
            raise InputError(f"seed is {self.seed}. Give a whole number below 100000.")
        for name in ("features", "extra_features", "without_features", "models"):
            if not isinstance(getattr(self, name), list | tuple | None):
                raise InputError(f"{name} is {getattr(self, name)!r}. Give a list.")


def load_config(path: Path) -> Settings:
    """Run a config file and take its `settings`. Modules beside it can be imported from it."""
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
