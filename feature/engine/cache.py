"""The folder of cached features: each one's output, its fitted state, and a record of what it read."""

import os
import pickle
import threading
from pathlib import Path
from typing import Any

from medalist.feature.data import Block, Reads
from medalist.feature.engine.blocks import find_block, write_block
from medalist.runtime.executor import Stored
from medalist.runtime.files import atomic, read_json, write_json
from medalist.runtime.keys import content_key, file_key

_END = b"end of state"


class FeatureCache:
    """Reads and writes cached features. A name is a feature's key, followed by `.SPLIT` if it uses labels.

    Args:
        folder: `features/` in the output folder.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._project = folder.resolve().parent.parent
        self._lock = threading.Lock()

    def find(self, name: str) -> Stored | None:
        """Return a cached output, unless it, its state or its record is absent or cut short.

        Args:
            name: The output's name.
        """
        try:
            with (self.folder / f"{name}.state").open("rb") as file:
                file.seek(-len(_END), os.SEEK_END)
                is_whole = file.read() == _END
        except OSError:
            return None
        return find_block(self.folder, name) if is_whole and self.reads(name.partition(".")[0]) else None

    def write(self, name: str, block: Block, state: bytes, reads: Reads) -> Stored:
        """Save a computed feature, and return its output as a worker's input.

        Args:
            name: The output's name.
            block: The output.
            state: The pickled state.
            reads: What the feature read, with absolute paths.
        """
        key = name.partition(".")[0]
        with self._lock:
            before = self.reads(key)
            files = {self._portable(Path(path)): digest for path, digest in reads.files.items()}
            reads = Reads(reads.columns, reads.tables, files) | (before or Reads())
            if reads != before:
                record = {"columns": sorted(reads.columns), "tables": sorted(reads.tables), "files": reads.files}
                write_json(self.folder / "reads" / f"{key}.json", record)
        with atomic(self.folder / f"{name}.state", durable=False) as temporary, temporary.open("wb") as file:
            file.writelines([state, _END])
        return write_block(self.folder, name, block)

    def state(self, name: str) -> Any:
        """Return a cached state. It is a pickle, so only commands that score new rows load it.

        Args:
            name: The output's name.
        """
        with (self.folder / f"{name}.state").open("rb") as file:
            return pickle.load(file)

    def reads(self, key: str) -> Reads | None:
        """Return what a feature read when it was computed, or None if it never was.

        Args:
            key: The feature's key.
        """
        try:
            record = read_json(self.folder / "reads" / f"{key}.json")
            return Reads(set(record["columns"]), set(record["tables"]), dict(record["files"]))
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def with_files(self, key: str) -> str:
        """Return a key that also covers the present contents of the files that the feature is known to read.

        Those are known only once it has run, so the first contents keep the plain key and later ones derive theirs.

        Args:
            key: The key of the feature's code, arguments and data.
        """
        while reads := self.reads(key):
            digests = {path: file_key(self.path(path)) for path in reads.files}
            if digests == reads.files:
                break
            key = content_key(key, digests)
        return key

    def path(self, recorded: str) -> Path:
        """Return where a file in a record lies now.

        Args:
            recorded: The path as `Reads.files` has it.
        """
        return self._project / recorded

    def _portable(self, path: Path) -> str:
        """A file beside the output folder moves with it when the project is moved or copied."""
        return str(path.relative_to(self._project) if path.is_relative_to(self._project) else path)
