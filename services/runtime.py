"""What every unit of work needs: the settings, the database and the configured connections."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from db.access.keyring import Keyring
from db.postgres.pool import Pool, open_pool
from domain.delivery.event_dates import BooksFromError
from domain.delivery.inbox import ParsingRules
from domain.errors import BadInputError, NotFoundError
from domain.ledger.calendar import IN_UTC, Calendar, TimezoneError
from providers.base import Adapter, Translator, adapter_class
from services.database import Clock, Database, wall_clock
from services.restore.witness import Witness
from settings import loading
from settings.connections import Connection
from settings.model import Archive, Settings

_POOL_SIZE = 12


class ProviderConnection:
    """One connection of the settings, with its provider's adapter."""

    # services/startup.py sets these when it registers the connection in the database.
    rules_id: int
    keyring: Keyring
    now: Clock

    def __init__(
        self,
        name: str,
        settings: Connection,
        archive: Archive | None = None,
        *,
        in_cell: bool = False,
    ) -> None:
        self.name, self.archive, self.in_cell = name, archive or Archive(), in_cell
        self.refusal: BooksFromError | None = None  # why the file's `books_from` is not followed
        within = f"connections.{name}"
        try:
            self.adapter: Adapter = adapter_class(settings.provider)(
                settings.model_extra or {}, livemode=settings.livemode
            )
        except ValidationError as error:
            raise BadInputError(f"bad settings: {loading.explain(error, within + '.')}") from None
        except BadInputError as error:
            raise BadInputError(f"bad settings: {within}: {error}") from None
        self.configure(settings, IN_UTC)

    def configure(self, settings: Connection, calendar: Calendar) -> None:
        self.settings, self.calendar = settings, calendar
        opened = calendar.start_of(settings.books_from) if settings.books_from else None
        self.books_open_at = opened
        self.rules = ParsingRules(
            settings.provider,
            settings.livemode,
            int(opened.timestamp()) if opened else None,
            tuple(prefix.removesuffix("*") for prefix in settings.ignore_events),
            self.adapter.has_credentials,
            self.adapter.translation_options(),
        )
        self.translate: Translator = self.adapter.translator(self.rules)


def connect_all(settings: Settings) -> dict[str, ProviderConnection]:
    return {
        name: ProviderConnection(name, each, settings.archive, in_cell=bool(settings.cells))
        for name, each in settings.connections.items()
    }


def _changed_at(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None


class Runtime(Database):
    def __init__(
        self,
        locations: loading.Locations,
        settings: Settings,
        url: str,
        pool: Pool,
        witness_pool: Pool,
        webhook_pool: Pool,
        clock: Clock,
    ) -> None:
        super().__init__(settings, url, pool, clock)
        self.locations = locations
        self.witness = Witness(witness_pool, locations, url, lambda: self.settings)
        self.webhook_pool = webhook_pool  # so that no other request keeps a webhook waiting
        self.refusal: TimezoneError | None = None  # why the file's time zone is not followed
        self._retired: list[ProviderConnection] = []
        self.files_loaded_at = self.files_changed_at()
        self.reload_lock = asyncio.Lock()  # a burst of deliveries shares one reload

    @cached_property
    def connections(self) -> dict[str, ProviderConnection]:
        return connect_all(self.settings)

    def connection(self, name: str) -> ProviderConnection:
        if name not in self.connections:
            known = ", ".join(self.connections) or "none"
            raise NotFoundError(f"no connection is named {name!r}; the settings have: {known}")
        return self.connections[name]

    def files_changed_at(self) -> tuple[int | None, int | None]:
        return _changed_at(self.locations.file()), _changed_at(self.locations.key_file)

    def replace_settings(
        self, settings: Settings, connections: dict[str, ProviderConnection]
    ) -> None:
        self._retired += self.connections.values()  # work in progress may still be using them
        self.settings, self.connections = settings, connections
        self.keyring.masters = settings.encryption_keys

    async def close(self) -> None:
        for connection in [*self._retired, *vars(self).get("connections", {}).values()]:
            await connection.adapter.close()
        self.pool.terminate()
        self.witness.pool.terminate()
        self.webhook_pool.terminate()


@asynccontextmanager
async def open_runtime(
    locations: loading.Locations, clock: Clock = wall_clock, settings: Settings | None = None
) -> AsyncIterator[Runtime]:
    settings = settings or loading.load(locations)
    url = loading.database_url(settings, locations)
    pool, witness_pool = await open_pool(url, _POOL_SIZE), await open_pool(url, 1)
    webhook_pool = await open_pool(url, 1, keeps_plans=True)
    runtime = Runtime(locations, settings, url, pool, witness_pool, webhook_pool, clock)
    try:
        yield runtime
    finally:
        await runtime.close()
