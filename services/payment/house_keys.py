"""The house merchant is in every cell, and each of its Idempotency-Keys may be used in one.

A key is noted in every cell that takes payments before it is used. So a client that turns to
another connection, when a cell has failed without answering, cannot charge its customer twice.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from datetime import timedelta

from db.payment import house_keys
from domain.errors import UnreachableError
from services.database import Database, autocommit
from services.group_commit import GroupCommit

_NOTED_FOR = timedelta(days=7)  # after which only the cell that took a key knows of it

Claim = Callable[[bytes], Awaitable[bool]]


class KeyNotes:
    def __init__(self, database: Database) -> None:
        self._commits = GroupCommit(database.pool, house_keys.claim)

    async def is_for(self, key: bytes, cell: str) -> bool | None:
        """None if these notes cannot be reached."""
        try:
            return (await self._commits.submit((key, cell), 0))[key] == cell
        except UnreachableError:
            return None


async def claim(notes: Iterable[KeyNotes], cell: str, key: bytes) -> bool:
    """The first cell that answers decides a race, so that one of the racers wins in all."""
    left = iter(notes)
    for each in left:
        if (is_won := await each.is_for(key, cell)) is not None:
            rest = (other.is_for(key, cell) for other in left)
            return is_won and False not in await asyncio.gather(*rest)
    raise UnreachableError("no cell could note the Idempotency-Key")


async def forget_old(database: Database) -> None:
    await autocommit(house_keys.forget)(database, _NOTED_FOR)
