"""Cut a merchant's batches, a day at a time."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import date, datetime, timedelta

from db import audit, outbox, settlement, settlement_lines
from db import merchant as merchant_db
from db.pool import Db
from domain.errors import BadInputError, NotFoundError
from domain.merchant import Merchant
from domain.settlement import ONE_DAY, TOTAL_OF_LINE, Adjustment, Batch, BatchState, Clock
from settings.model import Policy, Settings

_NO_BANK = "no bank was configured when it was cut"


async def settle_next_day(
    db: Db, settings: Settings, merchant_id: str, now: datetime, *, early: bool = False
) -> list[Batch] | None:
    """The batches of the oldest day that has ended and is not settled, or None if there is none.

    With `early`, the day that is still running counts as ended. Needs a transaction.
    """
    merchant = await merchant_db.lock(db, merchant_id)
    if merchant is None or merchant.paid_by != "us" or merchant.paid_from is None:
        return None
    clock = Clock(merchant.timezone, merchant.cutoff)
    ended = clock.last_ended(now)
    last = ended + ONE_DAY if early else ended
    settled = await settlement.settled_through(db, merchant_id, ended)
    day = max(settled + ONE_DAY, merchant.paid_from)
    if day > last:
        return None
    batches = []
    for entries in await settlement.open_spans(db, merchant_id):
        to_seq = entries["to_seq"]
        if day < last:
            to_seq = await settlement.last_before(db, merchant_id, entries, clock.end_of(day))
        batch = await settlement.begin(db, merchant_id, day, entries, to_seq)
        if await _fill(db, settings.policy, batch, merchant.paid_from):
            await _close(db, settings, batch)
            batches.append(batch)
        else:
            await settlement.discard(db, batch)
    await settlement.set_settled_through(db, merchant_id, day)
    return batches


async def _fill(db: Db, policy: Policy, batch: Batch, paid_from: date) -> bool:
    """Returns whether there was anything to settle."""
    totals: dict[str, int] = {}
    for line, amount in (await settlement.net_by_line(db, batch)).items():
        name = TOTAL_OF_LINE.get(line, "other")
        totals[name] = totals.get(name, 0) + amount
    await settlement.add_to_totals(db, batch, totals)
    await settlement_lines.leave_out_older(db, batch, paid_from)
    changed = await settlement_lines.ask_gate(
        db, batch, policy.proof_valid_for, policy.stop_payouts_above, may_release=True
    )
    await settlement_lines.follow_gate(db, batch)
    return bool(totals or changed)


async def _close(db: Db, settings: Settings, batch: Batch) -> None:
    await carry(db, batch)
    if not batch.net:
        await settlement.set_state(db, batch, BatchState.NOTHING_DUE)
    elif settings.bank is None:
        # It may be paid some other way, so a bank that is configured later must not pay it too.
        await settlement.set_state(db, batch, BatchState.NEEDS_RELEASE, _NO_BANK)
    else:
        await settlement.set_workflow_due(db, batch.id, timedelta(0))
    said = {"id": batch.id, "date": batch.day, "currency": batch.currency, "net": batch.net}
    await outbox.add(db, "settlement.created", batch.merchant, said)


async def carry(db: Db, batch: Batch, *, to_pay_now: bool = False) -> None:
    """Bring in what other batches have left over, and carry forward any debt that remains."""
    brought = await settlement.carried(db, batch.account_id)
    await settlement_lines.add(db, batch, Adjustment.BROUGHT_FORWARD, brought)
    if to_pay_now:
        await settlement_lines.keep_back_for_later_debits(db, batch)
    await settlement_lines.add(db, batch, Adjustment.CARRIED_FORWARD, max(0, -batch.net))


async def settle_now(
    db: Db, settings: Settings, merchant_id: str, now: datetime, actor: str
) -> list[int]:
    """End the merchant's day early, after any that were missed. Returns the new batches' ids.

    Needs a transaction, which for a dry run is `undone`.
    """
    _require_ours(await merchant_db.lock(db, merchant_id), merchant_id)
    ids: list[int] = []
    while (cut := await settle_next_day(db, settings, merchant_id, now, early=True)) is not None:
        ids += [batch.id for batch in cut]
    if ids:
        await audit.write(db, actor, "settled_early", {"merchant": merchant_id, "settlements": ids})
    return ids


def _require_ours(merchant: Merchant | None, merchant_id: str) -> None:
    if merchant is None:
        raise NotFoundError(f"no merchant has the id {merchant_id}")
    if merchant.paid_by != "us":
        raise BadInputError(f"the provider pays {merchant_id}: see `merchants update --paid-by`")


@asynccontextmanager
async def undone(db: Db) -> AsyncIterator[None]:
    """A transaction that is always rolled back, so that a dry run is the real code."""
    transaction = db.transaction()
    await transaction.start()
    try:
        yield
    finally:
        await transaction.rollback()
