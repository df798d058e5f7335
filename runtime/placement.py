"""Which waiting tasks start now, and on which machine."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from medalist.runtime.resources import Resources


@dataclass(eq=False)
class Host:
    """A machine, or one Dask worker, with the tasks that are running on it.

    Args:
        capacity: All that its tasks may hold together.
    """

    capacity: Resources
    running: list["Claim"] = field(default_factory=list, init=False)


@dataclass(eq=False, kw_only=True)
class Claim:
    """A task's request for resources, and where it was met.

    Args:
        request: What the task declared.
        priority: Lower goes first.
        arrival: Breaks ties: the number of tasks that were submitted before it.
    """

    request: Resources
    priority: float
    arrival: int
    has_reserved: bool = field(default=False, init=False)
    """Whether free resources have been kept idle for it. From then on no later task overtakes it."""
    granted: Resources = field(init=False)
    gpu_indices: tuple[int, ...] = field(default=(), init=False)


C = TypeVar("C", bound=Claim)


@dataclass(eq=False)
class _Room:
    """What is neither in use on a host, nor reserved for a task further up the queue."""

    host: Host

    def __post_init__(self) -> None:
        capacity, held = self.host.capacity, [claim.granted for claim in self.host.running]
        self.cores = capacity.cores - sum(each.cores for each in held)
        self.gpus = capacity.gpus - sum(each.gpus for each in held)
        self.memory = capacity.memory - sum(each.memory for each in held)

    def holds(self, need: Resources) -> bool:
        return need.cores <= self.cores and need.gpus <= self.gpus and need.memory <= self.memory

    def set_aside(self, need: Resources) -> bool:
        """Take GPUs, memory and cores, stopping at the first that runs short. Return whether any of that was free.

        So a task that waits for a GPU keeps no core idle, while one that waits for cores collects them as they come.
        """
        for name in ("gpus", "memory", "cores"):
            free, wanted = getattr(self, name), getattr(need, name)
            setattr(self, name, max(0, free - wanted))
            if wanted > free:
                return free > 0
        return False


def largest_grant(request: Resources, hosts: Sequence[Host]) -> Resources:
    """Return as much of a request as one host could ever give: GPUs count first, then memory, then cores.

    Args:
        request: What a task declared.
        hosts: The machines that it could run on.
    """
    offers = (request.capped(capacity) for capacity in {host.capacity for host in hosts})
    return max(offers, key=lambda offer: (offer.gpus, offer.memory, offer.cores), default=request)


def place(waiting: Iterable[C], hosts: Sequence[Host]) -> Iterator[tuple[C, Host]]:
    """Yield the claims that can start now, in priority order, having added each to its host's running tasks.

    A claim that does not fit reserves what is free on one host, and later claims start only on what is left.

    Args:
        waiting: The claims that have not started.
        hosts: The machines, with what already runs on them.
    """
    rooms = [_Room(host) for host in hosts]
    for claim in sorted(waiting, key=lambda claim: (not claim.has_reserved, claim.priority, claim.arrival)):
        if not any(room.cores for room in rooms):
            return
        need = largest_grant(claim.request, hosts)
        able = [room for room in rooms if need.capped(room.host.capacity) == need]
        if fitting := [room for room in able if room.holds(need)]:
            room = min(fitting, key=lambda room: room.host.capacity.gpus)  # Leave the hosts with GPUs for last.
            room.set_aside(need)
            in_use = {index for other in room.host.running for index in other.gpu_indices}
            free = [index for index in range(room.host.capacity.gpus) if index not in in_use]
            claim.granted, claim.gpu_indices = need, tuple(free[: need.gpus])
            room.host.running.append(claim)
            yield claim, room.host
        else:
            nearest = max(able, key=lambda room: (min(room.gpus, need.gpus), min(room.memory, need.memory), room.cores))
            claim.has_reserved |= nearest.set_aside(need)
