"""Rows as blocks in Arrow's format, with the entries of the two indexes that lead to them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Self

import pyarrow as pa

from db.postgres.binary_copy import arrow, pc
from db.postgres.spool import schema_of
from domain.evidence.reports import Row

# Blocks do not carry their schema, so a change to this needs a migration.
WITH_MICROSECONDS = schema_of(
    """key text, kind text, label text, at bigint, account text, payment_ref text,
       movement_ref text, merchant_reference text, method text, currency text, amount bigint"""
)
_AT = WITH_MICROSECONDS.get_field_index("at")
SCHEMA = WITH_MICROSECONDS.set(_AT, pa.field("at", pa.timestamp("us", "UTC")))
QUARTER_HOUR_MICROSECONDS = 900 * 10**6  # every time zone's days begin on one
# Reading one payment opens a whole block. Smaller ones would make imports and full runs slower.
ROWS_PER_BLOCK = 2000
_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass
class Packed:
    """Rows stay in their order, so that a day's payments share few blocks.

    In the indexes' entries, `block` is a place in `blocks`.
    """

    blocks: list[pa.RecordBatch] = field(default_factory=list)
    payments: list[pa.RecordBatch] = field(default_factory=list)
    keys: list[pa.RecordBatch] = field(default_factory=list)
    size: int = 0

    def add(self, rows: pa.RecordBatch) -> None:
        rows, count = rows.select(SCHEMA.names), len(rows)
        place = pc.add(pc.divide(arrow.arange(0, count), ROWS_PER_BLOCK), len(self.blocks))
        self.blocks += [rows[at : at + ROWS_PER_BLOCK] for at in range(0, count, ROWS_PER_BLOCK)]
        self.size += rows.nbytes
        key, ref = rows["key"], rows["payment_ref"]
        payments = pa.record_batch({"block": place, "ref": ref, "at": rows["at"]})
        self.payments.append(_without_repeats(payments.drop_null()))
        keys = pa.record_batch({"block": place, "key": key, "payment_ref": ref})
        self.keys.append(keys.filter(pc.not_equal(first_parts(key), ref).fill_null(True)))

    def sorted(self) -> Self:
        """Postgres indexes sorted entries in half the time."""
        self.payments = [_without_repeats(arrow.concat_batches(self.payments).sort_by("ref"))]
        self.keys = [arrow.concat_batches(self.keys).sort_by("key")]
        return self


def first_parts(keys: Any) -> Any:
    """What comes before each key's first colon. Most often it is the payment's id."""
    parts = pc.split_pattern(keys.view(pa.binary()), ":", max_splits=1)
    return parts.values.take(parts.offsets[:-1]).view(pa.string())


def _without_repeats(entries: pa.RecordBatch) -> pa.RecordBatch:
    """Drop each entry that says no more than the one before it."""
    quarter = pc.divide(entries["at"].view(pa.int64()), QUARTER_HOUR_MICROSECONDS)
    ref, block, time = (
        pc.not_equal(each[1:], each[:-1]) for each in (entries["ref"], entries["block"], quarter)
    )
    differs = pa.concat_arrays([pa.array([True]), pc.or_(pc.or_(ref, block), time)])
    return entries.filter(differs[: len(entries)])


def unpack(block: bytes) -> pa.RecordBatch:
    return pa.ipc.read_record_batch(pa.py_buffer(block), SCHEMA)


def as_batch(rows: Iterable[Row]) -> pa.RecordBatch:
    listed = list(rows)
    columns = {name: [getattr(row, name) for row in listed] for name in SCHEMA.names}
    return pa.RecordBatch.from_pydict(columns, SCHEMA)


def as_rows(batch: pa.RecordBatch) -> Iterator[Row]:
    columns: list[Any] = [each.to_pylist() for each in batch.cast(WITH_MICROSECONDS).columns]
    columns[_AT] = [_EPOCH + timedelta(microseconds=at) for at in columns[_AT]]
    return map(Row, *columns)
