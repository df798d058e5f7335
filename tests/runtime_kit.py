"""An executor with any number of slots and no processes, for tasks that only sleep or wait."""

import math
import pickle

from medalist.runtime.calls import perform, read_reply
from medalist.runtime.executor import Executor
from medalist.runtime.placement import Host
from medalist.runtime.resources import Resources


class ThreadExecutor(Executor):
    """Places and pickles tasks as the real executors do. An aborted task holds its cores until it returns."""

    def __init__(self, cores, gpus=0, memory=math.inf, hosts=1):
        super().__init__(*(Host(Resources(cores, gpus, memory)) for _ in range(hosts)))

    def _run(self, task, host):
        return read_reply(perform(task.payload, pickle.dumps(task.inputs), task.granted))
