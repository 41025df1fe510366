"""Requests retire with their payments. These find them on either side."""

from functools import partial

from db.archive import retired, totals
from db.payment import requests
from db.payment.requests import KeyedRequest
from db.postgres.pool import Db
from domain.payment.requests import Request, Search
from services.archive.retired import newest_first, recall, recall_these, show
from services.database import Database
from settings.model import Archive


async def by_key(db: Db, settings: Archive, merchant: str, key: bytes) -> KeyedRequest | None:
    if found := await requests.by_key(db, merchant, key):
        return found
    async with db.transaction():
        await recall_these(db, settings, await retired.with_key(db, merchant, key))
        return await requests.by_key(db, merchant, key)


async def read(db: Db, settings: Archive, request_id: str) -> Request | None:
    """Clients poll by a request's id, so this looks among retired payments only if it has to."""
    if found := await requests.read(db, request_id):
        return found
    async with db.transaction():
        await recall(db, settings, None, [request_id])
        return await requests.read(db, request_id)


async def search(database: Database, which: Search, limit: int) -> list[Request]:
    """Payments, newest first. Those that retired are fetched as the list reaches them."""
    archive, before = database.settings.archive, None
    async with database.transaction(snapshot=True) as db:
        if names := [name for name in (which.provider_ref, which.after) if name]:
            files = await retired.files_of(db, await retired.named(db, None, names))
            await show(db, archive, files, ["requests"])
        if which.after and not (
            before := await requests.number_of(db, which.after, which.merchant)
        ):
            return []
        newest = await totals.newest_files(
            db,
            totals.Total.REQUESTS,
            before,
            merchant=which.merchant,
            state=which.state,
            since=which.created_from,
            until=which.created_before,
        )
        listing, newest = partial(requests.search, db, which), [] if which.provider_ref else newest
        rows = newest_first(db, archive, ["requests"], newest, listing, before, limit)
        return [Request(**row) async for row in rows]
