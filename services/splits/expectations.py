"""Record the legs that are agreed for a payment, in a call of ours or by a person."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from db import merchant
from db.access import audit
from db.delivery import connections
from db.ledger import payments
from db.postgres.pool import Db
from db.splits import listings, verdicts
from domain.errors import BadInputError, NotFoundError
from domain.evidence.files import ReadOptions
from domain.ledger.booking import ID_PREFIX
from domain.merchant.terms import in_force
from domain.payment.requests import Request, RequestKind
from domain.splits import legs
from domain.splits.legs import Basis, Bucket, Part, StatedSplit
from services.archive.retired import recall_one
from services.delivery.apply import apply_updates
from services.runtime import ProviderConnection, Runtime
from services.splits.judging import judge_payments

_PAYMENTS_AT_ONCE = 1000


async def legs_to_send(
    db: Db, connection: ProviderConnection, request: Request
) -> list[Part] | None:
    """The legs for a call of ours, by the merchant's split profile. A payment's are recorded.

    The last leg has no amount: it names the account that bears the provider's fees.
    """
    name, is_payment = connection.name, request.kind == RequestKind.PAYMENT
    # A partial capture that carried no splits of its own would all go to the platform.
    needs_legs = is_payment or request.kind == RequestKind.CAPTURE
    if not (needs_legs and connection.adapter.splits_payments):
        return None
    if is_payment and (recorded := await verdicts.expectations(db, name, [request.id])):
        return recorded[request.id][0].parts  # a retry sends the same, whatever the terms are now
    dated = (await merchant.terms_of(db, [request.merchant])).get(request.merchant, [])
    current = in_force(dated, int(connection.now().timestamp()))
    if current is None or current.terms.split is None:
        return None
    parts = legs.parts_by_profile(current.terms, request.amount, request.currency)
    parts.append(Part(Bucket.FEE, current.terms.split.fee_account, 0))
    if is_payment:
        await verdicts.add_expectation(
            db, name, request.id, "", Basis.REQUEST, request.currency, parts
        )
    return parts


async def expect(
    runtime: Runtime, connection_name: str | None, actor: str, stated: StatedSplit
) -> list[dict[str, Any]]:
    """Returns the payment's new verdicts."""
    connection = splitting_connection(runtime, connection_name)
    async with runtime.transaction() as db:
        (ref,) = await _record_and_judge(db, connection, actor, [stated])
        return await listings.of_payment(db, ref, connection.name)


async def import_file(
    runtime: Runtime, connection_name: str | None, actor: str, path: Path, options: ReadOptions
) -> int:
    """Record all of the file's expectations, or none. Returns their number."""
    from providers.standard.splits import read_expectations  # pyarrow is slow to load

    stated = read_expectations(path, options)
    connection = splitting_connection(runtime, connection_name)
    async with runtime.transaction() as db:
        for first in range(0, len(stated), _PAYMENTS_AT_ONCE):
            await _record_and_judge(
                db, connection, actor, stated[first : first + _PAYMENTS_AT_ONCE]
            )
    return len(stated)


def splitting_connection(runtime: Runtime, name: str | None) -> ProviderConnection:
    able = {n: c for n, c in runtime.connections.items() if c.adapter.splits_payments}
    if name is not None or not able:
        able |= {n: c for n, c in runtime.connections.items() if c.adapter.has_connected_accounts}
    if name is None and len(able) == 1:
        return next(iter(able.values()))
    if name is None or name not in able:
        known = ", ".join(able) or "none"
        raise BadInputError(
            f"name a connection that splits payments; the settings have: {known}",
            field="connection",
        )
    return able[name]


async def _record_and_judge(
    db: Db, connection: ProviderConnection, actor: str, stated: Sequence[StatedSplit]
) -> set[str]:
    """Returns the provider's ids of the payments."""
    for each in stated:
        await recall_one(db, connection.archive, each.payment, connection.name)
    await connections.lock(db, connection.name)
    refs = set()
    for each in stated:
        try:
            _check_sellers(connection, each)
            refs.add(await _record(db, connection.name, actor, each))
        except BadInputError as error:
            if each.place:
                raise BadInputError(f"{each.place}: {error}") from None
            raise
    await apply_updates(db, connection, await judge_payments(db, connection, refs))
    return refs


def _check_sellers(connection: ProviderConnection, stated: StatedSplit) -> None:
    """Transfers to connected accounts are judged for the payment as a whole."""
    if not (prefix := connection.adapter.seller_prefix):
        return
    if stated.movement:
        raise BadInputError(f"at {connection.name}, shares are agreed for a whole payment")
    for part in stated.parts:
        if part.bucket == Bucket.SELLER and not part.account.startswith(prefix):
            raise BadInputError(f"{part.account[:40]!r} is no connected account, such as {prefix}1")


async def _record(db: Db, connection: str, actor: str, stated: StatedSplit) -> str:
    ref, movement, currency = stated.payment, stated.movement, stated.currency.upper()
    legs.check_id(ref, "payment")
    if movement:
        legs.check_id(movement, "capture, refund or dispute")
    parts = legs.checked_parts(stated.parts, currency)
    if found := await payments.find(db, ref, connection):
        if found[0]["currency"] not in ("", currency):
            raise BadInputError(f"{ref} was paid in {found[0]['currency']}, not {currency}")
        if ref not in (found[0]["id"], found[0]["provider_ref"]):
            movement = movement or ref  # the id is that of a capture, refund or dispute
        ref = found[0]["provider_ref"]
    elif ref.startswith(ID_PREFIX):
        raise NotFoundError(f"no payment is known as {ref}")
    await verdicts.add_expectation(db, connection, ref, movement, Basis.SUPPLIED, currency, parts)
    detail = {"connection": connection, "payment": ref, "movement": movement, "legs": parts}
    await audit.write(db, actor, "split_expected", detail | {"currency": currency})
    return ref
