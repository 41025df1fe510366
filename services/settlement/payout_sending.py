"""Instruct a batch's payout and hand it to the bank, asking the gate before each."""

import asyncio
import os
from datetime import datetime, timedelta

from db import merchant as merchant_db
from db.ledger import calendar as calendar_db, journals
from db.postgres.pool import Db
from db.restore import recovery, witness
from db.settlement import approvals, batch_lines, batches, paid_periods, payouts, rates
from domain.bank.messages import Transfer
from domain.business_days import first_business_day
from domain.errors import BadInputError, UnreachableError
from domain.gate import EXPLANATIONS, Refusal
from domain.restore import SentPayout, hold_notice
from domain.settlement.batches import Adjustment, Batch, BatchState
from domain.settlement.paid_periods import PaidPeriods
from domain.settlement.payouts import Payout, PayoutState, end_to_end_id, instructing
from domain.settlement.rates import converted
from providers.bank import pain001
from providers.bank.folders import Folders
from services.archive.retired import recall_batch
from services.database import Database
from services.gate.across_cells import recount_breaks
from services.runtime import Runtime
from services.settlement.batches import carry
from services.settlement.payout_statuses import fail, move
from settings.model import Settings

# How often a waiting batch is retried, in case the settings change. A new rate or account wakes it.
_WAIT = timedelta(minutes=15)
_RESTORED = "the database was restored, and nobody has accepted that yet"
_INTERRUPTED = "sending was interrupted, and the file is not in the bank's folder"


class _NotWitnessedError(Exception):
    """The witness would not record the payout, so its file was not written."""


async def gate_objection(db: Db, settings: Settings, batch: Batch) -> str | None:
    """Why the batch may not be paid as it stands. Its merchant must be locked."""
    await recall_batch(db, settings.archive, batch.id)
    policy = settings.policy
    refused = await batch_lines.stage_gate_lines(
        db, batch, policy.proof_valid_for, policy.stop_payouts_above, may_release=False
    )
    if refused is None:
        return None
    why = EXPLANATIONS[Refusal(refused["refusal"])]
    return f"the gate refuses {refused['ref'] or 'one of its payments'}. {why}"


async def sending_objection(db: Db, database: Database, payout: Payout) -> str | None:
    if await payouts.account_approval(db, payout.merchant) != payout.approval_id:
        return "the merchant's bank account has changed"
    # Banks refuse a past date. With a new one, they might not know the file for a copy.
    message = await payouts.instruction_of(db, database.keyring, payout.id)
    today = await calendar_db.today(db, database.now())
    if message and (execute_on := pain001.execution_date(message)) < today:
        return f"the date in its file, {execute_on}, has passed, so it takes a new payout"
    batch = await batches.lock(db, payout.settlement_id)
    return await gate_objection(db, database.settings, batch)


async def instruct(database: Database, settlement_id: int) -> int | None:
    """Returns the payout to send, if there is one."""
    await recount_breaks(database)
    async with database.transaction() as db:
        batch = await batches.lock(db, settlement_id)
        if batch.state == BatchState.INSTRUCTED:
            return await payouts.latest_of(db, settlement_id)
        if batch.state == BatchState.DUE:
            if await witness.held_because(db):
                await _wait(db, batch, _RESTORED)
                return None
            if await gate_objection(db, database.settings, batch):
                await batch_lines.add_gate_lines(db, batch)
            await carry(db, batch, to_pay_now=True)
            if batch.net and (to_check := await recovery.to_check(db, batch.merchant)):
                await batches.set_state(db, batch, BatchState.NEEDS_RELEASE, to_check)
                await batches.set_workflow_due(db, batch.id, None)
                return None
            try:
                if payout_id := await _issue(db, database, batch):
                    return payout_id
            except BadInputError as error:
                await _wait(db, batch, str(error))
                return None
            await batches.set_state(db, batch, BatchState.NOTHING_DUE)
        await batches.set_workflow_due(db, batch.id, None)
        return None


