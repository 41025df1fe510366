"""Findings: what does not add up, and resolving it."""

from functools import partial
from typing import Any

from aiohttp import web

from api.console.advice import ADVICE
from api.console.rendering import counted, url
from api.console.visit import Fields, Routes, Visit, asking_provider
from api.exports import send_csv
from cells.routing import routed
from domain.access.roles import OPERATORS
from domain.errors import BadInputError, ConflictError, NotFoundError
from domain.findings.kinds import FindingKind, Severity
from domain.findings.selection import ORDERS, STATES, Filter, Versions, read_versions
from services import search
from services.evidence import healing
from services.findings import correcting, reading, resolving
from services.gate import holds

routes = Routes()
_EXPORTED = """id state severity kind connection provider_ref merchant merchant_reference currency
               ours theirs delta first_seen age_seconds holds detail resolved_by note"""


def _conditions(fields: Fields) -> dict[str, Any]:
    conditions = {
        "kind": fields.choice("kind", list(FindingKind)),
        "severity": fields.choice("severity", list(Severity)),
        "connection": fields.optional("connection"),
        "payment": fields.optional("payment"),
        "reference": fields.optional("reference"),
        "currency": fields.text("currency").upper(),
    }
    return {name: value for name, value in conditions.items() if value}


def _asked_for(query: Fields) -> tuple[Filter, str]:
    state = query.choice("state", STATES) or "open"
    # Only the open ones are indexed by severity and size.
    order = query.choice("sort", ORDERS) or ("gravest" if state == "open" else "newest")
    return Filter(state=state, **_conditions(query)), order


@routes.view("/findings")
async def list_findings(visit: Visit) -> web.Response:
    if name := visit.query.optional("payment"):
        meant = await routed(search.finding_condition)(visit.runtime, name)
        kept = {field: given for field, given in visit.query.given.items() if field != "payment"}
        visit.query = Fields(kept | {field: [value] for field, value in meant.items()})
    (which, order), after = _asked_for(visit.query), visit.query.id("after")
    # Read first, so that "resolve all that match" leaves out findings raised after this page.
    last_id = await routed(reading.last_id)(visit.runtime)
    totals = await routed(reading.totals)(visit.runtime)
    page = await visit.page(
        lambda n: routed(reading.list_findings)(visit.runtime, which, after, n, order)
    )
    return visit.show(
        "findings",
        page=page,
        last_id=last_id,
        counts=totals["counts"],
        order=order,
        conditions=_conditions(visit.query),
        states=STATES,
        kinds=sorted(FindingKind),
        severities=list(reversed(Severity)),
        orders=[(o, "largest, by currency") if o == "largest" else o for o in ORDERS],
    )


@routes.view("/findings.csv")
async def export(visit: Visit) -> web.StreamResponse:
    which, order = _asked_for(visit.query)
    read = partial(routed(reading.list_findings), visit.runtime, which, order=order)
    columns, amounts = _EXPORTED.split(), ("ours", "theirs", "delta")
    return await send_csv(
        visit.request, columns, read, key="id", filename="findings.csv", in_major=amounts
    )


def _ticked(form: Fields) -> Versions:
    versions = read_versions(form.given.get("finding", []))
    if not versions or None in versions.values():
        raise BadInputError("tick at least one finding")
    return versions


@routes.confirmed("/findings/resolve")
async def resolve(visit: Visit) -> web.Response:
    decision = (_ticked(visit.form), visit.person.name, visit.form.text("note"))
    done = await routed(resolving.resolve)(visit.runtime, Filter(), *decision)
    return await visit.done(f"Resolved {counted(done.count, 'finding')}.")


@routes.confirmed("/findings/reopen")
async def reopen(visit: Visit) -> web.Response:
    decision = (_ticked(visit.form), visit.person.name, visit.form.text("note"))
    done = await routed(resolving.reopen)(visit.runtime, Filter(), *decision)
    return await visit.done(f"Reopened {counted(done.count, 'finding')}.")


def _matching(fields: Fields) -> dict[str, Any]:
    if conditions := _conditions(fields):
        return conditions
    raise NotFoundError("filter the findings first")


@routes.view("/findings/resolve-matching", OPERATORS)
async def confirm_matching(visit: Visit) -> web.Response:
    conditions, through = _matching(visit.query), visit.query.id("through")
    selection = await routed(resolving.preview)(visit.runtime, Filter(**conditions), {}, through)
    return visit.show("resolve_matching", selection=selection, conditions=conditions)


@routes.confirmed("/findings/resolve-matching")
async def resolve_matching(visit: Visit) -> web.Response:
    form, conditions = visit.form, _matching(visit.form)
    decision = (visit.person.name, form.text("note"), form.text("token"))
    done = await routed(resolving.resolve)(visit.runtime, Filter(**conditions), {}, *decision)
    visit.form = Fields({"back": [url("/findings", **conditions)]})
    return await visit.done(f"Resolved {counted(done.count, 'finding')}.")


@routes.view("/findings/{id}")  # after the fixed paths, which it would match too
async def show(visit: Visit) -> web.Response:
    finding = await routed(reading.finding)(visit.runtime, visit.path_id)
    explanation, advice = ADVICE[finding["kind"]]
    sides, is_outdated = None, False
    if finding["state"] == "open":
        try:
            sides = await routed(correcting.sides)(visit.runtime, finding["id"])
        except BadInputError as error:
            is_outdated = isinstance(error, ConflictError)
    return visit.show(
        "finding",
        f=finding,
        explanation=explanation,
        advice=advice,
        sides=sides,
        is_outdated=is_outdated,
        is_held=await routed(holds.is_held)(
            visit.runtime, finding["connection"], finding["provider_ref"]
        ),
        decisions=await routed(reading.decisions)(visit.runtime, finding["id"]),
    )


@routes.confirmed("/findings/{id}/heal")
async def heal(visit: Visit) -> web.Response:
    finding = await routed(reading.finding)(visit.runtime, visit.path_id)
    connection, ref = visit.runtime.connection(finding["connection"]), finding["provider_ref"]
    async with asking_provider():
        healed = await routed(healing.heal)(
            visit.runtime, connection, visit.person.name, lambda each: each.ref == ref, only=[ref]
        )
    if not healed:
        raise BadInputError("the provider's record has nothing that we lack")
    return await visit.done("Took in the provider's record. The next run closes the finding.")
