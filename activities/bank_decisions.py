"""What a person decides about the bank's lines. Each needs a transaction, and is audited."""

from collections.abc import Sequence
from dataclasses import asdict

from activities.bank_matching import book
from db import audit, bank_lines, bank_matching, bank_statements
from db.bank_lines import Rule
from db.pool import Db
from domain.errors import BadInputError, ConflictError, NotFoundError

_MAX_TEXT_CHARS = 1000


def _checked(text: str, field: str) -> str:
    text = text.strip()
    if not text or len(text) > _MAX_TEXT_CHARS or not text.isprintable():
        raise BadInputError(
            f"{field} must be one line of 1 to {_MAX_TEXT_CHARS:,} characters", field=field
        )
    return text


async def mark_unrelated(db: Db, line_ids: Sequence[int], person: str, note: str) -> None:
    person, note = _checked(person, "by"), _checked(note, "note")
    await _mark(db, line_ids, person, note)
    await audit.write(db, person, "bank.unrelated", {"lines": line_ids, "note": note})


async def reopen(db: Db, line_ids: Sequence[int], person: str) -> None:
    await _mark(db, line_ids, None, None)
    await audit.write(db, _checked(person, "by"), "bank.reopen", {"lines": line_ids})


async def _mark(db: Db, line_ids: Sequence[int], person: str | None, note: str | None) -> None:
    await bank_statements.lock(db)
    if missed := set(line_ids) - await bank_lines.mark(db, line_ids, person, note):
        raise ConflictError(f"line {min(missed)} does not exist, or is matched to a payout")


async def match_by_hand(db: Db, line_id: int, reference: str, person: str, note: str) -> None:
    """Settle a tie, or accept a line for another amount than its payout's."""
    person, note = _checked(person, "by"), _checked(note, "note")
    await bank_statements.lock(db)
    if (line := await bank_matching.open_line(db, line_id)) is None:
        raise NotFoundError(f"line {line_id} does not exist, or is not open")
    payouts = await bank_matching.payouts_named(db, _checked(reference, "payout"))
    if len(payouts) != 1:
        raise NotFoundError(f"{'several payouts have' if payouts else 'no payout has'} that id")
    (payout,) = payouts
    if line.currency != payout.currency and payout.payout_id is None:
        raise ConflictError(f"{line.title} is not in the currency of {payout.title}")
    is_forward = (line.amount > 0) == (payout.amount > 0)
    is_whole = (line.currency, -line.amount) == (payout.currency, payout.amount)
    # A return makes the whole payout payable again, so not just any credit will do.
    if not (is_forward or is_whole or line.is_return):
        raise ConflictError(f"{line.title} is neither marked as a return nor for the whole payout")
    if not await bank_matching.claim(db, line_id, payout, person, note):
        raise ConflictError(f"another line is already matched to {payout.title}")
    detail = {"line": line_id, "payout": payout.payout, "note": note}
    await audit.write(db, person, "bank.match", detail)
    await book(db, line, payout)


async def add_rule(db: Db, rule: Rule, person: str, note: str) -> int:
    person, note = _checked(person, "by"), _checked(note, "note")
    given = {name: _checked(text, name) for name, text in asdict(rule).items() if text is not None}
    if not given.keys() - {"direction"}:
        raise BadInputError("a rule needs a code, a party or a text")
    if rule.direction not in (None, "credit", "debit"):
        raise BadInputError("direction must be credit or debit", field="direction")
    rule_id = await bank_lines.add_rule(db, Rule(**given), person, note)
    await audit.write(db, person, "bank.rule.add", {"rule": rule_id, **given, "note": note})
    return rule_id


async def remove_rule(db: Db, rule_id: int, person: str) -> None:
    if not await bank_lines.remove_rule(db, rule_id):
        raise NotFoundError(f"no rule has the id {rule_id}")
    await audit.write(db, _checked(person, "by"), "bank.rule.remove", {"rule": rule_id})
