"""Cut a merchant's batches, a day at a time."""

from datetime import datetime, timedelta
from typing import Any

from db import merchant as merchant_db
from db.access import audit
from db.outgoing import outbox
from db.postgres.pool import Db, rolled_back
from db.settlement import batch_lines, batch_reports, batches as batches_db, paid_periods
from domain.errors import BadInputError, NotFoundError
from domain.settlement.batch_lines import brings_back, debt_line, totals_of
from domain.settlement.batches import NO_BANK, ONE_DAY, Adjustment, Batch, BatchState, Cutoff
from domain.settlement.paid_periods import PaidPeriods, left_out
from services.archive.retired import recall_all
from services.database import Database
from services.gate.across_cells import recount_breaks
from services.settlement.review import review
from services.statistics import refresh_statistics_if_due
from settings.model import Settings
from settings.reconciliation import Policy

_BROUGHT_BACK = "it has money that was left out before, and may have been paid some other way"


async def settle_ended_day(database: Database, merchant_id: str) -> list[int] | None:
    """Run `settle_next_day` in a transaction of its own, and return the batches' ids."""
    await recount_breaks(database)
    await refresh_statistics_if_due(database)
    async with database.transaction() as db:
        cut = await settle_next_day(db, database.settings, merchant_id, database.now())
    return None if cut is None else [batch.id for batch in cut]


async def settle_today(
    database: Database, merchant_id: str | None, actor: str, *, is_dry: bool, withheld_limit: int
) -> dict[str, Any]:
    """End the day early for one merchant, or for all that we pay, and list what that did."""
    settings, now = database.settings, database.now()
    await recount_breaks(database)
    batches, withheld = [], []
    async with database.pool.acquire() as db:
        # One transaction each, so that no merchant stays locked while the rest are settled.
        for each in [merchant_id] if merchant_id else await batches_db.paid_by_us(db):
            async with rolled_back(db) if is_dry else db.transaction():
                ids = await settle_now(db, settings, each, now, actor)
                batches += [row async for row in batch_reports.batches(db, ids=ids)]
                rows = batch_reports.withheld(db, each, limit=withheld_limit)
                withheld += [row async for row in rows]
        if not is_dry:
            async with db.transaction():
                await review(db, settings)
    return {"dry_run": is_dry, "settlements": batches, "withheld": withheld}


async def settle_next_day(
    db: Db, settings: Settings, merchant_id: str, now: datetime, *, early: bool = False
) -> list[Batch] | None:
    """The batches of the oldest day that has ended and is not settled, or None if there is none.

    With `early`, the day that is still running counts as ended. Needs a transaction.
    """
    merchant = await merchant_db.lock(db, merchant_id)
    periods = await paid_periods.of(db, merchant) if merchant else PaidPeriods()
    if merchant is None or periods.first_day is None:
        return None
    cutoff = Cutoff(merchant.timezone, merchant.cutoff)
    ended = cutoff.last_ended(now)
    last = ended + ONE_DAY if early else ended
    settled = await batches_db.settled_through(db, merchant_id, ended)
    day = max(settled + ONE_DAY, periods.first_day)
    if day > last:
        return None
    batches = []
    changed, needs_release = await paid_periods.take_change(db, merchant_id)
    if changed:  # what was left out, or never batched, is judged again
        await recall_all(db, settings.archive, merchant=merchant_id)
    for entries in await batches_db.open_spans(db, merchant_id):
        to_seq = entries["to_seq"]
        if day < last:
            to_seq = await batches_db.last_before(db, merchant_id, entries, cutoff.end_of(day))
        batch = await batches_db.begin(db, merchant_id, day, entries, to_seq)
        has_lines, brought_back = await _leave_out(db, batch, periods, changed=changed)
        if await _fill(db, settings.policy, batch) or has_lines:
            await _close(db, settings, batch, needs_release=needs_release or brought_back)
            batches.append(batch)
        else:
            await batches_db.discard(db, batch)
    await batches_db.set_settled_through(db, merchant_id, day)
    return batches


