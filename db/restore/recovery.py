"""Correct a restored database, which does not know what was done after its backup."""

from collections.abc import Mapping
from datetime import date, datetime

from msgspec import structs

from db.merchant import account_endings
from db.payment.requests import OPEN
from db.postgres.pool import Db, count_of, fetch_column, fetch_value
from db.settlement.batches import OUR_PAYABLE
from domain.payment.requests import Request
from domain.restore import SentRequest, release_notice
from domain.settlement.payouts import Payout

_REQUEST = (*Request.__struct_fields__, "idempotency_key", "fingerprint")


async def unsent_payouts(db: Db) -> list[int]:
    query = "SELECT id FROM payouts WHERE to_send AND sends = 0 ORDER BY merchant, id"
    return await fetch_column(db, query)


async def mark_payouts_unknown(db: Db, reason: str, only: str | None = None) -> int:
    query = """UPDATE payouts SET state = 'sent_unknown', reason = $1, to_send = false,
                   sends = sends + 1, sent_at = coalesce(sent_at, now())
               WHERE to_send AND ($2::text IS NULL OR end_to_end_id = $2)"""
    return count_of(await db.execute(query, reason, only))


async def mark_requests_unknown(db: Db) -> int:
    """Each request counts as sent when created, so none is resent under an expired key."""
    status = await db.execute(
        """UPDATE requests SET state = 'unknown', code = 'restored', first_sent_at = created_at,
               changed_at = now(), due_at = now(), admitted_until = NULL
           WHERE state = 'received'"""
    )
    return count_of(status)


async def flag_requests_under_way(db: Db) -> None:
    """Inquire about open requests at once: their outcomes may have been lost with the restore."""
    await db.execute(
        f"""UPDATE requests SET restored = true, inquired_at = NULL, due_at = now()
            WHERE state <> 'received' AND due_at IS NOT NULL AND {OPEN}"""
    )


async def put_back_request(db: Db, sent: SentRequest) -> bool:
    """False if the database knew that it was sent."""
    values = (*structs.astuple(sent.request), sent.idempotency_key, sent.fingerprint)
    changed = ", ".join(f"{name} = excluded.{name}" for name in _REQUEST[1:])
    status = await db.execute(
        f"""INSERT INTO requests AS r ({", ".join(_REQUEST)}, priority)
            VALUES ({", ".join(f"${i + 1}" for i in range(len(values)))}, 0)
            ON CONFLICT (id) DO UPDATE SET {changed}, due_at = now(), admitted_until = NULL
            WHERE r.first_sent_at IS NULL AND r.state IN ('received', 'expired')""",
        *values,
    )
    return bool(count_of(status))


async def payment_with_reference(db: Db, request: Request) -> str | None:
    """The provider's id of the booked payment whose reference is this request's id."""
    query = """SELECT ref FROM payments WHERE left(reference, 80) COLLATE "C" = $1
                 AND reference IS NOT NULL AND connection = $2 ORDER BY id LIMIT 1"""
    return await fetch_value(db, query, request.id, request.connection)


async def add_empty_batch(db: Db, payout: Payout, day: date, why: str) -> int:
    """The batch spans no entries. Post the payout's entries first, so that its account exists."""
    query = f"""INSERT INTO settlements (merchant, currency, day, account_id, from_seq, to_seq,
                                         state, waiting_for, restored)
                SELECT $1, $2, $3, id, 0, 0, 'nothing_due', $4, true FROM accounts
                WHERE merchant = $1 AND currency = $2 AND {OUR_PAYABLE} RETURNING id"""
    return await fetch_value(db, query, payout.merchant, payout.owed_currency, day, why)


async def date_payout(db: Db, payout_id: int, at: datetime) -> None:
    query = "UPDATE payouts SET created_at = $2, sent_at = $2 WHERE id = $1"
    await db.execute(query, payout_id, at)


async def require_new_run(db: Db) -> None:
    """Holds placed after the backup are lost, so no payout may leave before another run."""
    await db.execute("SELECT FROM connections ORDER BY name FOR NO KEY UPDATE")
    await db.execute("UPDATE connections SET complete_run_at = NULL")


async def require_releases(db: Db, last_paid_to: Mapping[str, str | None]) -> None:
    query = """INSERT INTO unchecked_merchants AS u SELECT id, $1::jsonb ->> id FROM merchants
               ON CONFLICT (merchant)
               DO UPDATE SET last_paid_to = coalesce(excluded.last_paid_to, u.last_paid_to)"""
    await db.execute(query, last_paid_to)


async def to_check(db: Db, merchant: str) -> str | None:
    """What two operators must check before the merchant is paid, if a restore has left anything."""
    query = "SELECT last_paid_to FROM unchecked_merchants WHERE merchant = $1"
    if (row := await db.fetchrow(query, merchant)) is None:
        return None
    return release_notice((await account_endings(db, [merchant])).get(merchant), row[0])


async def mark_checked(db: Db, merchant: str) -> None:
    await db.execute("DELETE FROM unchecked_merchants WHERE merchant = $1", merchant)


async def reword_waiting(db: Db, merchant: str, old: str) -> None:
    """Keeps the account that a waiting batch names up to date."""
    query = "UPDATE settlements SET waiting_for = $3 WHERE merchant = $1 AND waiting_for = $2"
    await db.execute(query, merchant, old, await to_check(db, merchant))


async def last_accepted(db: Db) -> datetime | None:
    return await fetch_value(db, "SELECT max(at) FROM audit WHERE action = 'restore.accept'")


async def skip_event_ids(db: Db) -> None:
    await db.execute("SELECT skip_event_ids()")
