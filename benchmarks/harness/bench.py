"""One run of the benchmarks: its scale, its Postgres, and the work that figures share."""

import sys
from collections.abc import Awaitable, Callable, Hashable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

T = TypeVar("T")


class WrongResultError(Exception):
    """What was timed did not do its job."""


@dataclass
class Bench:
    scale: float
    folder: Path
    postgres_url: str
    held: AsyncExitStack = field(default_factory=AsyncExitStack)  # until the run ends
    _done: dict[Hashable, Any] = field(default_factory=dict)

    def sized(self, full: int, least: int = 1) -> int:
        return max(least, round(full * self.scale))

    async def once(self, work: Callable[..., Awaitable[T]], *arguments: Hashable) -> T:
        """`work(bench, *arguments)`, done by whichever figure needs it first."""
        key = (work, *arguments)
        if key not in self._done:
            self._done[key] = await work(self, *arguments)
        return cast("T", self._done[key])


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise WrongResultError(f"{what}: found {found}, expected {wanted}")


def say(progress: str) -> None:
    print(f"  . {progress}", file=sys.stderr, flush=True)
