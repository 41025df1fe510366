"""What takes two operators: a bank account, a payout that is moved by hand, and a manual journal.

Each function may be repeated, and returns the request as it then stands.
"""

import asyncio
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from msgspec import to_builtins

from db import merchant as merchant_db
from db.access import keys, oidc, operators
from db.access.keyring import Keyring
from db.ledger import calendar as calendar_db
from db.postgres.pool import Db
from db.restore import recovery
from db.settlement import approvals, batches, payouts
from domain.access.roles import OPERATORS, Operator
from domain.accounting.manual_journals import ManualJournal
from domain.bank.accounts import checked_account
from domain.bank.messages import BankAccount
from domain.errors import BadInputError, ConflictError, NotFoundError
from domain.ledger.journals import HOUSE
from domain.settlement import approvals as rules
from domain.settlement.approvals import Action, ApprovalState, Caller
from domain.settlement.batches import Batch, BatchState
from domain.settlement.payouts import UNDER_WAY, Payout, PayoutState
from domain.text.one_line import one_line
from providers.bank.folders import Folders
from services.accounting import manual_journals
from services.database import Database
from services.gate.across_cells import recount_breaks
from services.settlement.approval_ending import Request, lock_request, record, require_waiting
from services.settlement.payout_sending import gate_objection, sending_objection
from services.settlement.payout_statuses import fail
from settings.model import Settings


async def ask_for_account(
    database: Database, merchant: str, account: BankAccount, caller: Caller
) -> Request:
    async with database.transaction() as db:
        return await add_account_request(db, database.keyring, merchant, account, caller)


async def add_account_request(
    db: Db, keyring: Keyring, merchant: str, account: BankAccount, caller: Caller
) -> Request:
    """`ask_for_account`, in the caller's transaction."""
    if await merchant_db.lock(db, merchant) is None:
        raise NotFoundError(f"no merchant has the id {merchant}")
    return await _ask(db, keyring, Action.BANK_ACCOUNT, merchant, checked_account(account), caller)


async def ask_for_release(
    database: Database, settlement_id: int, reason: str, caller: Caller, amount: int | None = None
) -> Request:
    """Ask to pay a batch that needs a release, or to resend a payout whose outcome is unknown.

    `amount` is the batch's net as the caller saw it.
    """
    await recount_breaks(database)
    async with database.transaction() as db:
        batch = await batches.lock(db, settlement_id)
        payout = await _latest_payout(db, batch)
        is_unknown = payout and payout.state == PayoutState.SENT_UNKNOWN and payout.reason
        asked = {"settlement": batch.id, "reason": one_line(reason, "reason")}
        done = await approvals.last_approved(db, Action.RELEASE, batch.merchant, asked, caller)
        if done and batch.state != BatchState.NEEDS_RELEASE and not is_unknown:
            return await _read(db, database.keyring, done)
        if amount not in (None, batch.net):
            raise ConflictError(f"the net of settlement {batch.id} has changed", code="changed")
        await _check_release(db, database, batch, payout)
        detail = _snapshot(batch, payout) | asked
        if to_check := await recovery.to_check(db, batch.merchant):
            detail["check"] = to_check
        return await _ask(db, database.keyring, Action.RELEASE, batch.merchant, detail, caller)


async def ask_for_failure(
    database: Database, payout_id: int, reason: str, caller: Caller
) -> Request:
    """Ask to mark a payout failed, once the bank has said by letter or phone it will not pay."""
    async with database.transaction() as db:
        payout = await payouts.lock(db, payout_id)
        asked = {"payout": payout.id, "reason": one_line(reason, "reason")}
        done = await approvals.last_approved(db, Action.FAILURE, payout.merchant, asked, caller)
        if done and payout.state == PayoutState.FAILED:
            return await _read(db, database.keyring, done)
        await _check_failure(database.settings, payout)
        batch = await batches.lock(db, payout.settlement_id)
        detail = _snapshot(batch, payout) | asked
        return await _ask(db, database.keyring, Action.FAILURE, batch.merchant, detail, caller)


