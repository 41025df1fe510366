"""Record the legs that someone states for a payment, and judge it again by them."""

from collections.abc import Sequence
from typing import Any

from activities.runtime import Connected, Runtime
from activities.splits_judging import judge_payments
from db import audit, payment, splits, splits_views
from db import connection as connection_db
from db.pool import Db
from domain.errors import BadInputError, NotFoundError
from domain.splits import PROVIDER, Basis, Stated, check_id, checked_parts


def splitting_connection(runtime: Runtime, name: str | None) -> Connected:
    able = {n: c for n, c in runtime.connections.items() if c.settings.provider == PROVIDER}
    if name is None and len(able) == 1:
        return next(iter(able.values()))
    if name is None or name not in able:
        known = ", ".join(able) or "none"
        raise BadInputError(
            f"name an Adyen connection; the settings have: {known}", field="connection"
        )
    return able[name]


async def supply(db: Db, connection: Connected, actor: str, stated: Sequence[Stated]) -> list[str]:
    """Needs a transaction. Returns the provider's id for the payment of each."""
    await connection_db.lock(db, connection.name)
    refs = []
    for each in stated:
        try:
            refs.append(await _record(db, connection.name, actor, each))
        except BadInputError as error:
            if each.place:
                raise BadInputError(f"{each.place}: {error}") from None
            raise
    await judge_payments(db, connection, set(refs))
    return refs


async def _record(db: Db, connection: str, actor: str, stated: Stated) -> str:
    ref, movement, currency = stated.payment, stated.movement, stated.currency.upper()
    check_id(ref, "payment")
    if movement:
        check_id(movement, "capture, refund or dispute")
    parts = checked_parts(stated.parts, currency)
    if found := await payment.find(db, ref, connection):
        if found[0]["currency"] not in ("", currency):
            raise BadInputError(f"{ref} was paid in {found[0]['currency']}, not {currency}")
        if ref not in (found[0]["id"], found[0]["provider_ref"]):
            movement = movement or ref  # a modification was named, and so is meant
        ref = found[0]["provider_ref"]
    elif ref.startswith(payment.ID_PREFIX):
        raise NotFoundError(f"no payment is known as {ref}")
    await splits.add_expectation(db, connection, ref, movement, Basis.SUPPLIED, currency, parts)
    said = {"connection": connection, "payment": ref, "movement": movement, "legs": parts}
    await audit.write(db, actor, "split_expected", said)
    return ref


async def splits_of(db: Db, name: str, connection: str | None) -> list[dict[str, Any]]:
    """By any id of the payment. Legs that came before theirs are found by the provider's."""
    found = await payment.find(db, name, connection)
    ref = found[0]["provider_ref"] if found else name.replace("\0", "")
    return await splits_views.of_payment(db, ref, connection)
