"""One cell's notes of which cell took each of the house merchant's Idempotency-Keys."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from datetime import timedelta

from db.payment import house_keys
from domain.errors import UnreachableError
from services.database import Database, autocommit
from services.group_commit import GroupCommit

_NOTED_FOR = timedelta(days=7)  # after which only the cell that took a key knows of it
_TOLD_AT_ONCE = 5000
_TELLINGS_IN_A_TURN = 10  # so that a backlog does not hold up the copying of keys

Claim = Callable[[bytes], Awaitable[bool]]

cells_to_tell = autocommit(house_keys.cells_to_tell)
note_taken = autocommit(house_keys.note_taken)


class KeyNotes:
    def __init__(self, database: Database) -> None:
        self._commits = GroupCommit(database.pool, house_keys.claim)
        self._missed = GroupCommit(database.pool, house_keys.add_missed)

    async def is_for(self, key: bytes, cell: str) -> bool | None:
        """None if these notes cannot be reached."""
        try:
            return (await self._commits.submit((key, cell), 0))[key] == cell
        except UnreachableError:
            return None

    async def add_missed(self, key: bytes, cells: Iterable[str]) -> None:
        await asyncio.gather(*(self._missed.submit((key, cell), 0) for cell in cells))


async def tell_missed(
    database: Database, cell: str, tell: Callable[[list[bytes]], Awaitable[None]]
) -> None:
    """`tell` is the `note_taken` of a cell that is back."""
    for _ in range(_TELLINGS_IN_A_TURN):
        async with database.transaction() as db:
            if not (keys := await house_keys.take_missed(db, cell, _TOLD_AT_ONCE)):
                return
            await tell(keys)


async def forget_old(database: Database) -> None:
    await autocommit(house_keys.forget)(database, _NOTED_FOR)
