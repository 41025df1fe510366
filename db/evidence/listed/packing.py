"""Rows as encrypted blocks in Arrow's format, with the index entries that lead to them."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import pyarrow as pa

from db.access.keyring import Keyring
from db.postgres.binary_copy import arrow, encode, pc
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
SealedBlock = tuple[int, str, list[str], bytes]  # a row of listed_blocks


class Entries(NamedTuple):
    columns: Sequence[str]
    encoded: Any


class Packed(NamedTuple):
    blocks: list[SealedBlock]
    entries: dict[str, Entries]  # by table


class Packer:
    """Rows stay in their order, so that a day's payments share few blocks. It suits a thread."""

    def __init__(self, keyring: Keyring, connection: str, first_id: int) -> None:
        self._keyring, self._connection, self._next_id = keyring, connection, first_id
        self._begin()

    def _begin(self) -> None:
        self.size = 0  # in bytes, of the rows that have been added since `take`
        self._blocks: list[SealedBlock] = []
        self._payments: list[pa.RecordBatch] = []
        self._keys: list[pa.RecordBatch] = []

    def add(self, rows: pa.RecordBatch) -> None:
        rows, count = rows.select(SCHEMA.names), len(rows)
        block = pc.add(pc.divide(arrow.arange(0, count), ROWS_PER_BLOCK), self._next_id)
        for at in range(0, count, ROWS_PER_BLOCK):
            some = rows[at : at + ROWS_PER_BLOCK]
            self._blocks.append(seal(self._keyring, self._connection, self._next_id, some))
            self._next_id += 1
        self.size += rows.nbytes
        key, ref = rows["key"], rows["payment_ref"]
        payments = pa.record_batch({"ref": ref, "block": block, "at": rows["at"]})
        self._payments.append(_without_repeats(payments.drop_null()))
        keys = pa.record_batch({"key": key, "block": block, "payment_ref": ref})
        self._keys.append(keys.filter(pc.not_equal(first_parts(key), ref).fill_null(True)))

    def take(self) -> Packed:
        """Postgres indexes sorted entries in half the time."""
        tables = {
            "listed_payments": _without_repeats(
                arrow.concat_batches(self._payments).sort_by("ref")
            ),
            "listed_keys": arrow.concat_batches(self._keys).sort_by("key"),
        }
        entries = {
            table: Entries(("connection", *rows.schema.names), encode(rows, self._connection))
            for table, rows in tables.items()
            if len(rows)
        }
        packed = Packed(self._blocks, entries)
        self._begin()
        return packed


def label(connection: str, block_id: int) -> str:
    return f"block {block_id} of the payments listed by {connection}"


def seal(keyring: Keyring, connection: str, block_id: int, rows: pa.RecordBatch) -> SealedBlock:
    plain: Any = rows.serialize()
    accounts: list[Any] = rows["account"].unique().to_pylist()
    return block_id, connection, accounts, keyring.seal_at_once(label(connection, block_id), plain)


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
