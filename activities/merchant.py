"""Add and change merchants, one at a time or from a file."""

from collections.abc import Mapping
from datetime import UTC, datetime, time
from typing import Any

from msgspec import structs

from db import audit, merchant
from db.pool import Db
from domain.errors import BadInputError, NotFoundError
from domain.merchant import Merchant, check
from domain.merchant_fields import changed_merchant, changed_terms, read_fields
from domain.terms import MerchantTerms, check_terms, in_force

_ALWAYS = datetime.fromtimestamp(0, UTC)


async def save(
    db: Db, actor: str, merchant_id: str, typed: Mapping[str, str], *, exists: bool | None
) -> dict[str, Any]:
    """Needs a transaction. `exists` says whether it must be there already; None allows either."""
    if any("\0" in text for text in (merchant_id, *typed.values())):
        raise BadInputError("a merchant's fields are plain text")
    stored, values = await merchant.lock(db, merchant_id), read_fields(typed)
    if exists and stored is None:
        raise NotFoundError(f"no merchant has the id {merchant_id}")
    if exists is False and stored is not None:
        raise BadInputError(f"the merchant {merchant_id} exists already")
    now = datetime.now(UTC)
    after = changed_merchant(stored or Merchant(merchant_id, merchant_id), values)
    takes_over = after.paid_by == "us" and (stored is None or stored.paid_by != "us")
    if takes_over and "paid_from" not in values:
        after.paid_from = now.date()  # so that nothing the provider paid is paid a second time
    check(after)
    if after != stored:
        await merchant.save(db, after)
        await audit.write(db, actor, "merchant_saved", structs.asdict(after))
    valid_from = now if stored else _ALWAYS
    if day := values.get("terms_from"):
        valid_from = datetime.combine(day, time(), UTC)
    terms = await _save_terms(db, actor, merchant_id, values, valid_from)
    return {**structs.asdict(after), "terms": terms}


async def _save_terms(
    db: Db, actor: str, merchant_id: str, values: Mapping[str, Any], valid_from: datetime
) -> MerchantTerms:
    """A payment keeps the terms of its first capture, so new ones change nothing that is booked."""
    dated = (await merchant.terms_of(db, [merchant_id])).get(merchant_id, [])
    current = in_force(dated, int(valid_from.timestamp()))
    before = current.terms if current else MerchantTerms()
    after = changed_terms(before, values)
    check_terms(after)
    if after != before:
        await merchant.add_terms(db, merchant_id, valid_from, after)
        said = {"merchant": merchant_id, "from": valid_from, "terms": after}
        await audit.write(db, actor, "terms_set", said)
    return after
