import math
import queue
import random
import threading
import time

import pytest
from runtime_kit import ThreadExecutor
from support import PATIENCE

from medalist.runtime.errors import InputError
from medalist.runtime.executor import Executor
from medalist.runtime.placement import Claim, Host, place
from medalist.runtime.resources import Resources, granted


class Stepped(Executor):
    """Its tasks run until the test finishes them."""

    def __init__(self, *capacities):
        super().__init__(*map(Host, capacities))
        self.names, self.gates = {}, {}

    def add(self, name, priority=0.0, **request):
        gate = queue.SimpleQueue()
        with self._lock:
            future = self.submit(print, {}, resources=Resources(**request), priority=priority)
            self.names[future], self.gates[name] = name, (gate, future)
        return future

    def finish(self, name):
        gate, future = self.gates[name]
        gate.put(None)
        future.result(PATIENCE)

    def running(self):
        with self._lock:
            return {self.names[task.future] for host in self._hosts for task in host.running}

    def _run(self, task, host):
        with self._lock:
            gate, _ = self.gates[self.names[task.future]]
        return True, gate.get()


def test_tasks_start_by_priority_and_then_by_arrival():
    executor = Stepped(Resources(1))
    for name, priority in [("running", 9), ("last", 2), ("second", 1), ("third", 1), ("first", -1)]:
        executor.add(name, priority)
    for name in ["running", "first", "second", "third", "last"]:
        assert executor.running() == {name}
        executor.finish(name)


def test_a_many_core_task_collects_cores_although_more_urgent_tasks_keep_coming():
    executor = Stepped(Resources(3))
    for name in "abc":
        executor.add(name)
    executor.add("wide", cores=3)
    for name in "abc":
        executor.finish(name)
        executor.add(f"urgent {name}", priority=-1)
    assert executor.running() == {"wide"}
    executor.finish("wide")
    assert executor.running() == {"urgent a", "urgent b", "urgent c"}


def test_aborting_a_waiting_task_frees_what_it_had_reserved():
    executor = Stepped(Resources(2))
    executor.add("a")
    wide = executor.add("wide", cores=2)
    executor.add("b")
    assert (executor.running(), executor.backlog) == ({"a"}, 3)
    executor.abort(wide)
    assert (executor.running(), executor.backlog) == ({"a", "b"}, 0)


def test_tasks_that_wait_for_a_gpu_keep_no_core_idle():
    executor = Stepped(Resources(3, gpus=1))
    for n in range(4):
        executor.add(f"gpu {n}", gpus=1)
    for n in range(3):
        executor.add(f"cpu {n}")
    assert executor.running() == {"gpu 0", "cpu 0", "cpu 1"}
    executor.finish("gpu 0")
    assert executor.running() == {"gpu 1", "cpu 0", "cpu 1"}


def test_small_tasks_do_not_take_the_memory_that_a_large_one_waits_for():
    executor = Stepped(Resources(4, memory=10))
    for name, memory in [("a", 6), ("large", 8), ("small", 2), ("none", 0)]:
        executor.add(name, memory=memory)
    assert executor.running() == {"a", "none"}
    executor.finish("a")
    assert executor.running() == {"large", "small", "none"}


def test_a_reservation_holds_up_one_host_only():
    executor = Stepped(Resources(2), Resources(2))
    for name in "abcd":
        executor.add(name)
    executor.add("wide", cores=2)
    executor.add("e")
    executor.finish("a")
    executor.finish("c")
    assert executor.running() == {"b", "d", "e"}


def test_a_request_is_capped_at_what_one_host_has():
    with ThreadExecutor(4, gpus=1, memory=100, hosts=2) as executor:
        task = executor.submit(lambda _: granted(), {}, resources=Resources(64, 8, 1e12))
        assert task.result(PATIENCE) == Resources(4, 1, 100)
        assert (executor.slots, executor.gpus) == (8, 2)
    assert granted() == Resources(1, 0, 0)


@pytest.mark.parametrize("request_", [{"cores": 0}, {"gpus": -1}, {"gpus": 0.5}, {"memory": math.nan}])
def test_a_meaningless_request_is_refused(request_):
    with pytest.raises(InputError, match="cannot be met"):
        Resources(**request_)


@pytest.mark.parametrize("seed", range(5))
def test_any_mix_of_tasks_finishes_without_oversubscribing_a_host(seed):
    draw = random.Random(seed)
    hosts = [Host(Resources(8, 2, 100)), Host(Resources(4, 0, 200)), Host(Resources(1, 1, math.inf))]
    requests = [Resources(draw.randint(1, 10), draw.choice([0, 0, 1, 3]), draw.randint(0, 250)) for _ in range(100)]
    waiting = {Claim(request=request, priority=draw.random(), arrival=n) for n, request in enumerate(requests)}
    while waiting:
        waiting -= {claim for claim, _ in list(place(waiting, hosts))}
        for host in hosts:
            for name in ("cores", "gpus", "memory"):
                assert sum(getattr(claim.granted, name) for claim in host.running) <= getattr(host.capacity, name)
            devices = [index for claim in host.running for index in claim.gpu_indices]
            assert len(set(devices)) == sum(claim.granted.gpus for claim in host.running)
        busy = draw.choice([host for host in hosts if host.running])
        busy.running.remove(draw.choice(busy.running))


def test_waiting_for_the_backlog_ends_when_it_falls_or_time_is_up():
    executor = Stepped(Resources(2))
    executor.add("a", cores=2)
    executor.add("b", cores=99)
    executor.add("c")
    assert executor.backlog == 3
    assert not executor.wait_for_backlog(3, timeout=0.01)
    threading.Timer(0.02, executor.finish, ["a"]).start()
    assert executor.wait_for_backlog(3, timeout=PATIENCE)
    assert executor.backlog == 1


def test_sixty_four_slots_run_at_once(tmp_path):
    def meet(_, n):
        (tmp_path / str(n)).touch()
        while len(list(tmp_path.iterdir())) < 64:
            time.sleep(0.05)
        return n

    with ThreadExecutor(64) as executor:
        tasks = [executor.submit(meet, {}, n) for n in range(64)]
        assert [task.result(PATIENCE) for task in tasks] == list(range(64))
