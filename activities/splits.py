"""Splits."""

import time
from collections.abc import AsyncIterator, Mapping

from activities.runtime import Connected, Runtime
from db import merchant as merchant_db
from db import splits
from db.pool import Db
from domain.booking import Booking
from domain.delivery import Meaning
from domain.findings import Grading, Seen
from domain.ledger import Journal
from domain.splits import Basis, Bucket, Part, parts_by_profile
from domain.terms import in_force


async def expect_before_call(
    db: Db, connection: str, request_id: str, merchant: str, amount: int, currency: str
) -> list[Part] | None:
    """Record the legs of a payment that we are about to submit. None without a split profile.

    The last leg has no amount: it names the account that bears the provider's fees.
    """
    if recorded := (await splits.expectations(db, connection, [request_id])).get(request_id):
        return recorded[0].parts  # a retry sends the same, whatever the terms are by then
    dated = (await merchant_db.terms_of(db, [merchant])).get(merchant, [])
    current = in_force(dated, int(time.time()))
    if current is None or current.terms.split is None:
        return None
    parts = parts_by_profile(current.terms, amount, currency)
    parts.append(Part(Bucket.FEE, current.terms.split.fee_account, 0))
    await splits.add_expectation(db, connection, request_id, "", Basis.REQUEST, currency, parts)
    return parts


async def follow(
    db: Db, connection: Connected, meanings: Mapping[int, Meaning], booking: Booking | None
) -> list[Journal]:
    """Called in every apply, after the fold and before the posting."""
    return []


async def ask_provider(runtime: Runtime, connection: Connected) -> None:
    """Called in each run, before the comparison. It may raise UnreachableError."""


async def findings_of(
    db: Db, runtime: Runtime, connection: Connected, grading: Grading
) -> AsyncIterator[list[Seen]]:
    """Called in each run, on its snapshot. An open finding that is not yielded closes."""
    yield []


async def sweep(runtime: Runtime) -> dict[str, object]:
    """Called at the end of each run. The result is stored with the run, and reported."""
    return {}
