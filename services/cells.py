"""A database as a cell: becoming one, and taking its copy of what all cells share.

Which cell a request goes to is decided above the services, in cells/.
"""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from db import cells
from db.access import keys
from db.postgres.cells import listed as listed_cells
from db.postgres.migrate import migrate
from db.postgres.pool import UNAVAILABLE, Db, Pool, connection_within, open_pool
from domain.access.roles import OPERATORS
from domain.cells import MOST_CELLS, CellDownError
from domain.errors import BadInputError, MissingKeyError
from services.database import Database, check_no_cell_is_lacking
from settings.model import Settings

_PROBE_SECONDS = 3
_COPIER = "the home cell"  # in the audit trail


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


async def join(cell: Database, home: Database) -> list[int]:
    """Call it before anything is written to a cell. Returns the migrations that it applied."""
    name = str(cell.settings.cell)
    async with cell.pool.acquire() as db:
        applied = await migrate(db)
        async with db.transaction():
            await cells.lock(db)
            if (number := await _number(db, name)) is None:
                number = 0 if cell is home else await _new_number(home, name)
                await cells.become(db, name, number)
        if cell is home and number:
            raise BadInputError(f"the cell {name} was not the home cell before: see docs/cells.md")
        await check_placement(db, cell.settings)
    store = cell.settings.archive.store
    if store and cell is not home and Path(store).is_absolute():
        with suppress(OSError):  # the archive's own run reports a folder that cannot be used
            await asyncio.to_thread(Path(store).mkdir, mode=0o700, exist_ok=True)
    return applied


async def _new_number(home: Database, name: str) -> int:
    async with home.transaction() as db:
        await cells.lock(db)
        listed = await listed_cells(db)
        if not listed:
            raise CellDownError({str(home.settings.cell): "it has not been set up"})
        if (number := listed.get(name, max(listed.values()) + 1)) >= MOST_CELLS:
            raise BadInputError(f"there may be {MOST_CELLS} cells at most")
        await cells.enlist(db, name, number)
    return number


async def check_placement(db: Db, settings: Settings) -> None:
    """Refuse settings under which books would be left out of every total, or kept twice."""
    await check_no_cell_is_lacking(db, settings)
    others = settings.placement.keys() - settings.connections.keys()
    if others and (moved := await cells.with_books(db, others)):
        raise BadInputError(
            f"connections.{moved[0]}.cell: its books are in the cell {settings.cell}, "
            "and cannot move to another"
        )


class Reached(NamedTuple):
    up: Sequence[Database]  # in the settings' order, so the home cell comes first
    down: Mapping[str, str]  # why, by name


async def reach(database: Database) -> Reached:
    """Without cells, the database itself. Raises CellDownError if its own cell is down."""

    async def why_down(cell: Database) -> str | None:
        name = str(cell.settings.cell)
        try:
            number = await Probe(name, cell.pool).number()
        except CellDownError as error:
            return error.reasons[name]
        return "it has not been set up" if number is None else None

    cells = database.cells
    whys = dict(zip(cells, await asyncio.gather(*map(why_down, cells)), strict=True))
    reasons = {str(cell.settings.cell): why for cell, why in whys.items() if why}
    if database.settings.cell in reasons:
        raise CellDownError(reasons)
    return Reached([cell for cell in cells if not whys[cell]] or [database], reasons)


async def reach_all(database: Database) -> Sequence[Database]:
    """Like `reach`, but raises CellDownError unless every cell can be used."""
    up, reasons = await reach(database)
    if reasons:
        raise CellDownError(reasons)
    return up


async def copy_from(home: Database, cell: Database) -> None:
    """Bring a cell's operators, staff keys, saved mappings and shared endpoints up to date."""
    async with cell.transaction() as db:
        await cells.lock(db)  # before reading, so that an older copy never replaces a newer
        async with home.transaction(snapshot=True) as source:
            wanted = {table: await cells.rows_to_copy(source, table) for table in cells.COPIED}
            stored = await cells.copied_endpoints(db)
            for each in await cells.endpoints_to_copy(source):
                if stored.pop(each["id"], None) != each["digest"]:
                    secrets = await cells.secrets_of(source, home.keyring, each)
                    await cells.store_endpoint(db, cell.keyring, each, secrets)
        await cells.remove_endpoints(db, stored)
        await cells.keep_only_mappings(db, [each["name"] for each in wanted["column_mappings"]])
        for table, rows in wanted.items():
            await _store_changes(db, table, rows)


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
