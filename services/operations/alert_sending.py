"""Watch for trouble and send alerts, without Temporal, which may be what is wrong.

Workers do it. The API stands by, and sends what no worker has taken in time.
"""

import asyncio
import random
from datetime import timedelta
from functools import partial
from hashlib import sha256
from typing import Any
from zoneinfo import ZoneInfo

import structlog
from asyncpg import Record
from msgspec import json

from db.delivery import background_calls, broken
from db.operations import alerts as alerts_db
from domain.alerts import Alert, Channel, Notice, Urgency, message_for
from domain.delivery.inbox import backoff_seconds
from domain.errors import BadInputError, UnreachableError
from providers import outgoing
from providers.base import adapter_class
from services.database import Database, autocommit, wall_clock
from services.operations import alerts
from services.repeating import repeat
from settings.notifying import Alerts

log = structlog.get_logger()
_STANDBY_SECONDS = 5
_STANDBY_AFTER = timedelta(seconds=10)
_AT_ONCE_ON_A_CHANNEL = 4
_ROUTED_AT_ONCE = 100
_LONGEST_RETRY_SECONDS = 300
expect_runs = autocommit(alerts_db.expect_runs)


async def keep_alerting(database: Database, *, standby: bool = False) -> None:
    watching, sending = (_STANDBY_SECONDS, _STANDBY_SECONDS) if standby else (2, 0.5)
    async with asyncio.TaskGroup() as tasks:
        for work, seconds in ((watch, watching), (send_due, sending)):
            once = partial(work, database, standby=standby)
            tasks.create_task(repeat(once, seconds, "alerts_paused"))


async def watch(database: Database, *, standby: bool = False) -> None:
    """Look for the problems that no step of the work reports."""
    settings = database.settings
    if not standby:
        async with database.transaction() as db:
            await broken.refresh(db)
    if settings.alerts.any_channel:
        with_sellers = [
            name
            for name, each in settings.connections.items()
            if adapter_class(each.provider).has_connected_accounts
        ]
        async with database.transaction() as db:
            await alerts.queue_dead_letters(db, database.keyring, settings.alerts)
            await alerts.queue_missed_run(db, settings)
            now = database.now().astimezone(ZoneInfo(settings.books.timezone))
            await alerts.queue_failed_provider_payouts(db, settings.alerts, now, with_sellers)


async def send_due(database: Database, *, standby: bool = False) -> bool:
    """Only a worker drops the alerts of a channel that it lacks: the API's settings may differ."""
    settings = database.settings.alerts
    if standby and not settings.any_channel:
        return False
    overdue = _STANDBY_AFTER if standby else timedelta(0)
    channels = list(settings.channels if standby else Channel)
    async with database.transaction() as db:
        for alert, at in await alerts_db.take_unrouted(db, overdue, _ROUTED_AT_ONCE):
            await alerts.queue(db, settings, alert, at)
        due = await alerts_db.take_due(db, overdue, channels, _AT_ONCE_ON_A_CHANNEL)
    await asyncio.gather(*(_attempt(database, settings, row) for row in due))
    return bool(due)


async def _attempt(database: Database, settings: Alerts, row: Record) -> None:
    channel = Channel(row["target"])
    if channel in settings.channels and (error := await _send(settings, channel, row["payload"])):
        log.warning("alert_not_sent", alert=row["id"], channel=channel, error=error)
        delay = backoff_seconds(row["attempts"], 1, _LONGEST_RETRY_SECONDS, random.uniform(0.5, 1))
        await autocommit(alerts_db.postpone)(database, row["id"], timedelta(seconds=delay))
    else:
        await autocommit(background_calls.finish)(database, row["id"], None)


async def send_test(settings: Alerts, only: str | None = None) -> list[dict[str, Any]]:
    """Send at once on each channel, and say how each fared. It needs no other service."""
    channels = [each for each in settings.channels if only in (None, each)]
    if not channels:
        raise BadInputError(f"[alerts] has no {f'{only}_url' if only else 'channel'}")
    alert = Alert(
        type="alerts.test",
        title="this is a test, and nothing is wrong",
        data={},
        command="doctor",
        page="/",
        urgency=Urgency.CRITICAL,  # so that it takes the same route as a real one
    )

    async def test(channel: Channel) -> dict[str, Any]:
        message = message_for(channel, alert, wall_clock(), settings.console_url)
        error = await _send(settings, channel, message)
        return {"channel": channel, "sent": error is None, "error": error}

    return await asyncio.gather(*map(test, channels))


async def _send(settings: Alerts, channel: Channel, payload: str) -> str | None:
    """Returns why it was not accepted."""
    url, body = settings.channels[channel], payload.encode()
    try:
        if channel is Channel.SLACK:
            await outgoing.post_json(url, body, {})
        elif channel is Channel.WEBHOOK and settings.webhook_secret:
            message_id = "msg_" + sha256(body).hexdigest()[:32]
            secret = settings.webhook_secret.get_secret_value()
            await outgoing.post_json(url, body, outgoing.standard_headers(secret, message_id, body))
        else:
            await asyncio.to_thread(_notify, channel, url, json.decode(body, type=Notice))
    except (BadInputError, UnreachableError) as error:
        return str(error)
    return None


def _notify(channel: Channel, url: str, notice: Notice) -> None:
    from providers.notifying import notify  # Apprise is slow to load, so not on the event loop

    notify(channel, url, notice)
