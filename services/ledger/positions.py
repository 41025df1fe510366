"""Find and list payments' positions."""

from functools import partial
from typing import Any

from db.archive import totals
from db.ledger import payments
from db.postgres.pool import Db, RowStream
from domain.errors import BadInputError, NotFoundError
from services.archive.retired import about_payment, newest_first
from services.database import Database, streaming


async def list_positions(
    database: Database,
    connection: str | None,
    merchant: str | None,
    before: int | None,
    limit: int | None,
) -> RowStream:
    """Newest first. Retired payments are fetched as the list reaches them."""
    async with database.transaction(snapshot=True) as db:
        files = await totals.newest_files(
            db, totals.Total.PAYMENTS, before, connection=connection, merchant=merchant
        )
        listing = partial(payments.listing, db, connection, merchant)
        archive = database.settings.archive
        async for row in newest_first(db, archive, ["payments"], files, listing, before, limit):
            yield row


async def find_one(db: Db, name: str, connection: str | None) -> dict[str, Any]:
    found = await payments.find(db, name, connection)
    if not found:
        raise NotFoundError(f"no payment is known as {name}")
    if len(found) > 1:
        names = " and ".join(each["connection"] for each in found)
        raise BadInputError(f"{names} both have a payment {name}: say which with --connection")
    return found[0]


async def position(database: Database, name: str, connection: str | None) -> dict[str, Any]:
    async with about_payment(database, name, connection) as db:
        return await find_one(db, name, connection)


async def refs_of(db: Db, name: str) -> list[str]:
    """A payment that only the provider knows is not in the ledger, and keeps the name as given."""
    return sorted({found["provider_ref"] for found in await payments.find(db, name)}) or [name]


async def ref_of(db: Db, name: str | None) -> str | None:
    """The id under which findings and holds know a payment, given any of its ids."""
    refs = await refs_of(db, name) if name else []
    return refs[0] if len(refs) == 1 else name


def lapsing(database: Database) -> RowStream:
    policy = database.settings.policy
    spans = policy.authorization_lifetime, policy.lapse_warning
    return streaming(payments.lapsing)(database, database.now(), *spans, None)
