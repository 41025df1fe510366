"""What takes two operators: a merchant's bank account, and a payout that is moved by hand.

Each function needs a transaction, and returns the request as it then stands.
"""

import asyncio
from collections.abc import Mapping
from datetime import timedelta
from enum import StrEnum
from typing import Any

from activities.payout import fail, lock_batch, lock_payout
from activities.payout_sending import gate_objection, sending_objection
from db import audit, payout_approvals, settlement
from db import merchant as merchant_db
from db import payout as payout_db
from db.keyring import Keyring
from db.pool import Db
from domain.bank import BankAccount
from domain.errors import BadInputError, ConflictError, NotFoundError
from domain.one_line import one_line
from domain.payout import UNDER_WAY, Payout, PayoutState
from domain.settlement import Batch, BatchState
from providers.bank.accounts import checked_account
from providers.bank.folders import Folders
from settings.model import Policy, Settings

Request = dict[str, Any]


class Action(StrEnum):
    BANK_ACCOUNT = payout_approvals.BANK_ACCOUNT
    RELEASE = "payout_release"
    FAILURE = "payout_failure"


async def ask_for_account(
    db: Db, keyring: Keyring, merchant: str, account: BankAccount, person: str
) -> Request:
    if not await merchant_db.exists(db, merchant):
        raise NotFoundError(f"no merchant has the id {merchant}")
    account = checked_account(account)
    ending = payout_approvals.ending_of(account)
    request = await _ask(db, Action.BANK_ACCOUNT, merchant, ending, person)
    await payout_approvals.seal_account(db, keyring, request["id"], merchant, account)
    return await payout_approvals.in_full(db, keyring, request)


async def ask_for_release(
    db: Db, settings: Settings, settlement_id: int, reason: str, person: str
) -> Request:
    """To pay a batch whose payout came to nothing, or to send an unknown one's file again."""
    batch = await lock_batch(db, settlement_id)
    payout = await _vet_release(db, settings.policy, batch)
    detail = _standing(batch, payout) | {"reason": one_line(reason, "reason")}
    return await _ask(db, Action.RELEASE, batch.merchant, detail, person)


async def ask_for_failure(
    db: Db, settings: Settings, payout_id: int, reason: str, person: str
) -> Request:
    """To record the bank's word, given some other way than by file, that it will not pay."""
    payout = await lock_payout(db, payout_id)
    await _vet_failure(settings, payout)
    batch = await lock_batch(db, payout.settlement_id)
    detail = _standing(batch, payout) | {"reason": one_line(reason, "reason")}
    return await _ask(db, Action.FAILURE, batch.merchant, detail, person)


async def approve(
    db: Db, keyring: Keyring, settings: Settings, approval_id: int, person: str
) -> Request:
    person = one_line(person, "approver")
    if (request := await payout_approvals.lock_open(db, approval_id)) is None:
        raise NotFoundError(f"no request with the id {approval_id} is waiting for approval")
    if person.casefold() == request["requested_by"].casefold():
        raise BadInputError(f"{person} asked for this, so a second operator must approve it")
    await payout_approvals.grant(db, approval_id, person)
    if request["action"] == Action.BANK_ACCOUNT:
        await merchant_db.lock(db, request["merchant"])
        await payout_db.set_account(db, request["merchant"], approval_id)
        await settlement.wake_waiting(db, request["merchant"])
    else:
        await _move_by_hand(db, settings, request["action"], request["detail"])
    approved = {**request, "approved_by": person}
    await audit.write(db, person, f"{request['action']}_approved", _for_the_trail(approved))
    return await payout_approvals.in_full(db, keyring, approved)


async def _move_by_hand(db: Db, settings: Settings, action: str, asked: Mapping[str, Any]) -> None:
    batch = await lock_batch(db, asked["settlement"])
    payout = await _latest_payout(db, batch)
    if not _standing(batch, payout).items() <= asked.items():
        raise ConflictError(f"settlement {batch.id} has moved on since this was asked for")
    if payout and action == Action.FAILURE:
        await _vet_failure(settings, payout)
        await fail(db, payout, f"by hand: {asked['reason']}")
        return
    await _vet_release(db, settings.policy, batch)
    if payout and payout.state == PayoutState.SENT_UNKNOWN:
        payout.to_send = True
        await payout_db.save(db, payout)
    else:
        await settlement.set_state(db, batch, BatchState.DUE)
    await settlement.set_workflow_due(db, batch.id, timedelta(0))


async def _vet_failure(settings: Settings, payout: Payout) -> None:
    if payout.state not in UNDER_WAY:
        raise ConflictError(f"payout {payout.id} is {payout.state}, and not at the bank")
    if bank := settings.bank:
        folders = Folders(bank.outgoing, bank.incoming)
        if await asyncio.to_thread(folders.is_waiting, payout.end_to_end_id):
            raise ConflictError(f"the file of payout {payout.id} is still in {bank.outgoing}")


async def _vet_release(db: Db, policy: Policy, batch: Batch) -> Payout | None:
    """Returns the batch's latest payout."""
    payout = await _latest_payout(db, batch)
    if batch.state == BatchState.NEEDS_RELEASE:
        objection = await gate_objection(db, policy, batch)
    elif payout and payout.state == PayoutState.SENT_UNKNOWN:
        objection = await sending_objection(db, policy, payout)
    else:
        state = payout.state if payout and batch.state == BatchState.INSTRUCTED else batch.state
        raise ConflictError(f"settlement {batch.id} needs no release: its state is {state}")
    if objection:
        raise ConflictError(f"settlement {batch.id} cannot be released: {objection}", code="held")
    return payout


async def _latest_payout(db: Db, batch: Batch) -> Payout | None:
    payout_id = await payout_db.latest_of(db, batch.id)
    return await lock_payout(db, payout_id) if payout_id else None


def _standing(batch: Batch, payout: Payout | None) -> dict[str, object]:
    """What the operators decide on. An approval counts only while it is still so."""
    return {
        "settlement": batch.id,
        "amount": batch.net,
        "currency": batch.currency,
        "payout": payout and payout.id,
        "payout_state": payout and payout.state,
        "sends": payout and payout.sends,
    }


async def _ask(
    db: Db, action: Action, merchant: str, detail: Mapping[str, object], person: str
) -> Request:
    person = one_line(person, "operator's name")
    request = dict(await payout_approvals.add(db, action, merchant, detail, person))
    await audit.write(db, person, f"{action}_requested", _for_the_trail(request))
    return request


def _for_the_trail(request: Request) -> dict[str, object]:
    named = {"request": request["id"], "requested_by": request["requested_by"]}
    return {**named, "merchant": request["merchant"], **request["detail"]}
