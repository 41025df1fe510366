"""Events for other systems, committed together with what caused them."""

from collections.abc import Mapping, Sequence

from msgspec import Struct, json

from db.postgres.pool import Db, insert
from domain.ledger.booking import ID_PREFIX, Change

_encode = json.Encoder().encode


class _PaymentUpdated(Struct, gc=False):
    id: str
    provider_ref: str
    connection: str
    currency: str
    authorized: int
    captured: int
    refunded: int
    disputed: int
    status: str


async def add(db: Db, topic: str, merchant: str, data: Mapping[str, object]) -> None:
    """Call it in the transaction of the cause. The merchant's endpoints get `data` as it is."""
    await db.execute(
        "INSERT INTO outbox (topic, merchant, data) VALUES ($1, $2, $3)",
        topic,
        merchant,
        _encode(data).decode(),
    )


async def announce_gate(db: Db, ref: str) -> None:
    """For an override's lapse. Every other change of a gate is announced as it commits."""
    await db.execute("SELECT announce_gates($1)", [ref])


async def add_payment_changes(db: Db, connection: str, changes: Sequence[Change]) -> None:
    """Without an endpoint, these would be written only to be dropped."""
    if not await db.fetchval("SELECT EXISTS (SELECT FROM webhook_endpoints)"):
        return
    rows = [
        ("payment.updated", change.payment.merchant, _encode(_public(connection, change)).decode())
        for change in changes
    ]
    await insert(db, "outbox", "topic text, merchant text, data text", rows)


def _public(connection: str, change: Change) -> _PaymentUpdated:
    payment, position = change.payment, change.position
    return _PaymentUpdated(
        f"{ID_PREFIX}{payment.id}",
        payment.ref,
        connection,
        position.currency,
        position.authorized,
        position.captured,
        position.refunded,
        position.disputed,
        position.status,
    )
