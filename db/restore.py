"""A backup does not know what was done after it was taken. These make the database say so."""

from db.pool import Db, count_of


async def doubt_unsent_payouts(db: Db, reason: str) -> int:
    status = await db.execute(
        """UPDATE payouts SET state = 'sent_unknown', reason = $1, to_send = false,
               sends = sends + 1, sent_at = coalesce(sent_at, now())
           WHERE to_send""",
        reason,
    )
    return count_of(status)


async def doubt_unsent_requests(db: Db) -> int:
    """As if sent when they were made, so that none is repeated once its key may have lapsed."""
    status = await db.execute(
        """UPDATE requests SET state = 'unknown', code = 'restored', first_sent_at = created_at,
               changed_at = now(), due_at = now(), admitted_until = NULL
           WHERE state = 'received'"""
    )
    return count_of(status)


async def withdraw_proof(db: Db) -> None:
    """Holds placed after the backup are lost, so no payout may leave before another run."""
    await db.execute("UPDATE connections SET complete_run_at = NULL")


async def skip_event_ids(db: Db) -> None:
    await db.execute("SELECT skip_event_ids()")