async def ask_for_journal(database: Database, journal: ManualJournal, caller: Caller) -> Request:
    async with database.transaction() as db:
        await merchant_db.lock(db, HOUSE)
        await manual_journals.check(db, journal, database.now())
        return await _ask(db, database.keyring, Action.JOURNAL, HOUSE, to_builtins(journal), caller)


async def show(database: Database, approval_id: int) -> Request:
    async with database.transaction() as db:
        return await _read(db, database.keyring, approval_id)


async def _read(db: Db, keyring: Keyring, approval_id: int) -> Request:
    return await approvals.in_full(db, keyring, await approvals.read(db, approval_id))


async def approve(
    database: Database, approval_id: int, caller: Caller, version: str | None = None
) -> Request:
    """Carries the request out if another operator has made or approved it. Otherwise it waits."""
    if (operator := caller.operator) is None:
        raise BadInputError(
            f"only an operator can approve, and {caller.name} has not signed in as one",
            code="no_operator",
        )
    await recount_breaks(database)
    async with database.transaction() as db:
        request = await lock_request(db, approval_id)
        await _check_still_allowed(db, caller)
        if version not in (None, request["version"]):
            message = f"request {approval_id} is not the one that was shown"
            raise ConflictError(message, code="changed")
        has_approved = operator.name == request["approved_by"] or (
            operator.name == request["first_operator"]
            and request["state"] in (ApprovalState.WAITING, ApprovalState.APPROVED)
            and not (await approvals.provenance(db, approval_id))["from_operator"]
        )
        if not has_approved:
            require_waiting(request)
            if await _is_second(db, approval_id, operator, database.now()):
                await _carry_out(db, database, request)
                await approvals.grant(db, approval_id, operator)
                await record(db, caller.name, request, "approved", key=caller.key_id)
            else:
                await approvals.set_first_operator(db, approval_id, operator, caller.key_id)
                await record(db, caller.name, request, "confirmed", key=caller.key_id)
        return await _read(db, database.keyring, approval_id)


async def _check_still_allowed(db: Db, caller: Caller) -> None:
    """Check the caller again under the operators' lock: they may have just been disabled."""
    await operators.lock_all(db)
    if caller.key_id and not await keys.works(db, caller.key_id):
        raise BadInputError(f"key {caller.key_id} has been revoked", code="forbidden")
    if operator := caller.operator:
        stored = await operators.named(db, operator.name)
        if not stored or stored["disabled"] or not {stored["role"], operator.role} <= OPERATORS:
            raise BadInputError(f"{operator.name} may not act as an operator", code="forbidden")


async def _is_second(db: Db, approval_id: int, operator: Operator, now: datetime) -> bool:
    """Raises where one person could be behind both the request and this approval."""
    source = await approvals.provenance(db, approval_id)
    if source["from_command_line"]:
        rules.check_not_issued_by_command_line(operator, now)
    if source["id"] is None:
        return False
    began = await operators.first_added_at(db) or now
    set_up_until = rules.end_of_set_up(began, source["replaced_at"], now)
    first = operators.as_operator(source)
    admins = await oidc.at_provider(db, first.issued_by | operator.issued_by)
    rules.check_two_people(first, operator, now, set_up_until, admins)
    return True


async def _carry_out(db: Db, database: Database, request: Request) -> None:
    merchant, action = request["merchant"], request["action"]
    if action == Action.JOURNAL:
        await manual_journals.post(db, request["id"], request["detail"], database.now())
        return
    payee = await payouts.account_approval(db, merchant)
    if action != Action.FAILURE and payee != request["payee_approval"]:
        raise ConflictError(
            f"the bank account of {merchant} has changed since this was asked for", code="changed"
        )
    to_check = await recovery.to_check(db, merchant)
    if action == Action.BANK_ACCOUNT:
        await payouts.set_account(db, merchant, request["id"])
        if to_check:
            await recovery.reword_waiting(db, merchant, to_check)
        await batches.wake_waiting(db, merchant)
    else:
        await _move_by_hand(db, database, action, request["detail"])
        if to_check and to_check == request["detail"].get("check"):
            await recovery.mark_checked(db, merchant)


