"""CUDA graphs. A small network's step is a hundred short kernels, which take longer to launch than to run."""

from collections.abc import Callable

import torch
from torch import Tensor


class Graphed:
    """A function of one GPU tensor, recorded once for each shape and then replayed in a single launch.

    Args:
        function: It must not branch on values, nor copy them to the CPU. Each result is overwritten by the next.
    """

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        self.function = function
        self._recorded: dict[torch.Size, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}

    def __call__(self, given: Tensor) -> Tensor:
        if given.shape not in self._recorded:
            self._recorded[given.shape] = self._record(given.clone())
        graph, argument, result = self._recorded[given.shape]
        argument.copy_(given)
        graph.replay()
        return result

    def _record(self, argument: Tensor) -> tuple[torch.cuda.CUDAGraph, Tensor, Tensor]:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self.function(argument)  # The libraries set themselves up in a first call, which cannot be recorded.
        with torch.cuda.graph(graph, stream=stream):
            result = self.function(argument)
        return graph, argument, result
