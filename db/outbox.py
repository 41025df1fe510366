"""Events for other systems, committed together with what caused them."""

from collections.abc import Sequence

from msgspec import json

from db.pool import Db
from domain.booking import Change

_encode = json.Encoder().encode


async def add_payment_changes(db: Db, connection: str, changes: Sequence[Change]) -> None:
    await db.execute(
        """INSERT INTO outbox (topic, merchant, data)
           SELECT 'payment.updated', * FROM unnest($1::text[], $2::text[])""",
        [change.payment.merchant for change in changes],
        [
            _encode(
                {"connection": connection, "provider_ref": c.payment.ref, "position": c.position}
            ).decode()
            for c in changes
        ],
    )
