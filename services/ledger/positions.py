"""Find and list payments' positions."""

from typing import Any

from db.ledger import payments
from db.postgres.pool import Db, RowStream
from domain.errors import BadInputError, NotFoundError
from services.database import Database, streaming, transactional

list_positions = streaming(payments.listing)


async def find_one(db: Db, name: str, connection: str | None) -> dict[str, Any]:
    found = await payments.find(db, name, connection)
    if not found:
        raise NotFoundError(f"no payment is known as {name}")
    if len(found) > 1:
        names = " and ".join(each["connection"] for each in found)
        raise BadInputError(f"{names} both have a payment {name}: say which with --connection")
    return found[0]


position = transactional(find_one)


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
