"""A run's time limit."""

import math
import time
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Clock:
    limit: float = math.inf
    start: float = field(default_factory=time.monotonic)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.start

    @property
    def left(self) -> float:
        return self.limit - self.elapsed

    @property
    def is_limited(self) -> bool:
        return self.limit < math.inf

    def timeout(self, keep: float = 0.0) -> float | None:
        """How long a wait may last and still leave `keep` seconds."""
        return max(0.0, self.left - keep) if self.is_limited else None
