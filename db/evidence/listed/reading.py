"""Find blocks through their indexes, and open them. In every query $1 is the connection."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import pyarrow as pa

from db.access.keyring import Keyring
from db.evidence.listed.packing import as_rows, label, unpack
from db.postgres.binary_copy import arrow, pc
from db.postgres.pool import Db
from domain.evidence.reports import MOVEMENT_KINDS, Row, RowKind

GIVEN = "SELECT unnest($2::text[])"
_BLOCKS_AT_ONCE = 25


class Wanted(NamedTuple):
    column: str
    entries: str  # SQL for pairs of a block, and a value that is wanted in its column


class Block(NamedTuple):
    id: int
    rows: pa.RecordBatch
    is_wanted: Any  # for each row


def of_payments(refs: str) -> Wanted:
    """`refs` is SQL that lists them."""
    entries = f"""SELECT block, ref FROM listed_payments
                  WHERE ref = ANY(ARRAY({refs})) AND connection = $1"""
    return Wanted("payment_ref", entries)


def in_listed_keys(keys: str) -> Wanted:
    """Of the rows with these keys, those that are not found by their payment."""
    entries = (
        f"SELECT block, key FROM listed_keys WHERE key = ANY(ARRAY({keys})) AND connection = $1"
    )
    return Wanted("key", entries)


def with_keys(keys: str) -> Wanted:
    entries = f"""SELECT block, name FROM ({keys}) wanted (name), LATERAL (
                      SELECT block FROM listed_keys WHERE key = name AND connection = $1
                      UNION ALL SELECT block FROM listed_payments
                      WHERE ref = split_part(name, ':', 1) AND connection = $1 OFFSET 0) found"""
    return Wanted("key", entries)


async def _opened(
    db: Db, keyring: Keyring, query: str, connection: str, *arguments: object
) -> AsyncIterator[tuple[int, pa.RecordBatch, list[str]]]:
    """One statement reads them all, so that it cannot miss rows that move to another block."""
    async with nullcontext() if db.is_in_transaction() else db.transaction():
        found = db.cursor(query, connection, *arguments, prefetch=_BLOCKS_AT_ONCE)
        async for block_id, sealed, values in found:
            plain = await keyring.open(db, label(connection, block_id), sealed)
            yield block_id, unpack(plain), values


async def blocks(
    db: Db, keyring: Keyring, connection: str, wanted: Wanted, *arguments: object
) -> AsyncIterator[Block]:
    query = f"""SELECT block, (SELECT sealed FROM listed_blocks WHERE id = block), names FROM (
                    SELECT block, array_agg(name) AS names
                    FROM ({wanted.entries}) entries (block, name) GROUP BY 1 ORDER BY 1) found"""
    async for block_id, rows, values in _opened(db, keyring, query, connection, *arguments):
        yield Block(block_id, rows, pc.is_in(rows[wanted.column], pa.array(values, pa.string())))


async def rows(
    db: Db, keyring: Keyring, connection: str, wanted: Wanted, *arguments: object
) -> AsyncIterator[pa.RecordBatch]:
    async for block in blocks(db, keyring, connection, wanted, *arguments):
        if block.is_wanted.true_count:
            yield block.rows.filter(block.is_wanted)


async def every_row(db: Db, keyring: Keyring, connection: str) -> AsyncIterator[pa.RecordBatch]:
    query = "SELECT id, sealed, NULL FROM listed_blocks WHERE connection = $1"
    async for _, batch, _ in _opened(db, keyring, query, connection):
        yield batch


async def rows_of(db: Db, keyring: Keyring, connection: str, refs: Collection[str]) -> list[Row]:
    """In the order of their keys."""
    found = [each async for each in rows(db, keyring, connection, of_payments(GIVEN), list(refs))]
    return list(as_rows(arrow.concat_batches(found).sort_by("key"))) if found else []


async def has_any(db: Db, keyring: Keyring, connection: str, keys: Sequence[str]) -> bool:
    return bool([each async for each in rows(db, keyring, connection, with_keys(GIVEN), keys)])


async def with_undone_movements(db: Db, keyring: Keyring, connection: str) -> set[str]:
    """The payments that have a row for a failure or a reversal."""
    refs, movements = set[str](), pa.array([str(kind) for kind in MOVEMENT_KINDS])
    async for batch in every_row(db, keyring, connection):
        kind, amount = batch["kind"], batch["amount"]
        is_capture = pc.equal(kind, RowKind.CAPTURE.value)
        is_backwards = pc.if_else(is_capture, pc.less(amount, 0), pc.greater(amount, 0))
        undone = batch["payment_ref"].filter(pc.and_(pc.is_in(kind, movements), is_backwards))
        refs.update(filter(None, undone.to_pylist()))
    return refs
