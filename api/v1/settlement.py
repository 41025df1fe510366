"""Merchants' batches and their line items."""

import datetime as dt
from collections.abc import Sequence
from functools import partial
from typing import Literal

from aiohttp import web
from pydantic import BaseModel, Field

from api.exports import send_csv
from api.v1.endpoints import Call, PageQuery, Routes, page
from api.v1.payout import PayoutModel
from cells.routing import routed
from domain.errors import BadInputError, NotFoundError
from domain.settlement.batches import BatchState
from services.merchant.profiles import merchant_exists
from services.settlement import reading

routes = Routes()
_ITEMS_WITH_A_BATCH = 200


class ItemQuery(PageQuery):
    format: Literal["json", "csv"] = Field(default="json", description="CSV has every item.")


class SettlementQuery(ItemQuery):
    date: dt.date | None = Field(default=None, description="On the merchant's own clock.")


class Item(BaseModel):
    settlement: int
    item: int
    kind: str
    payment: str | None
    provider_ref: str | None
    merchant_reference: str | None
    currency: str
    amount: int = Field(description="What the merchant is owed is positive.")
    reason: str | None


class ItemPage(BaseModel):
    data: list[Item]
    next_after: int | None


class Settlement(BaseModel):
    id: int
    merchant: str
    date: dt.date
    currency: str
    gross: int
    refunds: int
    disputes: int
    fees: int
    reserve: int
    other: int
    before_start: int
    withheld: int
    released: int
    brought_forward: int
    carried_forward: int
    net: int = Field(description="The sum of the figures above, and of the items.")
    state: BatchState
    waiting_for: str | None
    cut_at: dt.datetime
    payouts: list[PayoutModel]
    items: ItemPage | None = Field(default=None, description="The first, when a date is given.")


class SettlementPage(BaseModel):
    data: list[Settlement]
    next_after: int | None


@routes.get("/v1/merchants/{merchant}/settlements", query=SettlementQuery, text_type="text/csv")
async def list_settlements(call: Call) -> SettlementPage | web.StreamResponse:
    """A merchant's batches, newest first. With a date, that day's, with their line items."""
    merchant, query = call.path("merchant"), call.query(SettlementQuery)
    call.require_merchant(merchant, "merchant")
    if query.format == "csv" and query.date is None:
        raise BadInputError("CSV is of one day's items, so it needs a date", field="date")
    if not await routed(merchant_exists)(call.runtime, merchant):
        raise NotFoundError("no merchant has that id")
    if query.format == "csv":
        batches = routed(reading.list_batches)(call.runtime, merchant=merchant, day=query.date)
        return await _csv(call, [batch["id"] async for batch in batches])
    async with routed(reading.batch_details)(
        call.runtime, merchant=merchant, day=query.date, before=query.after, limit=query.limit + 1
    ) as found:
        data = [Settlement(**batch) for batch, _ in found[: query.limit]]
        if query.date:
            for settlement, (_, items) in zip(data, found, strict=False):
                settlement.items = await _item_page(items, None, _ITEMS_WITH_A_BATCH)
    return SettlementPage(data=data, next_after=data[-1].id if found[query.limit :] else None)


@routes.get("/v1/settlements/{settlement}/items", query=ItemQuery, text_type="text/csv")
async def list_settlement_items(call: Call) -> ItemPage | web.StreamResponse:
    """A batch's line items, which add up to its net."""
    settlement_id, query = call.path_id("settlement"), call.query(ItemQuery)
    async with routed(reading.batch_detail)(call.runtime, settlement_id) as (batch, items):
        call.require_merchant(batch["merchant"], "settlement")
        if query.format == "json":
            return await _item_page(items, query.after, query.limit)
    return await _csv(call, [settlement_id])


async def _item_page(items: reading.ReadItems, after: int | None, limit: int) -> ItemPage:
    return ItemPage(**await page(items(after, limit + 1), limit, "item"))


async def _csv(call: Call, settlement_ids: Sequence[int]) -> web.StreamResponse:
    lists = [partial(routed(reading.list_items), call.runtime, each) for each in settlement_ids]
    return await send_csv(call.request, list(Item.model_fields), *lists, key="item")
