"""Keep what deliveries and the provider's list say of each dispute."""

from collections.abc import Collection

from msgspec import structs

from db import disputes as disputes_db
from db.delivery import connections
from db.ledger import payments
from db.postgres.pool import Db
from domain.delivery.inbox import ParsedEvent
from domain.disputes import Notice, disputes_of, movement_notices
from providers.base import Lists
from services.archive.retired import recall
from services.runtime import ProviderConnection, Runtime


async def keep(db: Db, connection: str, events: Collection[ParsedEvent]) -> None:
    notices = []
    for event in events:
        if event.dispute:
            notices.append(event.dispute)
        elif event.update:
            notices += movement_notices(event.update)
    if notices:
        await _merge(db, connection, notices)


async def _merge(db: Db, connection: str, notices: list[Notice]) -> None:
    await connections.lock(db, connection)
    named = {each.payment_ref for each in notices if each.payment_ref}
    own = await payments.load_aliases(db, connection, named)
    notices = [
        structs.replace(each, payment_ref=own.get(each.payment_ref or "", each.payment_ref))
        for each in notices
    ]
    refs = {*named, *own.values(), *(each.ref for each in notices)}
    known = await disputes_db.notices_about(db, connection, refs)
    disputes = disputes_of(notices + [each for some in known.values() for each in some])
    merged = sorted(known.keys() - {each.ref for each in disputes})
    await disputes_db.save(db, connection, disputes, merged)


async def ask_provider(runtime: Runtime, connection: ProviderConnection, lists: Lists) -> None:
    """Catch up with lost webhooks. Only the status is taken: their money is left to healing."""
    now, name = runtime.now(), connection.name
    recent = now - connection.settings.lookback
    since = min(recent, await disputes_db.earliest_open(runtime.pool, name, now) or recent)
    async for notices in lists.disputes(since, now):
        if notices:
            async with runtime.transaction() as db:
                await recall(
                    db, connection.archive, name, {n.payment_ref or n.ref for n in notices}
                )
                await _merge(db, name, notices)
