"""Prepare the database for a process's settings: when it starts, and whenever they change."""

import structlog

from db import cells
from db.archive import retiring
from db.delivery import connections as connections_db
from db.ledger import calendar as calendar_db
from db.postgres.migrate import migrate
from db.postgres.pool import Db
from domain.delivery.event_dates import BooksFromError
from domain.errors import BadInputError, MissingKeyError
from domain.ledger.calendar import Calendar, TimezoneError
from services.database import check_no_cell_is_lacking
from services.ledger.calendar import follow_zone
from services.ledger.opening import open_books
from services.repeating import repeat
from services.runtime import ProviderConnection, Runtime, connect_all
from settings import loading
from settings.model import Settings

log = structlog.get_logger()
_RELOAD_EVERY_SECONDS = 1


async def prepare(runtime: Runtime) -> list[int]:
    """Call it before writing anything. Returns the migrations that it applied."""
    connections = runtime.connections.values()
    async with runtime.pool.acquire() as db:
        applied = await migrate(db)
        await check_placement(db, runtime.settings)
        await runtime.witness.name_installation(db)
        if runtime.keyring.masters:
            await runtime.keyring.start(db)
            await retiring.permit(db, runtime.keyring)  # before anyone else can register one
        calendar = await _calendar_for(runtime, db, runtime.settings)
        await retiring.allow(db, runtime.settings.archive.keep_payments_for)
        for connection in connections:
            await _register(runtime, db, connection, calendar)
    return applied


async def check_placement(db: Db, settings: Settings) -> None:
    """Refuse settings under which books would be left out of every total, or kept twice."""
    await check_no_cell_is_lacking(db, settings)
    others = settings.placement.keys() - settings.connections.keys()
    if others and (moved := await cells.with_books(db, others)):
        raise BadInputError(
            f"connections.{moved[0]}.cell: its books are in the cell {settings.cell}, "
            "and cannot move to another"
        )


async def follow_settings(runtime: Runtime) -> None:
    """Until cancelled, pick up changed settings and the data key of the latest rotation."""
    missing_key = ""

    async def check() -> None:
        nonlocal missing_key
        await refresh_settings(runtime)
        try:
            async with runtime.pool.acquire() as db:
                await runtime.keyring.check(db)
            missing_key = ""
        except MissingKeyError as error:  # the data key before it stays in use
            if str(error) != missing_key:
                log.error("encryption_key_missing", error=str(error))
            missing_key = str(error)

    await repeat(check, _RELOAD_EVERY_SECONDS, "settings_not_followed")


async def refresh_settings(runtime: Runtime) -> None:
    """Reload the files if they changed, so that a new secret or connection needs no restart."""
    async with runtime.reload_lock:
        before, now = runtime.files_loaded_at, runtime.files_changed_at()
        if now == before or any(old and not new for old, new in zip(before, now, strict=True)):
            return  # a file that has vanished is probably being replaced
        try:
            settings = loading.load(runtime.locations)
            _check_same_cells(runtime.settings, settings)
            connections = connect_all(settings)
            async with runtime.pool.acquire() as db:
                calendar = await _calendar_for(runtime, db, settings)
                for connection in connections.values():
                    await _register(runtime, db, connection, calendar)
        except BadInputError as error:
            log.error("settings_not_reloaded", error=str(error))
        else:
            runtime.replace_settings(settings, connections)
            log.info("settings_reloaded")
        runtime.files_loaded_at = now


def _check_same_cells(old: Settings, new: Settings) -> None:
    is_moved = any(old.placement.get(name, cell) != cell for name, cell in new.placement.items())
    if is_moved or old.cells.keys() != new.cells.keys():
        raise BadInputError("a change of cells, or of a connection's cell, needs a restart")


async def _calendar_for(runtime: Runtime, db: Db, settings: Settings) -> Calendar:
    """If the time zone may not change, the stored one stays in force, so that webhooks go on."""
    try:
        await follow_zone(db, settings.books, int(runtime.now().timestamp()))
        runtime.refusal = None
    except TimezoneError as error:
        log.error("timezone_not_changed", error=str(error))
        runtime.refusal = error
    return await calendar_db.load(db)


async def _register(
    runtime: Runtime, db: Db, connection: ProviderConnection, calendar: Calendar
) -> None:
    """If `books_from` may not move, the stored day stays in force, so that webhooks go on."""
    connection.keyring, connection.now = runtime.keyring, runtime.now
    connection.configure(connection.settings, calendar)
    try:
        await _open_books(db, connection)
    except BooksFromError as error:
        log.error("books_from_not_changed", error=str(error))
        connection.refusal = error
        stored: dict[str, object] = {"books_from": error.stored, "opening_balance": {}}
        connection.configure(connection.settings.model_copy(update=stored), calendar)
        await _open_books(db, connection)


async def _open_books(db: Db, connection: ProviderConnection) -> None:
    async with db.transaction():
        connection.rules_id = await connections_db.store_rules(db, connection.rules)
        await open_books(db, connection)
