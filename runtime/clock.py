"""A run's time limit."""

import math
import time
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Clock:
    """Measures a run's time against its limit.

    Args:
        limit: The seconds that the run may take.
        start: When it began, by `time.monotonic`; by default now.
    """

    limit: float = math.inf
    start: float = field(default_factory=time.monotonic)

    @property
    def elapsed(self) -> float:
        """The seconds since the start."""
        return time.monotonic() - self.start

    @property
    def left(self) -> float:
        """The seconds until the limit; negative once it has passed."""
        return self.limit - self.elapsed

    @property
    def is_limited(self) -> bool:
        """Whether there is a limit."""
        return self.limit < math.inf

    def timeout(self, keep: float = 0.0) -> float | None:
        """Return how long a wait may last, or None if there is no limit.

        Args:
            keep: The seconds that must be left after it.
        """
        return max(0.0, self.left - keep) if self.is_limited else None