async def _wait(db: Db, batch: Batch, waiting_for: str) -> None:
    await batches.set_state(db, batch, BatchState.DUE, waiting_for)
    await batches.set_workflow_due(db, batch.id, _WAIT)


async def _issue(db: Db, database: Database, batch: Batch) -> int | None:
    """Raises BadInputError, before it writes anything, to say what the batch must wait for."""
    if not batch.net:
        return None
    keyring, settings, now = database.keyring, database.settings, database.now()
    merchant = await merchant_db.lock(db, batch.merchant)
    currency = (merchant and merchant.payout_currency) or batch.currency
    amount, rate = batch.net, None
    if currency != batch.currency:
        if (rate := await rates.rate_on(db, batch.day, batch.currency, currency)) is None:
            raise BadInputError(f"there is no {batch.currency} to {currency} rate for {batch.day}")
        if not (amount := converted(batch.net, batch.currency, currency, rate)):
            await batch_lines.add(db, batch, Adjustment.CARRIED_FORWARD, [(None, -batch.net)])
            return None
    if settings.bank is None or (debtor := settings.bank.debtor(currency)) is None:
        raise BadInputError(f"the settings have no bank.accounts.{currency}")
    if (approval_id := await payouts.account_approval(db, batch.merchant)) is None:
        raise BadInputError("the merchant has no approved bank account")
    account = await approvals.account_in(db, keyring, approval_id, batch.merchant)
    payout = Payout(
        end_to_end_id=await _unused_id(db, batch),
        settlement_id=batch.id,
        merchant=batch.merchant,
        amount=amount,
        currency=currency,
        owed=batch.net,
        owed_currency=batch.currency,
        rate=rate,
        approval_id=approval_id,
    )
    today = await calendar_db.today(db, now)
    transfer = Transfer(
        id=payout.end_to_end_id,
        created_at=now,
        execute_on=first_business_day(today, currency),
        currency=currency,
        amount=amount,
        debtor=debtor,
        creditor=account,
        remittance=f"Settlement {batch.id} of {batch.day} for {batch.merchant}",
    )
    await payouts.add(db, keyring, payout, pain001.instruction(transfer))
    await batches.set_state(db, batch, BatchState.INSTRUCTED)
    await journals.post(db, instructing(payout, today))
    return payout.id


async def _unused_id(db: Db, batch: Batch) -> str:
    named = (await witness.installation(db), batch.merchant, batch.day, batch.currency)
    attempt = 1
    while await payouts.id_of(db, unused := end_to_end_id(*named, attempt)):
        attempt += 1
    return unused


async def send(runtime: Runtime, payout_id: int) -> bool:
    """Returns True if the payout was voided, not sent, so its batch must be instructed again.

    The attempt is committed before the file is written. So if this is cut short, the payout is
    `sent_unknown`, and no later call writes the file: the bank's client may have taken it.
    """
    settings = runtime.settings
    if settings.bank is None:
        raise UnreachableError("no bank is configured")
    folders = Folders(settings.bank.outgoing, settings.bank.incoming)
    # The folder and the encryption key are checked before the attempt is recorded. After that, any
    # failure leaves the payout's outcome unknown.
    if not await asyncio.to_thread(os.access, folders.outgoing, os.W_OK | os.X_OK):
        raise UnreachableError(f"the bank's folder {folders.outgoing} cannot be written to")
    await recount_breaks(runtime)
    async with runtime.pool.acquire() as db:
        if because := await witness.held_because(db):
            raise UnreachableError(hold_notice(because))
        content = await payouts.instruction_of(db, runtime.keyring, payout_id)
        async with db.transaction():
            attempt = await _begin_attempt(db, folders, payout_id, runtime.now())
            if attempt == 1:
                content = await _up_to_date(db, runtime, payout_id, content)
        if attempt is None:
            return False
        async with db.transaction():
            try:
                return await _hand_over(db, runtime, folders, payout_id, attempt, content)
            except _NotWitnessedError as error:
                await _undo_attempt(db, payout_id)
                refusal = str(error)
    raise UnreachableError(refusal)


