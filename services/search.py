"""One search for every id, reference and number that a person may have been shown."""

import re
from typing import Any, NamedTuple

from db import search
from db.archive import retired, totals
from db.bank import matching
from db.ledger import payments
from db.postgres.pool import Db
from domain.money import with_currency
from domain.text.visible import tidy
from services.archive.retired import about_payment, recall_by_reference, show
from services.bank.matching import providers_with_connected_accounts
from services.database import Database
from settings.model import Archive

LISTED_STATES = search.LISTED_STATES
_NAMED = re.compile(
    rf"(?:(?:bank )?({'|'.join(search.NUMBERED)})\s+)?#?(.*)", re.IGNORECASE | re.DOTALL
)


class Found(NamedTuple):
    positions: list[dict[str, Any]]
    others: list[dict[str, Any]]


async def find(database: Database, text: str, most: int) -> Found:
    """A payment's own id matches nothing else. A number may follow its noun, as in "line 131"."""
    async with about_payment(database, text := tidy(text)) as db:
        if by_id := await payments.find(db, text):
            return Found(by_id, [])
        await recall_by_reference(db, database.settings.archive, text, most)
        return await _by_other_names(db, database.settings.archive, text, most)


async def _by_other_names(db: Db, archive: Archive, text: str, most: int) -> Found:
    positions = await payments.with_reference(db, text, most)
    named = _NAMED.fullmatch(text)
    noun, name = (named[1] and named[1].lower(), named[2]) if named else (None, text)
    # A merchant's reference that is a number is not also taken for the id of a row.
    is_number = re.fullmatch("[0-9]{1,18}", name) and not positions
    if is_number and noun in (None, "journal"):
        await show(db, archive, await retired.files_of_journal(db, int(name)), ["journals"])
    if not positions:
        number = int(name) if is_number and noun in (None, "delivery") else None
        files = await totals.files_of_delivery(db, number, name if noun else text)
        await show(db, archive, files, ["deliveries"])
    others = await search.matches(
        db, name if noun else text, noun, int(name) if is_number else None, most
    )
    if not positions and not others:
        return Found([], await _payouts_without_line(db, name))
    booked = {("payment", each["connection"], each["provider_ref"]) for each in positions}
    return Found(
        positions, [dict(o) for o in others if (o["noun"], o["connection"], o["key"]) not in booked]
    )


async def _payouts_without_line(db: Db, name: str) -> list[dict[str, Any]]:
    """A provider's payout has no page of its own, and is otherwise found by its bank line."""
    found = await matching.payouts_named(db, await providers_with_connected_accounts(db), name)
    return [
        {
            "noun": "provider's payout",
            "name": each.payout,
            "key": None,
            "connection": each.connection,
            "about": f"{with_currency(each.amount, each.currency)} from {each.connection}, made on "
            f"{each.at:%F}, {each.state}. No bank line is matched to it.",
        }
        for each in found
        if each.payout_id is None
    ]


async def finding_condition(database: Database, text: str) -> dict[str, str]:
    """The findings' filter for any id of a payment, or else for a merchant's reference."""
    async with about_payment(database, text) as db:
        if by_id := await payments.find(db, text):
            return {"payment": by_id[0]["provider_ref"]}
        matches = await search.matches(db, text, None, None, 100)
    is_known = any(m["noun"] == "payment" and m["key"] == text for m in matches)
    return {"payment" if is_known else "reference": text}
