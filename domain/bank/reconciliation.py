"""The bank reconciliation: every difference between the ledger's bank balance and the bank's."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from enum import StrEnum

from msgspec import Struct

from domain.bank.messages import BankStatement
from domain.bank.statements import are_apart

_DAYS_APART = 31  # at most, between an entry and a line that only their amount ties together


class Reason(StrEnum):
    TIMING = "timing"
    OPENING = "opening_balance"
    NOT_BOOKED = "not_booked"
    NOT_ON_STATEMENT = "not_on_statement"
    DIFFERS = "amounts_differ"
    GAP = "statement_gap"


SENTENCES = {
    Reason.TIMING: "the ledger and the bank have it on either side of the day",
    Reason.OPENING: "what the bank held before its first statement, less what the ledger has of "
    "that: book it by a manual journal",
    Reason.NOT_BOOKED: "on a statement, and not in the ledger: match it, or book it to an account",
    Reason.NOT_ON_STATEMENT: "in the ledger, and on no statement",
    Reason.DIFFERS: "the ledger and the statement have different amounts",
    Reason.GAP: "the bank's balance is not what its lines add up to: a statement is missing",
}


class Leftover(Struct):
    """What both sides have of one payout, line or journal up to the day, where they differ."""

    about: str
    day: date
    ledger: int
    bank: int
    is_timing: bool  # the sides agree once later days count
    is_loose: bool  # a journal that names no payout or line, such as a top-up or a manual one
    text: str


class BankBooks(Struct):
    """What one cell's ledger has of the bank up to a day, by currency."""

    balances: dict[str, int]
    leftovers: dict[str, list[Leftover]]


class Item(Struct):
    """The ledger is `amount` above the bank."""

    day: date
    amount: int
    reason: Reason
    about: str
    text: str = ""
    detail: str = ""


class BankAccountSide(Struct):
    account: str
    first_day: date
    opening: int
    balance: int  # at the end of the day
    gap: int  # the part of the balance that no imported line explains
    reported_until: date | None
    has_balance: bool  # False where no statement gives one, so that it is only the lines' sum


def bank_side(
    account: str, statements: Sequence[BankStatement], moved: Mapping[date, int], day: date
) -> BankAccountSide | None:
    """One account in one currency. `moved` is the sum of its lines by day."""

    def lines_through(last: date) -> int:
        return sum([amount for on, amount in moved.items() if on <= last])

    pages = [(s.first_day, s.last_day, s) for s in statements if s.first_day and s.last_day]
    pages.sort(key=lambda page: (page[0], page[2].sequence or 0, page[2].page))
    if (first_day := min([*moved, *(page[0] for page in pages)], default=date.max)) > day:
        return None
    # A page that the next goes on from within a day closes at no day's end.
    following = {(first, s.opening.amount): s for first, _, s in pages if s.opening}
    closings = [
        (first, last, s.closing.amount - lines_through(last))
        for first, last, s in pages
        if s.closing
        and not (
            (after := following.get((last, s.closing.amount), s)) is not s and are_apart(s, after)
        )
    ]
    # Each of these says what the account held before the first line that we have.
    starts = [
        s.opening.amount - lines_through(date.fromordinal(first.toordinal() - 1))
        for first, _, s in pages
        if s.opening
    ]
    opening = [*starts, *(each[2] for each in closings), 0][0]
    around = [each for each in closings if each[0] <= day <= each[1]]
    before = [each for each in closings if each[1] < day]
    nearest = min(around, key=lambda each: each[1], default=None) or max(
        reversed(before), key=lambda each: each[1], default=None
    )
    start = nearest[2] if nearest else opening
    until = max([last for _, last, _ in pages], default=None)
    balance, has_balance = start + lines_through(day), bool(starts or closings)
    return BankAccountSide(
        account, first_day, opening, balance, start - opening, until, has_balance
    )


def differences(
    leftovers: Sequence[Leftover], sides: Sequence[BankAccountSide], day: date
) -> list[Item]:
    """They add up to the ledger's balance less the bank's."""
    first_day = min([side.first_day for side in sides])
    opening = -sum([side.opening for side in sides])
    items, loose = [], []
    for each in leftovers:
        item = Item(each.day, each.ledger - each.bank, _reason(each), each.about, each.text)
        if item.reason is Reason.NOT_ON_STATEMENT and each.day < first_day:
            opening += item.amount  # the first statement's opening balance should count it
        elif each.is_loose:
            loose.append(item)
        else:
            items.append(item)
    if opening:
        items.append(Item(first_day, opening, Reason.OPENING, "the opening balance"))
    items = _without_pairs(items, loose)
    items += [Item(day, -side.gap, Reason.GAP, side.account) for side in sides if side.gap]
    for item in items:
        item.detail = SENTENCES[item.reason]
    return sorted(items, key=lambda item: (item.day, item.about))


def _reason(leftover: Leftover) -> Reason:
    if leftover.is_timing:
        return Reason.TIMING
    if leftover.ledger and leftover.bank:
        return Reason.DIFFERS
    return Reason.NOT_BOOKED if leftover.bank else Reason.NOT_ON_STATEMENT


def _without_pairs(items: list[Item], loose: list[Item]) -> list[Item]:
    """A loose journal stands for the nearest difference that it exactly makes up for."""
    by_amount: defaultdict[int, list[Item]] = defaultdict(list)
    for item in items:
        by_amount[item.amount].append(item)
    for journal in sorted(loose, key=lambda each: each.day):
        fitting = [
            each
            for each in by_amount[-journal.amount]
            if each.reason is Reason.OPENING
            or (
                each.reason is not Reason.TIMING and abs(each.day - journal.day).days <= _DAYS_APART
            )
        ]
        if fitting:
            by_amount[-journal.amount].remove(min(fitting, key=lambda e: abs(e.day - journal.day)))
        else:
            by_amount[journal.amount].append(journal)
    return [item for alike in by_amount.values() for item in alike]
