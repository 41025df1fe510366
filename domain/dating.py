"""Fix the dates of what a delivery says: against its receipt, and the opening of the books."""

from datetime import UTC, datetime

from domain.delivery import Meaning
from domain.facts import Fact, Kind

_STANDS_ALONE = (Kind.AUTHORIZED, Kind.AUTHORIZED_TOTAL, Kind.CREDITED, Kind.DECLINED, Kind.PENDING)


def settle_dates(meaning: Meaning, received: int, books_from: int | None) -> None:
    """A date in the future would keep a finding in its grace for ever."""
    for row in meaning.rows:
        row.at = min(row.at, datetime.fromtimestamp(received, UTC))
    facts = meaning.notice.facts if meaning.notice else []
    for fact in facts:
        if fact.at > received:
            fact.at = received
    if books_from is None or not facts:
        return
    may_be_earlier = all(fact.kind not in _STANDS_ALONE for fact in facts)
    if may_be_earlier or any(fact.at < books_from for fact in facts):
        facts.append(Fact(Kind.BOOKS_OPENED, "", 0, "", books_from))
