"""Store a file of orders."""

from collections.abc import AsyncIterable, Awaitable, Callable, Collection

import pyarrow as pa
from asyncpg import UniqueViolationError

from db.orders.statements import FIELDS, MOST_CHANGES, Merged, linking, merging
from db.postgres import binary_copy
from db.postgres.pool import LARGE_WORK_MEM, Db, fetch_one, planned_without

_COLUMNS = FIELDS.split(", ")


class RepeatedOrderError(Exception):
    """Nothing was stored."""


def encode(orders: pa.RecordBatch) -> memoryview:
    """The table holds times as Unix microseconds."""
    columns = [c.cast(pa.int64()) if pa.types.is_timestamp(c.type) else c for c in orders.columns]
    return binary_copy.end_to_end(binary_copy.encode(pa.record_batch(columns, _COLUMNS)))


async def copy_new(
    db: Db, pieces: AsyncIterable[memoryview], *, names_payments: bool, has_references: bool
) -> Merged:
    """The quick way for a first file, in which no order may repeat. Readers wait for it."""
    try:
        async with db.transaction():
            is_bare = await db.fetchval("SELECT unindex_empty_orders($1)", has_references)
            count = await binary_copy.copy(db, "orders", _COLUMNS, pieces, freeze=is_bare)
            if is_bare:
                await db.execute("SELECT index_orders()")
    except UniqueViolationError:
        raise RepeatedOrderError from None
    await db.execute("INSERT INTO order_changes VALUES (NULL)")
    if names_payments:
        await db.execute(
            linking("SELECT id, payment_ids FROM orders WHERE payment_ids IS NOT NULL")
        )
    return Merged(count, 0)


async def copy_and_merge(
    db: Db,
    pieces: AsyncIterable[memoryview],
    to_leave_out: Callable[[str], Awaitable[Collection[str]]] | None = None,
) -> Merged:
    """Of several rows for one order, the one updated last counts, or else the lowest.

    `to_leave_out` is given a query for the orders, and returns some of their ids.
    """
    await db.execute(
        f"""DROP TABLE IF EXISTS pg_temp.stated_orders;
            CREATE TEMP TABLE stated_orders ON COMMIT DROP AS SELECT {FIELDS} FROM orders LIMIT 0;
            {LARGE_WORK_MEM}"""
    )
    count = await binary_copy.copy(db, "stated_orders", _COLUMNS, pieces)
    await db.execute("ANALYZE stated_orders (id)")
    latest = f"""SELECT DISTINCT ON (id) {FIELDS} FROM stated_orders
                 ORDER BY id, updated_at DESC NULLS LAST, ctid DESC"""
    if to_leave_out and (ids := await to_leave_out(latest)):
        await db.execute("DELETE FROM stated_orders WHERE id IN (SELECT unnest($1::text[]))", ids)
    stored = "SELECT id, payment_ids FROM orders WHERE id IN (SELECT id FROM stated_orders)"
    # The orders may have no statistics yet, and a few rows must not cost a pass over them all.
    is_few = count <= MOST_CHANGES
    unwanted = ("hashjoin", "mergejoin", "seqscan") if is_few else ("nestloop",)
    async with planned_without(db, *unwanted):
        merged = Merged(*await fetch_one(db, merging(latest)))
        if any(merged):
            await db.execute(linking(stored))
    return merged
