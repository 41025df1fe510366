"""Merchants, their terms, and settling them now."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from aiohttp import web

from api.console.rendering import counted, percent, url
from api.console.visit import Fields, Routes, Visit
from api.console.wording import sentence
from cells.routing import routed
from cells.scope import current_scope
from domain.access.roles import OPERATORS
from domain.errors import BadInputError
from domain.findings.corrections import read_amount
from domain.merchant.fields import FIELDS
from domain.merchant.profile import ROUTE_KINDS, Merchant
from domain.merchant.terms import MerchantTerms, SplitProfile
from domain.money import to_major
from domain.settlement.approvals import Caller
from services.merchant import profiles
from services.settlement import batches

routes = Routes()
_BY_CURRENCY = ("negative_limit", "fee_fixed", "parent_fixed")
_AMOUNT = re.compile(r"([A-Za-z]{3})\s*[=:]?\s*([0-9](?:[0-9.,]*[0-9])?)[\s,;]*")


@routes.view("/money/merchants")
async def list_merchants(visit: Visit) -> web.Response:
    after = visit.query.optional("after")
    page = await visit.page(lambda n: routed(profiles.list_merchants)(visit.runtime, after, n))
    endings = await routed(profiles.account_endings)(
        visit.runtime, [row["id"] for row in page.rows]
    )
    return visit.show("merchants", page=page, endings=endings)


@routes.view("/money/merchant")
async def show(visit: Visit) -> web.Response:
    """Without an id, the form for a new merchant."""
    merchant, terms = Merchant("", ""), MerchantTerms()
    if merchant_id := visit.query.optional("id"):
        merchant, terms = await routed(profiles.read)(visit.runtime, merchant_id)
    return visit.show("merchant", id=merchant.id, values=_as_typed(merchant, terms))


@routes.confirmed("/money/merchant")
async def save(visit: Visit) -> web.Response:
    """Only the fields that differ from what the form showed are saved."""
    form, is_new = visit.form, not visit.form.optional("id")
    merchant_id = form.text("id") or form.text("new_id")
    changed = {
        name: _in_stored_units(name, form.text(name))
        for name in FIELDS
        if form.text(name) != form.text(f"shown_{name}")
    }
    if not is_new and changed.keys() <= {"terms_from"}:
        raise BadInputError("nothing was changed")
    caller = Caller.of(visit.person)
    if cell := form.choice("cell", visit.runtime.settings.cell_names):
        current_scope().only[:] = [cell]
    await routed(profiles.save)(visit.runtime, caller, merchant_id, changed, exists=not is_new)
    visit.form = Fields({"back": [url("/money/merchant", id=merchant_id)]})
    later = f" Its new terms begin on {changed['terms_from']}." if "terms_from" in changed else ""
    return await visit.done(f"{'Added' if is_new else 'Saved'} {merchant_id}.{later}")


@routes.view("/money/settle", OPERATORS)
async def preview_settling(visit: Visit) -> web.Response:
    only = visit.query.optional("merchant")
    try:
        return visit.show("settle", only=only, batches=await _settle(visit, only, is_dry=True))
    except BadInputError as error:
        return visit.show("settle", only=only, why_not=sentence(error))


@routes.confirmed("/money/settle")
async def settle(visit: Visit) -> web.Response:
    only = visit.form.optional("merchant")
    cut = await _settle(visit, only, is_dry=False)
    visit.form = Fields({"back": [url("/money/settlements", merchant=only)]})
    return await visit.done(f"Cut {counted(len(cut), 'batch', 'batches')}.")


async def _settle(visit: Visit, only: str | None, *, is_dry: bool) -> list[dict[str, Any]]:
    done = await routed(batches.settle_today)(
        visit.runtime, only, visit.person.name, is_dry=is_dry, withheld_limit=0
    )
    return list(done["settlements"])


def _as_typed(merchant: Merchant, terms: MerchantTerms) -> dict[str, str]:
    """Each of `FIELDS` as the form shows it, in major units and percent."""
    split = terms.split or SplitProfile("", "")
    routed = [route.partition(":") for route in merchant.routes]
    values: dict[str, Any] = {
        name: getattr(each, name)
        for each in (merchant, terms, split)
        for name in each.__struct_fields__
        if name in FIELDS
    }
    values |= {kind: " ".join(v for k, _, v in routed if k == kind) for kind in ROUTE_KINDS}
    for prefix, rate in (("fee", terms.fee), ("parent", split.parent_commission)):
        values |= {f"{prefix}_basis_points": rate.basis_points, f"{prefix}_fixed": rate.fixed}
    values["cutoff"] = f"{merchant.cutoff:%R}"
    return {name: _shown(name, values.get(name)) for name in FIELDS}


def _shown(name: str, value: object) -> str:
    if isinstance(value, Mapping):
        return " ".join(f"{code} {to_major(amount, code)}" for code, amount in value.items())
    if isinstance(value, int) and name.endswith("basis_points"):
        return percent(value)
    return "" if value is None else str(value)


def _in_stored_units(name: str, text: str) -> str:
    if name in _BY_CURRENCY:
        if _AMOUNT.sub("", text):
            raise BadInputError(f"write amounts as EUR 0.25 USD 0.30, and not as {text[:40]!r}")
        amounts = [(code.upper(), amount) for code, amount in _AMOUNT.findall(text)]
        return " ".join(f"{code}={read_amount(amount, code)}" for code, amount in amounts)
    if name.endswith("basis_points"):
        plain = text.removesuffix("%").strip().replace(",", ".") or "0"
        if not re.fullmatch(r"100|[0-9]{1,2}(\.[0-9]{1,2})?", plain):
            raise BadInputError(
                f"a percentage runs from 0 to 100, with two decimals at most, unlike {text[:40]!r}"
            )
        return str(int(Decimal(plain).scaleb(2)))
    return text
