"""A measured figure, and the target it is held to."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Memory = Mapping[str, float]  # peak resident megabytes, by process
_RELATIONS = {">=": operator.ge, "<=": operator.le, "<": operator.lt}
# Buffers of a fixed size are not yet full at a tenth, so flat cannot mean equal.
_FLAT_MEMORY = 1.5


class Target(NamedTuple):
    of: Literal["ratio", "value"]
    relation: Literal[">=", "<=", "<"]
    bound: float


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    baseline: float | None = None
    target: Target | None = None
    note: str = ""
    memory_mb: Memory = field(default_factory=dict)

    @property
    def ratio(self) -> float | None:
        return self.value / self.baseline if self.baseline else None

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        judged = self.ratio if self.target.of == "ratio" else self.value
        return judged is not None and _RELATIONS[self.target.relation](judged, self.target.bound)


@dataclass(frozen=True)
class Timed:
    count: int
    seconds: float
    memory_mb: Memory

    @property
    def rate(self) -> float:
        return self.count / self.seconds


def tenfold(name: str, tenth: Timed, full: Timed) -> list[Figure]:
    """Time, and the memory of the process that grew most, against those at a tenth of the size."""
    before, after = tenth.memory_mb, full.memory_mb
    grew = max(after, key=lambda process: after[process] / before[process])
    name, sizes = f"{name}, ten times the data", f"{full.count:,} against {tenth.count:,}"
    flat = Target("ratio", "<=", _FLAT_MEMORY)
    return [
        Figure(name, full.seconds, "s", tenth.seconds, Target("ratio", "<=", 12), sizes),
        Figure(f"{name}: memory of {grew}", after[grew], "MB", before[grew], flat),
    ]


def percentile_ms(seconds: Sequence[float], percent: int) -> float:
    return 1000 * sorted(seconds)[math.ceil(len(seconds) * percent / 100) - 1]
