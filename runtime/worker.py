"""A local worker process: tasks in on standard input, replies out on standard output."""

import importlib
import os
import pickle
import sys
import threading
import time
import warnings
from contextlib import suppress

from medalist.runtime.calls import perform, use_threads


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A user's print must not land among the replies.
    sys.stdout = sys.stderr
    threading.Thread(target=_exit_with_parent, args=[os.getppid()], daemon=True).start()
    warnings.simplefilter("ignore")
    for module in sys.argv[1:]:
        with suppress(Exception):  # The task that needs the module reports why it cannot be imported.
            importlib.import_module(module)
    threads = 1
    try:
        while True:
            payload, inputs, resources, search_path = pickle.load(sys.stdin.buffer)
            sys.path += [folder for folder in search_path if folder not in sys.path]
            warnings.simplefilter("ignore")  # Libraries add their own filters as they are imported.
            if resources.cores != threads:
                use_threads(threads := resources.cores)
            pickle.dump(perform(payload, inputs, resources), replies, protocol=5)
            replies.flush()
    except (EOFError, BrokenPipeError):
        os._exit(0)


if __name__ == "__main__":
    _main()