async def _begin_attempt(db: Db, folders: Folders, payout_id: int, now: datetime) -> int | None:
    payout = await payouts.lock(db, payout_id)
    if payout.to_send:
        payout.sends += 1
        # The merchant is not told: every payout passes through this state for a moment.
        payout.state, payout.reason, payout.to_send = PayoutState.SENT_UNKNOWN, None, False
        await payouts.save(db, payout, sent_at=now)
        return payout.sends
    if payout.state == PayoutState.SENT_UNKNOWN and payout.reason is None:
        if await asyncio.to_thread(folders.is_waiting, payout.end_to_end_id):
            await move(db, payout, PayoutState.SENT)
        else:
            await move(db, payout, PayoutState.SENT_UNKNOWN, _INTERRUPTED)
    await _leave_to_bank(db, payout)
    return None


async def _up_to_date(db: Db, database: Database, payout_id: int, content: bytes) -> bytes:
    """Only for a file that the bank has never seen: a later copy must have the same bytes."""
    payout = await payouts.lock(db, payout_id)
    today = await calendar_db.today(db, database.now())
    dated = pain001.postponed(content, first_business_day(today, payout.currency))
    if dated != content:
        await payouts.set_instruction(db, database.keyring, payout, dated)
    return dated


async def _undo_attempt(db: Db, payout_id: int) -> None:
    payout = await payouts.lock(db, payout_id)
    payout.sends, payout.to_send = payout.sends - 1, True
    payout.state = PayoutState.SENT_UNKNOWN if payout.sends else PayoutState.PENDING
    await payouts.save(db, payout)


async def _hand_over(
    db: Db, runtime: Runtime, folders: Folders, payout_id: int, attempt: int, content: bytes
) -> bool:
    """Write the file. The merchant is locked meanwhile, so no hold can arrive after the check."""
    payout = await payouts.lock(db, payout_id)
    if (payout.state, payout.sends) != (PayoutState.SENT_UNKNOWN, attempt):
        return False
    objection = await sending_objection(db, runtime, payout)
    if objection is None:
        try:
            await runtime.witness.record(await _as_witnessed(db, payout, runtime.now()))
        except UnreachableError as error:
            raise _NotWitnessedError(error) from None
        await asyncio.to_thread(folders.send, payout.end_to_end_id, content)
        await move(db, payout, PayoutState.SENT)
    else:
        payout.sends -= 1
        if not payout.sends:
            await fail(
                db, payout, f"voided: {objection}", await calendar_db.today(db, runtime.now())
            )
            batch = await batches.lock(db, payout.settlement_id)
            await batches.set_state(db, batch, BatchState.DUE)
            return True
        await move(db, payout, PayoutState.SENT_UNKNOWN, f"it was not sent again: {objection}")
    await _leave_to_bank(db, payout)
    return False


async def _as_witnessed(db: Db, payout: Payout, now: datetime) -> SentPayout:
    batch = await batches.lock(db, payout.settlement_id)
    merchant = await merchant_db.lock(db, payout.merchant)
    periods = await paid_periods.of(db, merchant) if merchant else PaidPeriods()
    paid_to = (await merchant_db.account_endings(db, [payout.merchant])).get(payout.merchant)
    return SentPayout(payout, batch.day, now, paid_to, periods)


async def _leave_to_bank(db: Db, payout: Payout) -> None:
    """Start no more payout workflows for the batch, unless it was released again meanwhile."""
    batch = await batches.lock(db, payout.settlement_id)
    if batch.state != BatchState.DUE and await payouts.latest_of(db, batch.id) == payout.id:
        await batches.set_workflow_due(db, batch.id, None)
