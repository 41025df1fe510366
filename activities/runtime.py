"""What every unit of work needs: the settings, the database and the configured connections."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cached_property

import structlog
from pydantic import ValidationError

from activities import books
from db import connection as connection_db
from db.migrate import migrate
from db.pool import UNAVAILABLE, Db, Pool, open_pool
from domain.delivery import Rules
from domain.errors import BadInputError, NotFoundError
from providers.base import Adapter, Translator, adapter_class
from settings import loading
from settings.model import Connection, Settings

log = structlog.get_logger()
_POOL_SIZE = 12
_RELOAD_EVERY_SECONDS = 1


class Connected:
    """One connection of the settings, with its provider's adapter."""

    rules_id: int  # known once it is registered

    def __init__(self, name: str, settings: Connection) -> None:
        self.name = name
        self.settings = settings
        within = f"connections.{name}"
        try:
            self.adapter: Adapter = adapter_class(settings.provider)(
                settings.model_extra or {}, livemode=settings.livemode
            )
        except ValidationError as error:
            raise BadInputError(f"bad settings: {loading.explain(error, within + '.')}") from None
        except BadInputError as error:
            raise BadInputError(f"bad settings: {within}: {error}") from None
        opened = settings.books_open_at
        self.rules = Rules(
            settings.provider,
            settings.livemode,
            int(opened.timestamp()) if opened else None,
            tuple(prefix.removesuffix("*") for prefix in settings.ignore_events),
            self.adapter.has_credentials,
            self.adapter.translation_options(),
        )
        self.translate: Translator = self.adapter.translator(self.rules)

    async def register(self, db: Db) -> None:
        async with db.transaction():
            await books.open_books(db, self.name, self.settings)
            self.rules_id = await connection_db.store_rules(db, self.rules)


def connect_all(settings: Settings) -> dict[str, Connected]:
    return {name: Connected(name, each) for name, each in settings.connections.items()}


class Runtime:
    def __init__(self, locations: loading.Locations, settings: Settings, url: str, pool: Pool):
        self.locations = locations
        self.settings = settings
        self.url = url
        self.pool = pool
        self._retired: list[Connected] = []
        self._stamp = self._file_stamp()

    @cached_property
    def connections(self) -> dict[str, Connected]:
        return connect_all(self.settings)

    def connection(self, name: str) -> Connected:
        if name not in self.connections:
            known = ", ".join(self.connections) or "none"
            raise NotFoundError(f"no connection is named {name!r}; the settings have: {known}")
        return self.connections[name]

    async def prepare(self) -> list[int]:
        """Before writing anything. Returns the migrations that it applied."""
        connections = self.connections.values()
        async with self.pool.acquire() as db:
            applied = await migrate(db)
            for connection in connections:
                await connection.register(db)
        return applied

    async def follow_settings(self) -> None:
        while True:
            await asyncio.sleep(_RELOAD_EVERY_SECONDS)
            with suppress(*UNAVAILABLE):
                await self.refresh()

    async def refresh(self) -> None:
        """Take up a changed file, so that a new secret or connection needs no restart."""
        if (stamp := self._file_stamp()) in (self._stamp, None):
            return
        try:
            await self._reload()
        except BadInputError as error:
            log.error("settings_not_reloaded", error=str(error))
        self._stamp = stamp

    def _file_stamp(self) -> int | None:
        try:
            return self.locations.file().stat().st_mtime_ns
        except OSError:
            return None

    async def _reload(self) -> None:
        settings = loading.load(self.locations)
        connections = connect_all(settings)
        async with self.pool.acquire() as db:
            for connection in connections.values():
                await connection.register(db)
        self._retired += self.connections.values()  # work in hand may still be using them
        self.settings, self.connections = settings, connections
        log.info("settings_reloaded")

    async def close(self) -> None:
        for connection in [*self._retired, *vars(self).get("connections", {}).values()]:
            await connection.adapter.close()
        self.pool.terminate()


@asynccontextmanager
async def open_runtime(locations: loading.Locations) -> AsyncIterator[Runtime]:
    settings = loading.load(locations)
    url = loading.database_url(settings, locations)
    runtime = Runtime(locations, settings, url, await open_pool(url, _POOL_SIZE))
    try:
        yield runtime
    finally:
        await runtime.close()
