"""A local worker process: tasks in on standard input, results out on standard output."""

import importlib
import os
import pickle
import sys
import threading
import time
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from medalist.runtime.errors import InputError, TaskError, places
from medalist.runtime.executor import Stored
from medalist.runtime.memo import remember


def perform(payload: bytes, inputs: Mapping[str, Stored], search_path: Sequence[str] = ()) -> tuple[bool, Any]:
    """Whether a task succeeded, and its result or exception."""
    sys.path += [folder for folder in search_path if folder not in sys.path]
    warnings.simplefilter("ignore")
    try:
        function, arguments = pickle.loads(payload)
        return True, function({name: _fetch(stored) for name, stored in inputs.items()}, *arguments)
    except InputError as error:
        return False, InputError(str(error))
    except (Exception, SystemExit) as error:
        file, line = places(error)[-1]
        return False, TaskError(f"{type(error).__name__}: {error} ({Path(file).name}, line {line})")


def _fetch(stored: Stored) -> Any:
    return remember(stored.key, lambda: stored.load(stored.path), lambda _: stored.path.stat().st_size)


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def main() -> None:
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A user's print must not land among the results.
    sys.stdout = sys.stderr
    threading.Thread(target=_exit_with_parent, args=[os.getppid()], daemon=True).start()
    warnings.simplefilter("ignore")
    for module in sys.argv[1:]:
        importlib.import_module(module)
    try:
        while True:
            pickle.dump(perform(*pickle.load(sys.stdin.buffer)), results, protocol=5)
            results.flush()
    except (EOFError, BrokenPipeError):
        os._exit(0)


if __name__ == "__main__":
    main()
