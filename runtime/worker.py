"""A local worker process: it answers the tasks that come over its connection, one at a time."""

import os
import sys
import threading
import time
import warnings
from multiprocessing.connection import Connection
from typing import NoReturn

from medalist.runtime.calls import perform, use_threads


def exit_with_parent() -> None:
    """End this process soon after its parent ends, even in the middle of a task."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, args=[os.getppid()], daemon=True).start()


def work(tasks: Connection, printed: int) -> NoReturn:
    """Become a worker, until the connection closes.

    Args:
        tasks: First gives the coordinator's environment and working folder, and then the tasks.
        printed: The file descriptor for whatever a task prints.
    """
    try:
        os.dup2(printed, 1)
        os.dup2(printed, 2)
        sys.stdout = sys.stderr
        exit_with_parent()
        environment, folder = tasks.recv()
        os.environ.clear()
        os.environ.update(environment)
        os.chdir(folder)
        if numpy_random := sys.modules.get("numpy.random"):
            numpy_random.seed()  # Or every fork would draw the same numbers.
        threads = 1
        while True:
            payload, inputs, resources, search_path = tasks.recv()
            sys.path += [folder for folder in search_path if folder not in sys.path]
            warnings.simplefilter("ignore")  # Libraries add their own filters as they are imported.
            if resources.cores != threads:
                use_threads(threads := resources.cores)
            tasks.send_bytes(perform(payload, inputs, resources))
    finally:
        os._exit(1)
