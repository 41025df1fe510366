"""A person resolves findings, where needed with a correction."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from asyncpg import Record

from activities import books
from activities.apply import own_notice, take_in
from activities.runtime import Connected, Runtime
from db import audit, findings, payment
from db.findings import Filter
from db.pool import Db
from domain.delivery import Origin
from domain.errors import BadInputError, NotFoundError
from domain.facts import Fact, Kind, Notice
from domain.findings import FindingKind
from domain.money import MAX_AMOUNT
from domain.reports import RowKind

_TOTALS = ("authorized", "captured", "refunded", "disputed")
CORRECTABLE = (*_TOTALS, "refundable", "balance")
_RESOLVED_AT_ONCE = 5000


async def resolve(
    runtime: Runtime, which: Filter, person: str, note: str, corrections: Mapping[str, int]
) -> int:
    """Returns how many. Each resolution stands until the values it was made on change."""
    if not person.strip() or not note.strip():
        raise BadInputError("a resolution needs the name of a person and a note")
    resolved = 0
    async with runtime.pool.acquire() as db, db.transaction():
        while page := await findings.lock_open(db, which, _RESOLVED_AT_ONCE):
            if corrections and len(page) > 1:
                raise BadInputError("a correction goes with one finding, but several match")
            ids = [row["id"] for row in page]
            await findings.resolve(db, ids, person, note)
            said = {"findings": ids, "note": note, "corrections": corrections}
            await audit.write(db, person, "findings_resolved", said)
            if corrections:
                await _correct(db, runtime.connection(page[0]["connection"]), page[0], corrections)
            resolved += len(page)
        if resolved < len(set(which.ids)):
            raise NotFoundError("not every one of those findings is open; none was resolved")
    return resolved


def read_corrections(texts: Sequence[str]) -> dict[str, int]:
    corrections = {}
    for text in texts:
        match = re.fullmatch(r"(\w+)=([+-]\d{1,18})", text.strip())
        if not match or match[1] not in CORRECTABLE or abs(int(match[2])) > MAX_AMOUNT:
            raise BadInputError(
                f"{text!r} is not a correction such as captured=+1 or refunded=-250, in minor "
                f"units; it can change: {', '.join(CORRECTABLE)}"
            )
        corrections[match[1]] = int(match[2])
    return corrections


async def _correct(
    db: Db, connection: Connected, finding: Record, corrections: Mapping[str, int]
) -> None:
    """A payment's correction is one more input to its fold, so that replay repeats it."""
    name, ref, now = connection.name, finding["provider_ref"], datetime.now(UTC)
    key = f"finding:{finding['id']}:{finding['version']}"
    if "balance" in corrections:
        if len(corrections) > 1 or finding["kind"] != FindingKind.BALANCE_MISMATCH:
            raise BadInputError("`balance` corrects a balance_mismatch, and goes alone")
        account, amount = finding["subject"].split(":")[1], corrections["balance"]
        row = books.told_row(key, RowKind.ADJUSTMENT, now, account, finding["currency"], amount)
        await books.book_told(db, name, [row], f"correction of finding {finding['id']}")
        return
    ours = (await payment.load(db, name, [ref])).get(ref) if ref else None
    if ours is None:
        raise BadInputError(
            "the finding is about no payment of ours; `heal` brings in a missing one"
        )
    for figure, change in corrections.items():
        if figure in _TOTALS and (now_is := getattr(ours.position, figure)) + change < 0:
            raise BadInputError(f"{figure} is {now_is}, and a correction cannot take it below zero")
    facts = [
        Fact(Kind.CORRECTED, key, amount, ours.position.currency, int(now.timestamp()), figure)
        for figure, amount in corrections.items()
    ]
    await take_in(db, connection, [own_notice(Notice(ref, facts, firm=False))], Origin.OPERATOR)
