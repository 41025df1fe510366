"""Rebuild every position from the stored bytes, aside, and say where it differs from ours."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from activities.apply import fold, interpret
from activities.archive_bodies import ArchivedBodies
from activities.terms import as_given
from db import connection as connection_db
from db import delivery, merchant, payment
from db.keyring import Keyring
from db.pool import session
from domain.delivery import DeliveryError
from domain.facts import Notice
from domain.ledger import HOUSE
from providers.base import adapter_class
from settings.archive import Archive

_BATCH = 2000
_DIFFERENCES_SHOWN = 100


@dataclass
class Replayed:
    deliveries: int = 0
    different: int = 0
    differences: list[dict[str, Any]] = field(default_factory=list)  # the first of them

    def add(self, difference: dict[str, Any]) -> None:
        self.different += 1
        if len(self.differences) < _DIFFERENCES_SHOWN:
            self.differences.append(difference)


async def replay(
    url: str,
    keyring: Keyring,
    archive: Archive,
    on_deliveries: Callable[[int], None] = lambda count: None,
) -> Replayed:
    """Each delivery is read under the settings that it first met, not today's."""
    result = Replayed()
    async with (
        session(url) as db,
        ArchivedBodies(archive) as archived,
        db.transaction(isolation="repeatable_read"),
    ):
        await payment.shadow(db)
        rules = await connection_db.all_rules(db)
        terms = {t.id: t for each in (await merchant.terms_of(db, None)).values() for t in each}
        readers = {
            rules_id: (adapter_class(each.provider).translator(each), each.books_from)
            for rules_id, each in rules.items()
        }
        async for page in delivery.taken_effect(db, _BATCH):
            notices: dict[str, dict[int, Notice]] = {}
            fetched = await archived.read(db, [row["id"] for row in page if row["body"] is None])
            for stored in page:
                whole = (
                    {**stored, "body": fetched[stored["id"]]} if stored["id"] in fetched else stored
                )
                body = await delivery.open_body(db, keyring, whole)
                try:
                    if notice := interpret(stored, body, *readers[stored["rules_id"]]).notice:
                        notices.setdefault(stored["connection"], {})[stored["id"]] = notice
                except DeliveryError as error:
                    result.add({"delivery": stored["id"], "fault": error.detail})
            for connection, some in notices.items():
                provider = (await connection_db.state(db, connection))["provider"]
                await fold(db, connection, 0, HOUSE, some, as_given(connection, provider, terms))
            result.deliveries += len(page)
            on_deliveries(len(page))
        async for difference in payment.unlike_shadow(db):
            result.add(difference)
    return result
