"""The coordinator waits for each trial and feature on a thread of its own; the computing happens in workers."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


def in_thread(function: Callable[..., T], *arguments: Any) -> Future[T]:
    """Call a function on a new thread, and return a future of its result.

    Unlike a pool's threads, these may wait on each other in any number, and never delay the process's exit.

    Args:
        function: What to call.
        *arguments: Its arguments.
    """
    future: Future[T] = Future()

    def call() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return future


def finished(value: T) -> Future[T]:
    """Return a future that is already done.

    Args:
        value: Its result.
    """
    future: Future[T] = Future()
    future.set_result(value)
    return future
