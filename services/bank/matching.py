"""Tie the bank's lines and statuses to payouts, and book what they prove."""

from datetime import UTC, date, datetime, time

from db.bank import bookings, matching, provisional, statements
from db.evidence import reports
from db.evidence.merging import Total
from db.ledger import calendar as calendar_db, journals
from db.postgres.pool import Db
from db.restore import witness
from domain.bank.bookings import journal_of
from domain.bank.matching import BankLine, ExpectedPayout, difference, is_forward
from domain.evidence.reports import Row, RowKind
from domain.ledger.journals import HOUSE, Account, Journal, Posting
from domain.ledger.postings import RowTotal
from providers.base import adapter_class
from services.ledger import balance_rows
from services.settlement import payout_statuses


async def providers_with_connected_accounts(db: Db) -> list[str]:
    return [p for p in await matching.providers(db) if adapter_class(p).has_connected_accounts]


async def match(db: Db, today: date, *, only_named: bool = False) -> None:
    """Each step has a transaction of its own, since each posts to accounts that intake needs.

    With `only_named`, no line is matched by its amount alone, or booked by a rule.
    """
    # A status of a payout that a restore has lost would be dropped as somebody else's.
    is_held = await witness.held_because(db)
    while not is_held and await _apply_status(db, today):
        pass
    # A return without a reference can be matched only once the payout's own line is.
    while await _match_lines(db, today, only_named=only_named):
        pass
    async with db.transaction():
        await statements.lock(db)
        await book_to_accounts(db, rules_wait=only_named)


async def book_to_accounts(db: Db, *, rules_wait: bool = False) -> None:
    """Post what decisions and rules now book to accounts, and reverse what they no longer do.

    Call it once in a transaction that holds the lines' lock. With `rules_wait`, no rule books a
    further line.
    """
    if by_rules := await bookings.any_rule_books(db):
        await matching.compare(db, await providers_with_connected_accounts(db))
    gone, new = await bookings.take_changes(db, by_rules=by_rules, rules_wait=rules_wait)
    signed = [(each, -1) for each in gone] + [(each, 1) for each in new]
    await journals.post(db, [journal_of(each, sign) for each, sign in signed if each.amount])


async def _apply_status(db: Db, today: date) -> bool:
    async with db.transaction():
        await statements.lock(db)
        if status := await statements.take_status(db):
            await payout_statuses.apply_status(db, status, today)
        return status is not None


async def _match_lines(db: Db, today: date, *, only_named: bool) -> bool:
    async with db.transaction():
        await statements.lock(db)
        await provisional.settle(db)
        await matching.compare(db, await providers_with_connected_accounts(db))
        if only_named:
            await matching.forget_fits(db)
        matches = await matching.matches(db)
    any_matched = False
    for line, payout in matches:
        async with db.transaction():
            await statements.lock(db)
            if await matching.claim(db, line.id, payout):
                await book(db, line, payout, today)
                any_matched = True
    return any_matched


async def book(db: Db, line: BankLine, payout: ExpectedPayout, today: date) -> None:
    forward = is_forward(line, payout)
    if payout.payout_id is not None:
        step = payout_statuses.booked_debit if forward else payout_statuses.returned
        await step(db, payout.payout_id, line.booked_on, today)
        await _book_difference(db, line, payout, 1)
    elif payout.in_books:
        at = max(datetime.combine(line.booked_on, time(), UTC), payout.at)
        row = _arrival(payout, at, line.amount if forward else 0)
        await balance_rows.book_unverified_rows(
            db, payout.connection, [row], f"bank line {line.id}"
        )


def _arrival(payout: ExpectedPayout, at: datetime, amount: int) -> Row:
    """The row shares its key with the provider's own arrival event, so the two count once."""
    key = f"arrival:{payout.payout}"
    return balance_rows.unverified_row(
        key, RowKind.ARRIVAL, at, payout.account, payout.currency, amount
    )


async def _book_difference(db: Db, line: BankLine, payout: ExpectedPayout, sign: int) -> None:
    """The platform bears a difference that a person accepted, such as a charge on a return."""
    if extra := sign * (difference(line, payout) or 0):
        postings = [
            Posting("bank_charge", Account.BANK.value, "", line.currency, extra),
            Posting("bank_charge", Account.ADJUSTMENTS.value, "", line.currency, -extra),
        ]
        what = "differs" if sign > 0 else "unmatched"
        memo = f"bank line {line.id} {what} from payout {payout.payout}"
        await journals.post(
            db, [Journal(payout.merchant or HOUSE, line.booked_on, postings, memo=memo)]
        )


async def unbook(db: Db, line: BankLine, payout: ExpectedPayout, today: date) -> None:
    """Reverse what `book` did, on the same days. `line` is as it was while still matched."""
    if payout.payout_id is None:
        if payout.in_books:
            await _unbook_arrival(db, line, payout, today)
        return
    if not is_forward(line, payout):
        await payout_statuses.undo_return(db, payout.payout_id, today)
    # A payout with no debit line counted as paid only because this return was matched to it.
    if is_forward(line, payout) or not payout.has_line:
        await payout_statuses.undo_debit(db, payout.payout_id, line.payout_was)
        await statements.apply_again(db, payout.payout)  # statuses are ignored while it is paid
    await _book_difference(db, line, payout, -1)


async def _unbook_arrival(db: Db, line: BankLine, payout: ExpectedPayout, today: date) -> None:
    """Keeps whatever the provider itself has reported: that the payout arrived, or failed."""
    name, memo = payout.connection, f"bank line {line.id} unmatched"
    row = _arrival(payout, payout.at, payout.amount)
    await reports.lock(db, name)
    if (stored := await matching.arrival(db, name, row.key)) is None:
        return
    if is_forward(line, payout):
        if stored["is_from_bank"] and (net := stored["net"]):
            await matching.remove_arrival(db, name, row.key)
            taken = RowTotal(RowKind.ARRIVAL, payout.currency, payout.currency, 0, -net, 0, -net)
            arrived_on = (await calendar_db.load(db)).day_of_arrival(stored["at"])
            total = Total(arrived_on, payout.account, None, taken)
            await balance_rows.book(db, name, [total], memo)
    elif payout.state != "failed" and not stored["net"]:  # the return had restated it as zero
        await matching.remove_arrival(db, name, row.key)
        own = await matching.own_line(db, payout)
        if not stored["is_from_bank"]:
            day = datetime.combine(own.booked_on, time(), UTC) if own else payout.at
            row.at, row.label = max(day, payout.at), stored["label"]
            await balance_rows.book_unverified_rows(db, name, [row], memo)
        elif own:
            await book(db, own, payout, today)
