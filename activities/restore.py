"""Carry on from a backup, without hiding what it lost or paying anybody twice."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal

from activities.archive_anchors import check_anchors, list_anchors, write_anchor
from activities.archive_store import open_shelf
from activities.ledger import verify
from activities.runtime import Runtime
from db import archive, audit, ledger, restore
from db import merchant as merchant_db
from db import payout as payout_db
from db.pool import Db, session
from domain.archive import BODIES, Restore, entries_in
from domain.errors import BadInputError, ConflictError, DamagedError, NotFoundError
from domain.money import to_major
from domain.one_line import one_line
from domain.payout import Payout, debiting, instructing
from settings.archive import Archive

Money = tuple[int, str]
_FAULTS_KEPT = 100
_MAY_HAVE_GONE = "the database was restored, and this may have been sent after its backup"


@dataclass
class Accepted:
    payouts_in_doubt: int
    requests_in_doubt: int
    anchor: int | None = None
    sets_aside: list[int] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


async def accept_restore(runtime: Runtime, person: str, reason: str) -> Accepted:
    """Before any worker starts. If it is cut short, it is to be run again."""
    person, reason = one_line(person, "name"), one_line(reason, "reason")
    if faults := (await verify(runtime.url, Archive())).faults:
        raise DamagedError(f"no backup would hold this ledger, which is faulty: {faults[0]}")
    async with session(runtime.url) as db:
        await archive.take_turn(db)
        async with db.transaction():
            accepted = Accepted(
                await restore.doubt_unsent_payouts(db, _MAY_HAVE_GONE),
                await restore.doubt_unsent_requests(db),
            )
            await restore.withdraw_proof(db)
            await restore.skip_event_ids(db)
            if runtime.settings.archive.store:
                await _anchor_afresh(db, runtime.settings.archive, person, reason, accepted)
            await audit.write(db, person, "restore.accept", {"reason": reason, **vars(accepted)})
    return accepted


async def _anchor_afresh(
    db: Db, settings: Archive, person: str, reason: str, accepted: Accepted
) -> None:
    async with open_shelf(settings) as shelf:
        listed = await list_anchors(db, shelf)
        checked = await check_anchors(db, shelf, listed, every=True)
        if checked.is_foreign:
            raise DamagedError(checked.faults["installation"])
        damaged = await shelf.damaged(await archive.file_names(db))
        await _forget_wrong_months(db, set(damaged))
        accepted.anchor, accepted.sets_aside = listed.last + 1, sorted(checked.failed)
        accepted.faults = list((damaged | checked.faults).values())[:_FAULTS_KEPT]
        said = Restore(person, reason, accepted.faults, accepted.sets_aside)
        lost = [name for name in damaged if name.startswith(BODIES)]
        await write_anchor(db, shelf, accepted.anchor, await archive.heads(db), lost, said)


async def _forget_wrong_months(db: Db, damaged: set[str]) -> None:
    """The next run writes them afresh, so the new anchor names nothing that is false."""
    files, entries = await archive.month_files(db), await archive.entries_by_month(db)
    wrong = {each.month for each in files if each.name in damaged}
    wrong |= {month for month, count in entries_in(files).items() if entries.get(month, 0) != count}
    await archive.forget_months(db, list(wrong))


async def book_lost_payout(
    db: Db, end_to_end_id: str, merchant: str, paid: Money, owed: Money, person: str
) -> bool:
    """Charge the merchant for a payout that only the bank remembers. Needs a transaction.

    It is booked as a surplus, which comes off whatever is paid next. False if it was booked before.
    """
    end_to_end_id, person = one_line(end_to_end_id, "id").upper(), one_line(person, "name")
    if min(paid[0], owed[0]) <= 0 or (paid[1] == owed[1] and paid != owed):
        raise BadInputError("amounts are above zero, and --owed is for another currency")
    if await merchant_db.lock(db, merchant) is None:
        raise NotFoundError(f"no merchant has the id {merchant}")
    if await payout_db.id_of(db, end_to_end_id):
        raise ConflictError("the backup has that payout, and the bank's statement will settle it")
    once = f"lost payout {end_to_end_id}"
    detail = {"id": end_to_end_id, "merchant": merchant, "paid": list(paid), "owed": list(owed)}
    if earlier := await audit.find(db, once):
        if earlier["detail"] != detail:
            raise ConflictError("that payout was booked before, with other details")
        return False
    payout = Payout(
        end_to_end_id=end_to_end_id,
        settlement_id=0,
        approval_id=0,
        merchant=merchant,
        amount=paid[0],
        currency=paid[1],
        owed=owed[0],
        owed_currency=owed[1],
        rate=None if paid == owed else round(_major(paid) / _major(owed), 6),
        surplus=True,
    )
    today = datetime.now(UTC).date()
    await audit.write(db, person, "restore.payout", detail, once)
    await ledger.post(db, [*instructing(payout, today), debiting(payout, today)])
    return True


def _major(money: Money) -> Decimal:
    return Decimal(to_major(*money))
