"""Add and change merchants, one at a time or from a file."""

from collections.abc import Mapping
from typing import Any

from msgspec import structs

from db import audit, merchant
from db.pool import Db
from domain.errors import BadInputError, NotFoundError
from domain.merchant import ROUTE_KINDS, Merchant, check


async def save(
    db: Db, actor: str, merchant_id: str, changes: Mapping[str, Any], *, exists: bool | None
) -> Merchant:
    """`changes` has fields, and for a kind of route all of its values. Needs a transaction.

    `exists` says whether the merchant must be there already, or must not; None allows either.
    """
    stored = await merchant.lock(db, merchant_id.replace("\0", ""))
    if exists and stored is None:
        raise NotFoundError(f"no merchant has the id {merchant_id}")
    if exists is False and stored is not None:
        raise BadInputError(f"the merchant {merchant_id} exists already")
    before = stored or Merchant(merchant_id, merchant_id)
    routes = {route for route in before.routes if route.partition(":")[0] not in changes}
    routes |= {
        f"{kind}:{value}" for kind in ROUTE_KINDS for value in changes.get(kind, ()) if value
    }
    fields = {name: value for name, value in changes.items() if name not in ROUTE_KINDS}
    after = structs.replace(before, **fields, routes=sorted(routes))
    if after.paid_by == "us" and after.paid_from is None:
        after.paid_from = await merchant.today(db)  # so that no history is paid out a second time
    check(after)
    if after != stored:
        await merchant.save(db, after)
        await audit.write(db, actor, "merchant_saved", structs.asdict(after))
    return after
