"""Something to start from: a new competition folder, and the built-in examples."""

from importlib.resources import files
from pathlib import Path

from medalist import remembered
from medalist.competition.examples import write_example
from medalist.competition.files.discovery import has_data
from medalist.runtime.errors import InputError
from medalist.runtime.files import write_text
from medalist.settings import Settings

EXAMPLE_SECONDS = 20


def init_folder(folder: Path, example: str | None = None) -> list[Path]:
    """Nothing that is there already is overwritten."""
    data = folder / "input"
    if example and has_data(Settings(input=data)):
        raise InputError(f"{data} already holds files. Start the example in another folder.")
    metric = write_example(example, data) if example else None
    data.mkdir(parents=True, exist_ok=True)
    written = []
    for name in ("config.py", "my_features.py"):
        if not (path := folder / name).exists():
            text = files("medalist").joinpath("templates", f"{name}.txt").read_text(encoding="utf-8")
            write_text(path, text.replace('# metric="auc",', f'metric="{metric}",') if metric else text)
            written.append(path)
    return written


def is_empty(settings: Settings) -> bool:
    """Whether the settings name no data, and the default input folder holds none."""
    return Path(settings.input) == Path(Settings.input) and not has_data(settings)


def with_example(settings: Settings) -> Settings:
    """The same settings on the built-in example, whose files this writes."""
    output = Path(settings.output) / "example"
    usual = write_example("default", output / "input")
    metric = None if (output / remembered.FILE).exists() else usual
    if settings.verbose:
        print(f"There is no data in {settings.input}/, so this runs a built-in example into {output}/.")
    limit = EXAMPLE_SECONDS if settings.time_limit == Settings.time_limit else settings.time_limit
    return settings.overridden(
        input=output / "input", output=output, metric=settings.metric or metric, time_limit=limit
    )
