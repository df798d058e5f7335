"""The settings that define a competition, kept in its output folder so that later commands need not repeat them."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from medalist.competition import resolve_metric
from medalist.competition.files.discovery import has_data
from medalist.runtime.errors import InputError
from medalist.runtime.files import read_json, write_json
from medalist.runtime.spec import describe, revive
from medalist.settings import Settings

FILE = "competition.json"
TABLES = ("train", "test", "sample")
ROLES = ("id", "target", "task", "classes", "metric", "weight", "group")
SPELLINGS = ("encoding", "separator", "decimal", "dayfirst")
REMEMBERED = ("input", *TABLES, *ROLES, *SPELLINGS)

Entries = dict[str, dict[str, Any]]
"""By setting: its described `value`, how it is `shown`, a file's `path` from the output folder, and its `config`."""


class Remembered:
    """The given settings, completed by those that their output folder remembers.

    Args:
        given: The settings of this command. An empty string makes the folder forget that setting.
        flags: The names of those that did not come from the config file.
    """

    def __init__(self, given: Settings, flags: Collection[str]) -> None:
        self.output = Path(given.output)
        self.config = given.config and os.path.relpath(given.config, self.output)
        self._flags = flags
        self._stated = {name for name in REMEMBERED if getattr(given, name) is not getattr(Settings, name)}
        self._recalled: dict[str, Any] = {}
        self._lost: Entries = {}
        self._stored = self._read()
        for name, entry in self._still_wanted(given).items():
            try:
                self._recalled[name] = self._value(entry)
            except InputError:
                self._lost[name] = entry
        blank = {
            name
            for name in self._stated
            if isinstance(value := getattr(given, name), str | tuple) and set(value) <= {""}
        }
        self.settings = given.overridden(**self._recalled, **{name: getattr(Settings, name) for name in blank})

    def check(self) -> None:
        """Refuse to go on without a setting that was a Python object, unless files can stand in for DataFrames."""
        for name, entry in self._lost.items():
            if name not in TABLES or not has_data(self.settings):
                raise InputError(
                    f"{self.output} was made with {name}={entry['shown']}, which only Python code can give. "
                    f"Give it again, in config.py or as an argument, or name another with --{name}."
                )

    def recalled(self) -> str:
        """The settings that came from the folder, as `name=value` pairs."""
        return ", ".join(f"{name}={self._stored[name]['shown']}" for name in self._recalled)

    def changes(self, settings: Settings) -> list[str]:
        """Return a line for each difference from what the folder was last used with.

        Args:
            settings: This command's.
        """
        before, now = self._read(), self._entries(settings)
        if not before and not (self.output / FILE).exists():
            return []
        lines = []
        for name in REMEMBERED if (self.output / FILE).exists() else before:
            old, new = before.get(name, {}), now.get(name, {})
            if self._identity(old) != self._identity(new):
                shown = [entry.get("shown", "unset") for entry in (old, new)]
                lines.append(f"Changed in {self.output}: {name} was {shown[0]}, and is now {shown[1]}.")
        return lines

    def save(self, settings: Settings) -> None:
        """Keep the settings that define the competition, for later commands.

        Args:
            settings: This command's.
        """
        entries = self._entries(settings)
        if not (self.output / FILE).exists() or entries != self._read():
            write_json(self.output / FILE, entries)

    def _read(self) -> Entries:
        path = self.output / FILE
        try:
            entries = {name: dict(entry) for name, entry in read_json(path).items() if name in REMEMBERED}
            return {name: entry | {"value": entry["value"], "shown": entry["shown"]} for name, entry in entries.items()}
        except (FileNotFoundError, NotADirectoryError):
            return self._from_summary()
        except (ValueError, TypeError, KeyError, AttributeError):
            raise InputError(f"{path} is damaged. Delete it, and give the competition's flags again.") from None

    def _from_summary(self) -> Entries:
        """A folder from before there was a competition.json names its metric in its summary."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            name = str(read_json(self.output / "summary.json")["metric"])
            with suppress(InputError):
                return {"metric": {"value": resolve_metric(name).name, "shown": name}}
            return {"metric": {"value": {"$object": name, "key": ""}, "shown": name}}
        return {}

    def _still_wanted(self, given: Settings) -> Entries:
        """Deleting a line from the config file unsets it, and a new input folder has files of its own."""
        moved = "input" in self._stated and self._identity(self._stored.get("input", {})) not in (
            None,
            self._identity(self._entry("input", given.input)),
        )
        return {
            name: entry
            for name, entry in self._stored.items()
            if name not in self._stated
            and not (self.config and entry.get("config") == self.config)
            and not (moved and "path" in entry)
        }

    def _entries(self, settings: Settings) -> Entries:
        entries = {}
        for name in REMEMBERED:
            if (value := getattr(settings, name)) is self._recalled.get(name, ...):
                entries[name] = self._stored[name]
            elif value is not getattr(Settings, name):
                origin = {"config": self.config} if self.config and name not in self._flags else {}
                entries[name] = self._entry(name, value) | origin
        return entries

    def _entry(self, name: str, value: Any) -> dict[str, Any]:
        if isinstance(value, pd.DataFrame):
            return {"value": {"$object": "DataFrame", "key": ""}, "shown": "a DataFrame"}
        if name in ("input", *TABLES):
            is_relative = not Path(value).is_absolute() and Path(value).exists()
            place = {"path": os.path.relpath(value, self.output)} if is_relative else {}
            return {"value": str(value), "shown": str(value)} | place
        if name == "metric":
            return {"value": describe(value), "shown": resolve_metric(value).name}
        if name in ("target", "classes") and not isinstance(value, str | int):
            return {"value": describe(list(value)), "shown": ", ".join(map(str, value))}
        return {"value": describe(value), "shown": repr(value) if name in ("separator", "decimal") else str(value)}

    def _value(self, entry: Mapping[str, Any]) -> Any:
        if "path" in entry and (path := Path(os.path.normpath(self.output / entry["path"]))).exists():
            return path
        return revive(entry["value"])

    @staticmethod
    def _identity(entry: Mapping[str, Any]) -> Any:
        return entry.get("path", entry.get("shown"))