async def _move_by_hand(db: Db, database: Database, action: str, asked: Mapping[str, Any]) -> None:
    batch = await batches.lock(db, asked["settlement"])
    payout = await _latest_payout(db, batch)
    if not _snapshot(batch, payout).items() <= asked.items():
        raise ConflictError(f"settlement {batch.id} has moved on since this was asked for")
    if payout and action == Action.FAILURE:
        await _check_failure(database.settings, payout)
        await fail(
            db, payout, f"by hand: {asked['reason']}", await calendar_db.today(db, database.now())
        )
        return
    await _check_release(db, database, batch, payout)
    if payout and payout.state == PayoutState.SENT_UNKNOWN:
        payout.to_send = True
        await payouts.save(db, payout)
    else:
        await batches.set_state(db, batch, BatchState.DUE)
    await batches.set_workflow_due(db, batch.id, timedelta(0))


async def _check_failure(settings: Settings, payout: Payout) -> None:
    if payout.state not in UNDER_WAY:
        raise ConflictError(f"payout {payout.id} is {payout.state}, and not at the bank")
    if bank := settings.bank:
        folders = Folders(bank.outgoing, bank.incoming)
        if await asyncio.to_thread(folders.is_waiting, payout.end_to_end_id):
            raise ConflictError(f"the file of payout {payout.id} is still in {bank.outgoing}")


async def _check_release(db: Db, database: Database, batch: Batch, payout: Payout | None) -> None:
    if batch.state == BatchState.NEEDS_RELEASE:
        objection = await gate_objection(db, database.settings, batch)
    elif payout and payout.state == PayoutState.SENT_UNKNOWN:
        objection = await sending_objection(db, database, payout)
    else:
        state = payout.state if payout and batch.state == BatchState.INSTRUCTED else batch.state
        raise ConflictError(f"settlement {batch.id} needs no release: its state is {state}")
    if objection:
        raise ConflictError(f"settlement {batch.id} cannot be released: {objection}", code="held")


async def _latest_payout(db: Db, batch: Batch) -> Payout | None:
    payout_id = await payouts.latest_of(db, batch.id)
    return await payouts.lock(db, payout_id) if payout_id else None


def _snapshot(batch: Batch, payout: Payout | None) -> dict[str, object]:
    """What the operators decide on. An approval is refused if any of it has changed since."""
    return {
        "settlement": batch.id,
        "amount": batch.net,
        "currency": batch.currency,
        "payout": payout and payout.id,
        "payout_state": payout and payout.state,
        "sends": payout and payout.sends,
    }


async def _ask(
    db: Db,
    keyring: Keyring,
    action: Action,
    merchant: str,
    asked: BankAccount | Mapping[str, object],
    caller: Caller,
) -> Request:
    """Add a request, unless the same one is waiting. The merchant must be locked."""
    await _check_still_allowed(db, caller)
    payee = await payouts.account_approval(db, merchant)
    for earlier in await approvals.waiting_for(db, merchant):
        if await _is_repeat(db, keyring, earlier, (action, payee, to_builtins(asked)), caller):
            return await _read(db, keyring, earlier["id"])
    detail = {} if isinstance(asked, BankAccount) else asked
    approval_id = await approvals.add(db, action, merchant, detail, caller)
    if isinstance(asked, BankAccount):
        await approvals.seal_account(db, keyring, approval_id, merchant, asked)
    request = await lock_request(db, approval_id)
    await record(db, caller.name, request, "requested", key=caller.key_id)
    return await _read(db, keyring, approval_id)


async def _is_repeat(
    db: Db, keyring: Keyring, earlier: Request, asked: tuple[object, ...], caller: Caller
) -> bool:
    """With another password or key it is a new request, since an older credential counts sooner."""
    source = await approvals.provenance(db, earlier["id"])
    if earlier["requested_by"] != caller.name:
        return False
    if caller.operator and source["issued_at"] != caller.operator.issued_at:
        return False
    shown = await approvals.in_full(db, keyring, earlier)
    return asked == (earlier["action"], earlier["payee_approval"], shown["detail"])
