"""One line of the scorecard."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """A measured value. One with neither bound is there for comparison."""

    label: str
    value: float
    unit: str = ""
    least: float | None = None
    most: float | None = None
    note: str = ""
    misses: tuple[str, ...] = ()
    """The cases that failed. They are saved and not printed."""

    @property
    def met(self) -> bool | None:
        if self.least is None and self.most is None:
            return None
        return bool(
            (-math.inf if self.least is None else self.least)
            <= self.value
            <= (math.inf if self.most is None else self.most)
        )

    @property
    def target(self) -> str:
        if self.least is None:
            return "" if self.most is None else f"at most {self.most:g}"
        return f"at least {self.least:g}" if self.most is None else f"{self.least:g} to {self.most:g}"
