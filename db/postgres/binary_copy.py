"""Arrow columns in the binary format of COPY, which Postgres reads in half the time of CSV."""

import struct
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute

from db.postgres.pool import Db, count_of

# Arrow generates its kernels at import time, so they cannot be checked statically.
pc: Any = pyarrow.compute

_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
_TRAILER = struct.pack(">h", -1)
_LENGTH = struct.Struct(">i")
_NULL = _LENGTH.pack(-1)
_POSTGRES_EPOCH_MICROSECONDS = 946_684_800 * 10**6
_Part = Any  # a binary array, or the bytes that every row has


def encode(rows: pa.RecordBatch, *in_every_row: str | int) -> Any:
    """One binary value for each row: `in_every_row` (text or int4), and then its columns.

    A column is of text, of integers as wide as the table's, or of instants in microseconds.
    """
    start = struct.pack(">h", len(in_every_row) + rows.num_columns)
    for value in in_every_row:
        data = value.encode() if isinstance(value, str) else _LENGTH.pack(value)
        start += _LENGTH.pack(len(data)) + data
    parts: list[_Part] = [start]
    for column in rows.columns:
        for part in _field(column):
            if isinstance(part, bytes) and isinstance(parts[-1], bytes):
                parts[-1] += part
            else:
                parts.append(part)
    if len(parts) == 1:
        return pa.repeat(parts[0], rows.num_rows)
    return pc.binary_join_element_wise(*parts, b"", null_handling="replace")


def _field(column: Any) -> list[_Part]:
    """Its length and its value. Joining costs by the part, so those that never vary are bytes."""
    if column.null_count == len(column):
        return [_NULL]
    if pa.types.is_timestamp(column.type):
        column = pc.subtract(column.view(pa.int64()), _POSTGRES_EPOCH_MICROSECONDS)
    values = _big_endian(column) if pa.types.is_integer(column.type) else column.view(pa.binary())
    first = values[0].as_py()
    if not column.null_count and values[:-1].equals(values[1:]):
        return [_LENGTH.pack(len(first)) + first]
    lengths = pc.binary_length(values).fill_null(-1)
    if lengths[:-1].equals(lengths[1:]):
        return [_LENGTH.pack(len(first)), values]
    return [_big_endian(lengths), values]


def _big_endian(numbers: Any) -> Any:
    return pc.binary_reverse(numbers.view(pa.binary(numbers.type.byte_width)).cast(pa.binary()))


def end_to_end(encoded: Any) -> memoryview:
    """The bytes of rows that `encode` or `take` has just made."""
    return memoryview(encoded.buffers()[2])[: encoded.total_values_length]


async def copy(
    db: Db,
    table: str,
    columns: Sequence[str],
    pieces: Iterable[memoryview] | AsyncIterable[memoryview],
    *,
    freeze: bool = False,
) -> int:
    """Returns the number of rows."""

    async def source() -> AsyncIterator[Any]:
        yield _HEADER
        if isinstance(pieces, AsyncIterable):
            async for piece in pieces:
                yield piece
        else:
            for piece in pieces:
                yield piece
        yield _TRAILER

    return count_of(
        await db.copy_to_table(
            table, source=source(), columns=list(columns), format="binary", freeze=freeze
        )
    )
