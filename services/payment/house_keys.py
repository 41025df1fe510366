"""One cell's notes of which cell took each of the house merchant's Idempotency-Keys."""

from collections.abc import Awaitable, Callable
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


async def forget_old(database: Database) -> None:
    await autocommit(house_keys.forget)(database, _NOTED_FOR)
