"""Book, from the provider's own records, the movements for which no webhook came."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing

from db.access import audit
from db.delivery import connections as connections_db
from db.payment import requests
from db.reconciliation.comparison import unchecked_imports
from domain.delivery.inbox import Origin, Received, State
from domain.evidence.healing import update_from_rows
from domain.evidence.instalments import with_instalments_totalled
from domain.evidence.reported_movements import moment
from domain.evidence.reports import Row, Source
from domain.ledger.facts import Fact, Kind
from domain.ledger.redating import dates_from_rows
from services.archive.retired import about_payment
from services.delivery.apply import as_delivery, store_and_apply
from services.evidence.sellers import noting_refusal
from services.ledger.positions import ref_of
from services.ledger.redating import redate
from services.reconciliation.comparison import ComparedPayment, examine, run_rules, snapshot
from services.runtime import ProviderConnection, Runtime
from services.splits import transfer_rows

_LOOK_UPS_AT_ONCE = 8


async def heal(
    runtime: Runtime,
    connection: ProviderConnection,
    actor: str,
    wanted: Callable[[ComparedPayment], bool],
    on_payments: Callable[[int], None] = lambda count: None,
    only: Sequence[str] = (),
) -> int:
    """Returns how many payments changed. A payment that conflicts with its evidence is skipped.

    `only` names all that can be wanted, which saves comparing the rest.
    """
    healed = 0
    async with aclosing(_compared(runtime, connection, only)) as pages:
        async for page in pages:
            chosen = [each for each in page if wanted(each) and each.healable]
            origin, received = await _records(runtime, connection, chosen)
            async with runtime.transaction() as db:
                outcomes = await store_and_apply(db, connection, received, origin)
                changed = {o.payment_ref for o in outcomes if o.state is State.APPLIED} - {None}
                if changed:
                    detail = {"connection": connection.name, "payments": len(changed)}
                    await audit.write(db, actor, "healed", detail)
            if origin is Origin.HEAL:  # a fetched total does not say when it was reached
                await redate(runtime, connection, [each.ref for each in chosen], actor)
            healed += len(changed)
            on_payments(len(changed))
    return healed


async def _compared(
    runtime: Runtime, connection: ProviderConnection, only: Sequence[str]
) -> AsyncGenerator[list[ComparedPayment], None]:
    if only and (named := await _compared_alone(runtime, connection.name, only)) is not None:
        yield named
        return
    async with snapshot(runtime, connection, full=False) as snap:
        async for page in snap.examined():
            yield page


async def _compared_alone(
    runtime: Runtime, name: str, refs: Sequence[str]
) -> list[ComparedPayment] | None:
    """None where a row may still name one by an alias, which only a whole comparison resolves."""
    async with runtime.transaction(snapshot=True) as db:
        if await unchecked_imports(db, name) or await connections_db.any_unchecked(db, name, refs):
            return None
        page = await examine(db, name, sorted(set(refs)), await run_rules(runtime, db, name))
    return [each for each in page if each.payment or each.rows]


async def heal_for_request(runtime: Runtime, request_id: str, found: str, actor: str) -> None:
    """Book the payment that a request turned out to concern, though no run has seen it yet."""
    async with about_payment(runtime, request_id) as db:
        request = await requests.get(db, request_id)
    connection, ref = runtime.connection(request.connection), request.payment_ref or found
    if (lists := connection.adapter.lists) is None:
        await heal(runtime, connection, actor, lambda each: each.ref == ref, only=[ref])
        return
    received = await lists.payment_objects(ref, request.account)
    async with runtime.transaction() as db:
        outcomes = await store_and_apply(db, connection, received, Origin.HEAL)
        if any(outcome.state is State.APPLIED for outcome in outcomes):
            await audit.write(db, actor, "healed", {"connection": connection.name, "payments": 1})
    await redate(runtime, connection, [ref], actor)


async def heal_on_request(
    runtime: Runtime,
    connections: list[ProviderConnection],
    actor: str,
    refs: Sequence[str],
    *,
    include_young: bool,
) -> tuple[int, int, dict[str, str]]:
    """Heal the payments in `refs`, or without any, all that are past grace.

    Returns how many changed, how many were left as within grace, and why any of `refs` was left.
    """
    async with runtime.transaction() as db:
        own = {name: await ref_of(db, name) or name for name in refs}
    refs = list(own.values())
    left_alone = dict.fromkeys(refs, "no source has anything of it that we lack")
    young = 0

    def wanted(examined: ComparedPayment) -> bool:
        nonlocal young
        is_wanted = examined.ref in refs if refs else include_young or examined.overdue
        young += examined.healable and not (refs or is_wanted)
        if is_wanted and examined.healable:
            left_alone.pop(examined.ref, None)
        elif examined.ref in refs and examined.judgement.conflicting:
            why = "the sides state it differently, which only a person can settle"
            left_alone[examined.ref] = why
        return is_wanted

    def is_wanted_transfer(row: Row) -> bool:
        nonlocal young
        if refs:
            names = [own.get(ref, ref) for ref in (row.movement_ref, row.payment_ref) if ref]
            return bool([left_alone.pop(ref, None) for ref in names if ref in refs])
        is_young = not include_young and row.at > runtime.now() - runtime.settings.policy.grace
        young += is_young
        return not is_young

    healed = sum([await heal(runtime, each, actor, wanted, only=refs) for each in connections])
    for connection in connections:
        changed = await transfer_rows.take_in(runtime, connection, actor, is_wanted_transfer)
        healed += len(changed)
    return healed, young, {name: left_alone[ref] for name, ref in own.items() if ref in left_alone}


async def _records(
    runtime: Runtime, connection: ProviderConnection, chosen: list[ComparedPayment]
) -> tuple[Origin, list[Received]]:
    lists = connection.adapter.lists
    if lists is None:
        return Origin.REPORT, [_from_rows(connection, each) for each in chosen]

    async def fetch(examined: ComparedPayment) -> list[Received]:
        async with noting_refusal(runtime, connection, examined.account):
            return await lists.payment_objects(examined.ref, examined.account)
        return []

    received = []
    for start in range(0, len(chosen), _LOOK_UPS_AT_ONCE):
        some = chosen[start : start + _LOOK_UPS_AT_ONCE]
        for objects in await asyncio.gather(*map(fetch, some)):
            received += objects
    return Origin.HEAL, received


def _from_rows(connection: ProviderConnection, examined: ComparedPayment) -> Received:
    authorized = bool(examined.payment and examined.payment.position.authorized)
    key_of, opened = connection.adapter.fact_key, connection.rules.books_from
    settled = [r for r in examined.rows.get(Source.SETTLEMENT, []) if moment(r) >= (opened or 0)]
    lacking = with_instalments_totalled(examined.judgement.lacking, settled)
    update = update_from_rows(examined.ref, lacking, key_of, opened, authorized=authorized)
    routes = {row.route for row in settled if row.route and connection.adapter.follows(row.route)}
    update.routes = sorted(routes, reverse=True) + update.routes  # the metadata's comes first
    if update.account and connection.adapter.has_connected_accounts:
        at = update.facts[0].at
        update.facts += [Fact(kind, "", 0, "", at) for kind in (Kind.DIRECT, Kind.PROVIDER_PAYS)]
    if len(examined.rows) > 1:  # the list may give only a total, or a later stage
        facts = (examined.payment.facts if examined.payment else []) + update.facts
        dated_by, calendar = connection.adapter.dated_by, connection.calendar
        update.facts += dates_from_rows(facts, examined.rows, dated_by, key_of, calendar)
    return as_delivery(update)
