"""Splits."""

from collections.abc import AsyncIterator, Mapping

from activities.runtime import Connected, Runtime
from db.pool import Db
from domain.booking import Booking
from domain.delivery import Meaning
from domain.findings import Grading, Seen
from domain.ledger import Journal


async def follow(
    db: Db, connection: Connected, meanings: Mapping[int, Meaning], booking: Booking | None
) -> list[Journal]:
    """Called in every apply, after the fold and before the posting."""
    return []


async def ask_provider(runtime: Runtime, connection: Connected) -> None:
    """Called in each run, before the comparison. It may raise UnreachableError."""


async def findings_of(
    db: Db, runtime: Runtime, connection: Connected, grading: Grading
) -> AsyncIterator[list[Seen]]:
    """Called in each run, on its snapshot. An open finding that is not yielded closes."""
    yield []


async def sweep(runtime: Runtime) -> dict[str, object]:
    """Called at the end of each run. The result is stored with the run, and reported."""
    return {}
