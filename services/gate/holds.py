"""Read the holds, for people and for the gate workflows, and take the signals that are due."""

from collections.abc import AsyncIterator
from typing import Any

from db.access import audit
from db.gate import holds, overrides, signals
from db.outgoing import outbox
from db.postgres.pool import Db
from db.restore import recovery
from domain.gate import GateState
from services.database import Database, autocommit, streaming, taking
from services.gate.across_cells import recount_breaks
from services.ledger.positions import ref_of

count_signals = autocommit(signals.count)
taking_signals = taking(signals.take)
held_payments = autocommit(holds.held_payments)
last_restored_at = autocommit(recovery.last_accepted)
make_due_again = autocommit(signals.add_for_every_hold)


@streaming
async def list_holds(
    db: Db, payment: str | None = None, after: str | None = None, limit: int | None = None
) -> AsyncIterator[dict[str, Any]]:
    async for hold in holds.holds(db, await ref_of(db, payment), after, limit):
        yield hold


async def are_all_payouts_stopped(database: Database) -> bool:
    await recount_breaks(database)
    return await holds.all_stopped(database.pool, database.settings.policy.stop_payouts_above)


async def is_held(database: Database, connection: str, ref: str | None) -> bool:
    return bool(ref and (await holds.of_payment(database.pool, connection, ref))["blocked"])


async def gate_state(database: Database, connection: str, ref: str) -> GateState:
    """Also audits each override that has lapsed, and announces that the hold binds again."""
    async with database.pool.acquire() as db:
        filed = await overrides.of_payment(db, connection, ref)
        for row in filed:
            if row["seconds_left"] <= 0:
                detail = {"override": row["id"], "expires_at": row["expires_at"]}
                once = f"lapse of {row['id']}"
                await audit.write(db, row["approver"], "override_lapsed", detail, once)
        if filed:
            await outbox.announce_gate(db, ref)
        held, blocked = await holds.of_payment(db, connection, ref)
    left = [row["seconds_left"] for row in filed if row["seconds_left"] > 0]
    return GateState(held, blocked, min(left, default=None))
