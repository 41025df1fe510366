"""The checks before a first run on an existing provider account, and the wait for a webhook."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple

from db.delivery import inbox, queues
from db.postgres.pool import UNAVAILABLE, session
from domain.errors import BadInputError
from services.database import Database
from services.runtime import ProviderConnection
from settings.connections import Connection
from settings.model import Settings

_POLL_SECONDS = 0.5


async def check_key(name: str, settings: Connection) -> None:
    """Refuses a connection whose key cannot read all of the provider's lists."""
    adapter = ProviderConnection(name, settings).adapter
    if adapter.lists is None:
        raise BadInputError(f"the connection {name} has no api_key")
    try:
        missing = await adapter.lists.missing_permissions()
    finally:
        await adapter.close()
    if missing:
        raise BadInputError(f"the provider does not let this key read: {', '.join(missing)}")


async def is_postgres_up(settings: Settings) -> bool:
    """Tries to connect, since a stack that was killed leaves its address in the settings."""
    if settings.database_url is None:
        return False
    try:
        async with session(settings.database_url.get_secret_value()):
            return True
    except UNAVAILABLE:
        return False


def check_receives(name: str, settings: Connection) -> None:
    if not ProviderConnection(name, settings).adapter.receives_webhooks:
        raise BadInputError(f"the connection {name} has no key to check a webhook's signature with")


class Arrivals(NamedTuple):
    newest_id: int
    unstored: dict[str, int]  # the requests that were refused or were repeats, by outcome


async def arrivals(database: Database, name: str) -> Arrivals:
    pool = database.pool
    return Arrivals(await inbox.newest_id(pool), await queues.unstored(pool, name))


async def wait_for_webhook(
    database: Database,
    name: str,
    before: Arrivals,
    seconds: float,
    on_refusal: Callable[[str], None],
) -> bool:
    """Whether a signed one came since `before`. A repeat counts, since it too was signed."""
    deadline, seen = time.monotonic() + seconds, before.unstored
    while True:
        counts = await queues.unstored(database.pool, name)
        risen = {outcome for outcome, count in counts.items() if count > seen.get(outcome, 0)}
        for cause in sorted(risen - {inbox.REDELIVERED}):
            on_refusal(cause)
        is_stored = await queues.any_webhook_after(database.pool, name, before.newest_id)
        if is_stored or inbox.REDELIVERED in risen:
            return True
        if time.monotonic() >= deadline:
            return False
        seen = counts
        await asyncio.sleep(_POLL_SECONDS)
