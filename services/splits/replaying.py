"""For `replay`: judge payments again, and say where the stored verdicts differ.

A verdict is made when its payment changes, so it may be one that earlier settings gave. Those are
tried too: the merchant's terms and accounts before each change, and no report's rate.
"""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from msgspec import DecodeError, structs, to_builtins

from db import merchant
from db.delivery import connections
from db.ledger import replaying as replaying_db
from db.postgres.pool import Db
from db.splits import verdicts as verdicts_db
from domain.splits.legs import Split
from domain.splits.payment_verdicts import Evidence
from domain.splits.replaying import unexplained, verdicts_again
from domain.splits.seller_verdict import verdicts_on
from providers.base import adapter_class
from services.splits import sellers
from services.splits.judging import evidence_of

_Unlike = tuple[str, Sequence[Split], Sequence[Split]]  # a payment, as stored and as replayed
_Histories = Mapping[str, Sequence[merchant.Seller | None]]


async def differences(
    db: Db, connection: str, share: int, shares: int
) -> AsyncIterator[dict[str, Any]]:
    state = await connections.state(db, connection)
    adapter, histories = adapter_class(state["provider"]), None
    if adapter.splits_payments:
        terms = await merchant.terms_of(db, None)
        merchants = [name for name, dated in terms.items() if any(t.terms.split for t in dated)]
    elif adapter.has_connected_accounts and state["reread_below"] is None:
        histories = await merchant.seller_histories(db, adapter.seller_prefix)
        merchants = list(histories)
    else:  # it has none, or the next run is to make those of an earlier release's books
        return
    async for page in replaying_db.possibly_split(db, connection, merchants, share, shares):
        refs = [row[0] for row in page]
        try:
            if histories is None:
                unlike = list(_unlike_legs(await evidence_of(db, connection, refs)))
            else:
                unlike = await _unlike_sellers(db, connection, state["provider"], histories, refs)
        except DecodeError as error:
            fault = f"a stored payment, transfer or verdict cannot be read: {error}"
            yield {"connection": connection, "fault": fault}
            continue
        for ref, stored, replayed in unlike:
            sides = {"stored": to_builtins(stored), "replayed": to_builtins(replayed)}
            yield {"connection": connection, "provider_ref": ref, "of": "verdicts", **sides}


def _unlike_legs(payments: Sequence[Evidence]) -> Iterator[_Unlike]:
    for evidence in payments:
        possible = []
        for earlier in _now_and_earlier(evidence):
            possible.append(verdicts_again(earlier))
            if not unexplained(evidence.recorded, possible):
                break
        else:
            yield evidence.ref, evidence.recorded, possible[0]


def _now_and_earlier(evidence: Evidence) -> Iterator[Evidence]:
    yield evidence
    terms = sorted(evidence.terms, key=lambda each: each.id)
    # The terms that the payment was booked under were there when it was judged.
    booked_under = (evidence.payment and evidence.payment.terms_id) or 0
    fewest = sum([each.id <= booked_under for each in terms])
    for known in range(len(terms), fewest - 1, -1):
        for settled in (evidence.settled, ()) if evidence.settled else ((),):
            yield structs.replace(evidence, terms=terms[:known], settled=settled)


async def _unlike_sellers(
    db: Db, connection: str, provider: str, histories: _Histories, refs: list[str]
) -> list[_Unlike]:
    stored = await verdicts_db.load(db, connection, refs)
    possible: dict[str, list[list[Split]]] = {ref: [] for ref in refs}
    most_changes = max(map(len, histories.values()), default=1) - 1
    for changes_ago in count():

        async def sellers_then(
            db: Db, merchants: set[str], ago: int = changes_ago
        ) -> dict[str, merchant.Seller]:
            known = ((name, histories[name]) for name in merchants if name in histories)
            return {name: then for name, all_ in known if (then := all_[min(ago, len(all_) - 1)])}

        source = sellers.ChargeSource(connection, provider, sellers_then)
        charges = await source.load(db, refs)
        await source.regroup(db, charges)
        for ref in refs:
            found = verdicts_on(charges[ref]) if ref in charges else []
            possible[ref].append([each.split for each in found])
        refs = [ref for ref in refs if unexplained(stored.get(ref, ()), possible[ref])]
        if not refs or changes_ago == most_changes:
            break
    return [(ref, stored.get(ref, []), possible[ref][0]) for ref in refs]