async def _leave_out(
    db: Db, batch: Batch, periods: PaidPeriods, *, changed: bool
) -> tuple[bool, bool]:
    """Cancel what moved while the provider was the payer.

    Returns whether that added a line, and whether changed periods brought any money back.
    """
    await paid_periods.stage_checks(db, batch, periods, have_changed=changed)
    has_lines, brought_back = await batch_lines.leave_out_plainly_earlier(db, batch), False
    async for page in paid_periods.shares_to_check(db, batch):
        lines, written_off = [], []
        for payment_id, share, so_far in page:
            amount, cut_off = left_out(share, periods)
            written_off.append((payment_id, cut_off))
            if line := so_far - amount:
                lines.append((payment_id, line))
                brought_back |= changed and brings_back(line, share.in_batch)
        await batch_lines.add(db, batch, Adjustment.BEFORE_START, lines)
        await paid_periods.set_written_off(db, batch.account_id, written_off)
        has_lines |= bool(lines)
    return has_lines, brought_back


async def _fill(db: Db, policy: Policy, batch: Batch) -> bool:
    """Add up the entries, then withhold and release. Returns whether there was anything to do."""
    totals = totals_of(await batches_db.owed_by_line(db, batch))
    await batches_db.add_to_totals(db, batch, totals)
    any_line = await batch_lines.stage_gate_lines(
        db, batch, policy.proof_valid_for, policy.stop_payouts_above, may_release=True
    )
    await batch_lines.add_gate_lines(db, batch)
    if totals or any_line:
        return True
    # What was kept back for a refund is due again if that refund has failed.
    pending = sum(amount for _, amount in await batch_lines.pending_refunds(db, batch))
    return await batches_db.carried(db, batch.account_id) + pending > 0


async def _close(db: Db, settings: Settings, batch: Batch, *, needs_release: bool) -> None:
    await carry(db, batch)
    if not batch.net:
        await batches_db.set_state(db, batch, BatchState.NOTHING_DUE)
    elif settings.bank is None:
        # It may be paid some other way, so a bank that is configured later must not pay it too.
        await batches_db.set_state(db, batch, BatchState.NEEDS_RELEASE, NO_BANK)
    elif needs_release:
        await batches_db.set_state(db, batch, BatchState.NEEDS_RELEASE, _BROUGHT_BACK)
    else:
        await batches_db.set_workflow_due(db, batch.id, timedelta(0))
    event = {"id": batch.id, "date": batch.day, "currency": batch.currency, "net": batch.net}
    await outbox.add(db, "settlement.created", batch.merchant, event)


async def carry(db: Db, batch: Batch, *, to_pay_now: bool = False) -> None:
    """Bring in what other batches have left over, and carry forward any debt that remains."""
    brought = await batches_db.carried(db, batch.account_id)
    await batch_lines.add(db, batch, Adjustment.BROUGHT_FORWARD, [(None, brought)])
    if to_pay_now:
        await batch_lines.keep_back_for_later_debits(db, batch)
        pending = await batch_lines.pending_refunds(db, batch)
        await batch_lines.add(db, batch, Adjustment.CARRIED_FORWARD, pending)
    await batch_lines.add(db, batch, Adjustment.CARRIED_FORWARD, [(None, debt_line(batch.net))])


async def settle_now(
    db: Db, settings: Settings, merchant_id: str, now: datetime, actor: str
) -> list[int]:
    """Settle any missed days and then today, in the caller's transaction. Returns the new ids."""
    if (merchant := await merchant_db.lock(db, merchant_id)) is None:
        raise NotFoundError(f"no merchant has the id {merchant_id}")
    if (await paid_periods.of(db, merchant)).first_day is None:
        raise BadInputError(f"the provider pays {merchant_id}: see `merchants update --paid-by`")
    ids: list[int] = []
    while (cut := await settle_next_day(db, settings, merchant_id, now, early=True)) is not None:
        ids += [batch.id for batch in cut]
    if ids:
        await audit.write(db, actor, "settled_early", {"merchant": merchant_id, "settlements": ids})
    return ids
