"""What a person decides about the bank's lines. Each decision is audited."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from db.access import audit
from db.bank import bookings, lines, matching, statements
from db.ledger import calendar as calendar_db
from db.postgres.pool import Db
from db.settlement.payouts import is_replaced
from domain.bank.bookings import other_side
from domain.bank.discrepancies import how_it_differs
from domain.bank.matching import (
    BankLine,
    ExpectedPayout,
    difference,
    due,
    is_forward,
    objection,
    version,
)
from domain.bank.sharing import ELSEWHERE
from domain.errors import BadInputError, ConflictError, NotFoundError
from domain.money import with_currency
from domain.text.visible import is_visible
from services.bank.matching import book, book_to_accounts, providers_with_connected_accounts, unbook
from services.database import Database, transactional

_MAX_TEXT_CHARS = 1000
MOST_CANDIDATES = 10


def _checked(text: str, field: str) -> str:
    text = text.strip()
    if not text or len(text) > _MAX_TEXT_CHARS or not is_visible(text):
        raise BadInputError(
            f"{field} must be one line of 1 to {_MAX_TEXT_CHARS:,} characters", field=field
        )
    return text


@transactional
async def mark_unrelated(db: Db, line_ids: Sequence[int], person: str, note: str) -> None:
    person, note = _checked(person, "by"), _checked(note, "note")
    await _mark(db, line_ids, person, note)
    await audit.write(db, person, "bank.unrelated", {"lines": line_ids, "note": note})


async def book_lines(
    database: Database, line_ids: Sequence[int], account: str, person: str, note: str
) -> str:
    """Book lines that are no payouts to an account of the chart. Returns its key."""
    person, note = _checked(person, "by"), _checked(note, "note")
    key = other_side(database.settings.chart, account)
    async with database.transaction() as db:
        await _mark(db, line_ids, person, note, key)
        detail = {"lines": line_ids, "account": key, "note": note}
        await audit.write(db, person, "bank.book", detail)
    return key


@transactional
async def reopen(db: Db, line_ids: Sequence[int], person: str) -> None:
    if ruled := await lines.first_ruled(db, line_ids):
        raise ConflictError(f"line {ruled[0]} stays set aside until rule {ruled[1]} is removed")
    await _mark(db, line_ids, None, None)
    await audit.write(db, _checked(person, "by"), "bank.reopen", {"lines": line_ids})


async def _mark(
    db: Db,
    line_ids: Sequence[int],
    person: str | None,
    note: str | None,
    booked_to: str | None = None,
) -> None:
    await statements.lock(db)
    if missed := set(line_ids) - await lines.mark(db, line_ids, person, note, booked_to):
        raise ConflictError(f"line {min(missed)} does not exist, or is matched to a payout")
    await book_to_accounts(db)


async def _line(db: Db, line_id: int) -> BankLine:
    if (line := await matching.stored_line(db, line_id)) is None:
        raise NotFoundError(f"line {line_id} does not exist")
    if line.decided_by == ELSEWHERE:  # cells/rules/bank.py has found it open in its own cell
        line.decided_by = None
    return line


async def _payout(db: Db, reference: str) -> ExpectedPayout:
    connected = await providers_with_connected_accounts(db)
    payouts = await matching.payouts_named(db, connected, _checked(reference, "payout"))
    if len(payouts) != 1:
        raise NotFoundError(f"{'several payouts have' if payouts else 'no payout has'} that id")
    return payouts[0]


def _check_may_match(line: BankLine, payout: ExpectedPayout) -> None:
    if line.payout:
        raise ConflictError(f"line {line.id} is matched to payout {line.payout}")
    if line.decided_by:
        raise ConflictError(f"line {line.id} is booked, or marked as unrelated: reopen it first")
    if why := objection(line, payout):
        raise ConflictError(why)


@transactional
async def candidates(
    db: Db, line_id: int, reference: str | None = None
) -> tuple[dict[str, Any], list[dict[str, Any]], BadInputError | None]:
    """The bank line as it is listed, and the payouts that it could match, nearest first.

    With a `reference`, only that payout is returned, or the error that says why it cannot match.
    """
    line, found = await _line(db, line_id), []
    (listed,) = [row async for row in lines.listing(db, None, line_id - 1, 1, with_copies=True)]
    if reference and not line.payout:
        try:
            _check_may_match(line, payout := await _payout(db, reference))
        except BadInputError as refusal:
            return listed, [], refusal
        found.append(await _offer(db, line, payout))
    elif not (line.payout or line.decided_by):
        connected = await providers_with_connected_accounts(db)
        async for payout in matching.nearest_payouts(db, connected, line):
            if objection(line, payout) is None:
                found.append(await _offer(db, line, payout))
            if len(found) == MOST_CANDIDATES:
                break
    return listed, found, None


async def _warning(db: Db, line: BankLine, payout: ExpectedPayout) -> str | None:
    if payout.payout_id and is_forward(line, payout) and await is_replaced(db, payout.payout_id):
        owed = with_currency(abs(payout.amount), payout.currency)
        return f"that payout has been replaced, so {payout.merchant} will owe {owed}"
    return None


async def _offer(db: Db, line: BankLine, payout: ExpectedPayout) -> dict[str, Any]:
    return {
        "payout": payout.payout,
        "connection": payout.connection,
        "merchant": payout.merchant,
        "date": payout.at.date(),
        "state": payout.state,
        "is_return": not is_forward(line, payout),
        "currency": payout.currency,
        "amount": due(line, payout),
        "delta": difference(line, payout),
        "warning": await _warning(db, line, payout),
        "version": version(line, payout),
    }


async def match_by_hand(
    database: Database, line_id: int, reference: str, person: str, note: str, shown: Collection[str]
) -> dict[str, Any]:
    """Settle a tie, or accept a line for another amount than its payout's.

    `shown` has the versions of the candidates that the person saw. A difference needs one.
    """
    person, note = _checked(person, "by"), _checked(note, "note")
    async with database.transaction() as db:
        await statements.lock(db)
        line, payout = await _line(db, line_id), await _payout(db, reference)
        detail = {"line": line_id, "payout": payout.payout, "delta": difference(line, payout)}
        if (line.connection, line.payout) == (payout.connection, payout.payout):
            return detail
        _check_may_match(line, payout)
        if shown and version(line, payout) not in shown:
            changed = f"{payout.title}, now {payout.state}, has changed since it was shown"
            raise ConflictError(changed)
        differs = detail["delta"] != 0 and f"{line.title} {how_it_differs(line, payout)}"
        warnings = [each for each in (differs, await _warning(db, line, payout)) if each]
        if warnings and not shown:
            raise ConflictError(
                f"{'; '.join(warnings)}. To accept that, name the version {version(line, payout)}"
            )
        if not await matching.claim(db, line_id, payout, person, note):
            raise ConflictError(f"another line is already matched to {payout.title}")
        audited = detail | {"currency": line.currency, "note": note}
        await audit.write(db, person, "bank.match", audited)
        await book(db, line, payout, await calendar_db.today(db, database.now()))
        await book_to_accounts(db)
    return detail


async def unmatch(database: Database, line_id: int, reference: str, person: str, note: str) -> None:
    """Reverse a manual or automatic match. `reference` is the payout that the person was shown."""
    person, note = _checked(person, "by"), _checked(note, "note")
    async with database.transaction() as db:
        await statements.lock(db)
        line, payout = await _line(db, line_id), await _payout(db, reference)
        if line.not_payout == payout.payout:
            return
        if (line.connection, line.payout) != (payout.connection, payout.payout):
            raise ConflictError(f"line {line_id} is not matched to {payout.title}")
        await matching.release(db, line_id, payout)
        detail = {"line": line_id, "payout": payout.payout, "note": note}
        await audit.write(db, person, "bank.unmatch", detail)
        await unbook(db, line, payout, await calendar_db.today(db, database.now()))
        await book_to_accounts(db)


async def add_rule(
    database: Database,
    conditions: Mapping[str, str | None],
    person: str,
    note: str,
    account: str | None = None,
) -> int:
    """The conditions are any of code, party, text and direction. With an `account`, it books."""
    person, note = _checked(person, "by"), _checked(note, "note")
    given = {name: _checked(text, name) for name, text in conditions.items() if text is not None}
    if not given.keys() - {"direction"}:
        raise BadInputError("a rule needs a code, a party or a text")
    if account is not None:
        given["booked_to"] = other_side(database.settings.chart, account)
    async with database.transaction() as db:
        await statements.lock(db)
        rule_id = await lines.add_rule(db, given, person, note)
        await audit.write(db, person, "bank.rule.add", {"rule": rule_id, **given, "note": note})
        await book_to_accounts(db)
    return rule_id


@transactional
async def remove_rule(db: Db, rule_id: int, person: str) -> None:
    await statements.lock(db)
    await bookings.keep_closed_months(db, rule_id)
    if not await lines.remove_rule(db, rule_id):
        raise NotFoundError(f"no rule has the id {rule_id}")
    await audit.write(db, _checked(person, "by"), "bank.rule.remove", {"rule": rule_id})
    await book_to_accounts(db)
