"""A process that imports the libraries once, and then forks each worker in a few milliseconds.

It never computes, since forking after OpenMP has started can hang. The standard library's fork server would run the
user's script again in each worker.
"""

import os
import signal
import socket
import subprocess
import sys
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait

from medalist.runtime.imports import importing
from medalist.runtime.worker import exit_with_parent, work


class ForkServer:
    """Starts the process, which lasts as long as this object.

    Args:
        environment: Its environment variables.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._requests, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=environment,
                start_new_session=True,  # Ctrl-C is the coordinator's to handle.
            )

    def fork(self, preload: Sequence[str]) -> tuple[Connection, Connection]:
        """Ask for a worker, and return at once with its connection and its lifeline.

        Anything that is sent on the lifeline ends the worker, and is answered with its exit status.

        Args:
            preload: Modules to import first, for this worker and all later ones.
        """
        (tasks, their_tasks), (lifeline, their_lifeline) = Pipe(), Pipe()
        with their_tasks, their_lifeline:
            lifeline.send(preload)
            socket.send_fds(self._requests, [b"+"], [their_tasks.fileno(), their_lifeline.fileno(), 2])
        return tasks, lifeline


def _serve(requests: socket.socket) -> None:
    workers: dict[Connection, int] = {}
    while True:
        for ready in wait([requests, *workers]):
            if isinstance(ready, Connection):
                _end(workers.pop(ready), ready)
                continue
            if not (descriptors := socket.recv_fds(requests, 1, 3)[1]):
                return
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)  # A program that a task starts must not hold them open.
            tasks, lifeline, printed = Connection(descriptors[0]), Connection(descriptors[1]), descriptors[2]
            for module in lifeline.recv():
                with suppress(Exception), importing():  # The task that needs the module reports what is wrong.
                    __import__(module)
            if not (pid := os.fork()):
                requests.close()
                for other in (lifeline, *workers):
                    other.close()
                work(tasks, printed)
            workers[lifeline] = pid
            tasks.close()
            os.close(printed)


def _end(pid: int, lifeline: Connection) -> None:
    os.kill(pid, signal.SIGKILL)
    with suppress(OSError), lifeline:
        lifeline.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    exit_with_parent()
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    _serve(requests)
    os._exit(0)
