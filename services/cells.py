"""A database as a cell: becoming one, and taking its copy of what all cells share.

Which cell a request goes to is decided above the services, in cells/.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from asyncpg import Record

from db import cells
from db.access import audit, keys
from db.postgres.cells import listed as listed_cells
from db.postgres.migrate import migrate
from db.postgres.pool import UNAVAILABLE, Db, Pool, connection_within, open_pool
from domain.access.roles import OPERATORS
from domain.cells import MOST_CELLS, CellDownError
from domain.errors import BadInputError, MissingKeyError
from services.database import Database, autocommit
from services.startup import check_placement

_PROBE_SECONDS = 3
_COPIER = "the home cell"  # in the audit trail

has_copied_since_start = autocommit(cells.has_copied_since_start)


class Probe:
    """Asks a cell for its number, on a connection that no other work can be holding."""

    def __init__(self, name: str, pool: Pool) -> None:
        self._name, self.pool = name, pool

    @classmethod
    async def open(cls, name: str, url: str) -> "Probe":
        return cls(name, await open_pool(url, 1))

    async def number(self) -> int | None:
        """None if its database has not become a cell yet."""
        try:
            async with connection_within(self.pool, _PROBE_SECONDS) as db:
                return await _number(db, self._name)
        except UNAVAILABLE as error:
            raise down(self._name, error) from error


def down(name: str, error: BaseException) -> CellDownError:
    why = "its database cannot be reached"
    if isinstance(error, MissingKeyError):
        why = "the key to its data is missing"
    return CellDownError({name: why})


async def _number(db: Db, name: str) -> int | None:
    if (found := await cells.this_cell(db)) and found["name"] != name:
        raise BadInputError(
            f"the database of the cell {name} is that of the cell {found['name']}: "
            "each cell needs a database of its own, and keeps its name"
        )
    return found["number"] if found else None


async def join(cell: Database, ask_home: Callable[[str], Awaitable[int]]) -> list[int]:
    """Call it before anything is written to a cell. Returns the migrations that it applied.

    `ask_home` is the home cell's `give_number`.
    """
    name, is_home = str(cell.settings.cell), cell.settings.is_home
    async with cell.pool.acquire() as db:
        applied = await migrate(db)
        async with db.transaction():
            await cells.lock(db)
            if (number := await _number(db, name)) is None:
                number = 0 if is_home else await ask_home(name)
                await cells.become(db, name, number)
        if is_home and number:
            raise BadInputError(f"the cell {name} was not the home cell before: see docs/cells.md")
        await check_placement(db, cell.settings)
    store = cell.settings.archive.store
    if store and not is_home and Path(store).is_absolute():
        with suppress(OSError):  # the archive's own run reports a folder that cannot be used
            await asyncio.to_thread(Path(store).mkdir, mode=0o700, exist_ok=True)
    return applied


async def give_number(home: Database, name: str) -> int:
    async with home.transaction() as db:
        await cells.lock(db)
        listed = await listed_cells(db)
        if not listed:
            raise CellDownError({str(home.settings.cell): "it has not been set up"})
        if (number := listed.get(name, max(listed.values()) + 1)) >= MOST_CELLS:
            raise BadInputError(f"there may be {MOST_CELLS} cells at most")
        await cells.enlist(db, name, number)
    return number


class Copies(NamedTuple):
    """The home cell's operators, staff keys, saved mappings and shared endpoints."""

    rows: dict[str, list[dict[str, Any]]]  # by table
    changed_endpoints: list[tuple[Record, list[bytes | None]]]  # each with its secrets
    removed_endpoints: set[int]


async def read_copies(home: Database, endpoints: Mapping[int, str]) -> Copies:
    """`endpoints` has the digests of those that the asking cell has already."""
    async with home.transaction(snapshot=True) as db:
        rows = {table: await cells.rows_to_copy(db, table) for table in cells.COPIED}
        shared = await cells.endpoints_to_copy(db)
        changed = [
            (each, await cells.secrets_of(db, home.keyring, each))
            for each in shared
            if endpoints.get(each["id"]) != each["digest"]
        ]
    return Copies(rows, changed, endpoints.keys() - {each["id"] for each in shared})


async def store_copies(
    cell: Database, ask_home: Callable[[Mapping[int, str]], Awaitable[Copies]]
) -> dict[int, datetime]:
    """`ask_home` is the home cell's `read_copies`. Returns the revocations that it has missed."""
    async with cell.transaction() as db:
        await cells.lock(db)  # before reading, so that an older copy never replaces a newer
        wanted, changed, removed = await ask_home(await cells.copied_endpoints(db))
        for endpoint, secrets in changed:
            await cells.store_endpoint(db, cell.keyring, endpoint, secrets)
        await cells.remove_endpoints(db, removed)
        await cells.note_copied(db)
        await cells.keep_only_mappings(db, [each["name"] for each in wanted["column_mappings"]])
        for table, rows in wanted.items():
            await _store_changes(db, table, rows)
        return await cells.revoked_earlier(db, wanted["api_keys"])


async def take_revocations(home: Database, cell: str, revoked: Mapping[int, datetime]) -> None:
    """Of keys that were revoked in another cell while this one was down."""
    from services.settlement.approval_ending import void

    actor = f"the cell {cell}"
    for key_id, at in revoked.items():
        async with home.transaction() as db:
            await void(db, actor, f"key {key_id} was revoked", key_id=key_id)
            if await keys.end_by(db, key_id, at):
                await audit.write(db, actor, "key_revoked", {"id": key_id, "after": timedelta(0)})


async def _store_changes(db: Db, table: str, rows: list[dict[str, Any]]) -> None:
    """As in the home cell, someone who may no longer act takes their waiting requests along."""
    from services.settlement.approval_ending import void

    key = cells.COPIED[table][0]
    before = {each[key]: each for each in await cells.rows_to_copy(db, table)}
    if changed := [each for each in rows if before.get(each[key]) != each]:
        await cells.store_copies(db, table, changed)
    for each in changed:
        if table == "operators" and (each["disabled"] or each["role"] not in OPERATORS):
            await void(db, _COPIER, f"{each['name']} may no longer act", operator=each["name"])
        elif table == "api_keys" and not await keys.works(db, each["id"]):
            await void(db, _COPIER, f"key {each['id']} was revoked", key_id=each["id"])
