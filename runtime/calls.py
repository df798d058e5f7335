"""A task's call inside a worker, and the reply that carries its result or failure back."""

import os
import pickle
import sys
from pathlib import Path
from typing import Any

import cloudpickle

from medalist.runtime.errors import InputError, TaskError, places
from medalist.runtime.executor import Stored
from medalist.runtime.memo import remember
from medalist.runtime.resources import Resources, granting
from medalist.runtime.tracebacks import carry_traceback

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def perform(payload: bytes, inputs: bytes, resources: Resources) -> bytes:
    """Run a task and return its pickled reply. All that can fail, pickling too, fails as this one task.

    Args:
        payload: The pickled function and arguments.
        inputs: The pickled `Stored` inputs, by name.
        resources: What the task was given.
    """
    failure: Exception
    try:
        with granting(resources):
            function, arguments = pickle.loads(payload)
            loaded = {name: _fetch(stored) for name, stored in pickle.loads(inputs).items()}
            return cloudpickle.dumps((True, function(loaded, *arguments)))
    except (Exception, SystemExit) as error:
        file, line = places(error)[-1]
        described = f"{type(error).__name__}: {error} ({Path(file).name}, line {line})"
        failure = InputError(str(error)) if isinstance(error, InputError) else TaskError(described)
        carry_traceback(error, failure)
    return pickle.dumps((False, failure))


def read_reply(reply: bytes) -> tuple[bool, Any]:
    """Return whether a task succeeded, and its result or exception.

    Args:
        reply: What `perform` returned.
    """
    try:
        return pickle.loads(reply)
    except Exception as error:
        return False, TaskError(f"its result could not be unpickled ({type(error).__name__}: {error})")


def use_threads(count: int) -> None:
    """Set this process's BLAS, OpenMP and PyTorch threads, in the libraries loaded so far and in those to come.

    Args:
        count: The number of threads.
    """
    from threadpoolctl import threadpool_limits

    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(count)))
    threadpool_limits(count)
    if set_torch_threads := getattr(sys.modules.get("torch"), "set_num_threads", None):
        set_torch_threads(count)


def _fetch(stored: Stored) -> Any:
    return remember(stored.key, lambda: stored.load(stored.path), lambda _: stored.path.stat().st_size)
