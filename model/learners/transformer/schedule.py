"""A learning-rate schedule that ends by the deadline."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

_WARMUP_SHARE = 0.08
_MOST_WARMUP = 30


@dataclass(eq=False)
class Schedule:
    """Warms up, then falls in a line to zero at the last step that there is time for.

    The last step is chosen anew each time a quarter of the remaining steps is done, so a fit that is short of time
    still ends at a low rate.

    Args:
        steps: The steps to take if there is time.
        deadline: On the monotonic clock.
        reserve: The work that must follow the training, such as predicting, counted in steps.
        replay: The `choices` of an earlier fit, to repeat it. They are taken from the front of the list.
        clock: Gives the time.

    Attributes:
        choices: Each last step that was chosen.
    """

    steps: int
    deadline: float = math.inf
    reserve: float = 0.0
    replay: list[int] = field(default_factory=list)
    clock: Callable[[], float] = time.monotonic
    choices: list[int] = field(default_factory=list, init=False)

    @property
    def was_cut(self) -> bool:
        """Whether the deadline shortened it."""
        return any(choice < self.steps for choice in self.choices)

    def __iter__(self) -> Iterator[float]:
        """Yield each step's share of the peak learning rate."""
        warmup = min(_MOST_WARMUP, math.ceil(_WARMUP_SHARE * self.steps))
        started, step, last, review = self.clock(), 0, self.steps, min(warmup, 5)
        while step < last:
            if step == review:
                last = self.replay.pop(0) if self.replay else self._affordable(step, started)
                self.choices.append(last)
                review += max(1, (last - step) // 4)
            if step < last:
                yield min((step + 1) / warmup, (last - step) / max(last - warmup, 1), 1.0)
            step += 1

    def _affordable(self, step: int, started: float) -> int:
        now = self.clock()
        left = (self.deadline - now) * step / max(now - started, 1e-9) - self.reserve
        return int(min(self.steps, step + max(left, 0)))
