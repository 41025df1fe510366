"""Arrow batches that wait in a temporary file, so that a million rows take little memory."""

from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Any, Self

import pyarrow as pa
from pyarrow import csv

from db.postgres.binary_copy import arrow
from db.postgres.pool import Db

_KEPT_IN_MEMORY_BYTES = 4 * 2**20
_PARSED_AT_ONCE_BYTES = 2**20
_LEAST_ROWS_IN_A_BATCH = 6000
_TYPES: dict[str, pa.DataType] = {
    "text": pa.string(),
    "bigint": pa.int64(),
    "int": pa.int32(),
    "boolean": pa.bool_(),
}


def schema_of(typed: str) -> pa.Schema:
    """From a comma-separated list of "name type"."""
    return pa.schema([(name, _TYPES[kind]) for name, kind in map(str.split, typed.split(","))])


class Spool:
    """Write it, and then read it once. Its file has no name, so a crash leaves nothing behind."""

    def __init__(self, schema: pa.Schema) -> None:
        self.schema = schema
        self._file: Any = SpooledTemporaryFile(_KEPT_IN_MEMORY_BYTES)  # noqa: SIM115
        self._sizes: list[int] = []
        self._unwritten: list[pa.RecordBatch] = []
        self._unwritten_rows = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def write(self, batch: pa.RecordBatch) -> None:
        """Small batches are joined, since readers pay for each."""
        self._unwritten.append(batch)
        self._unwritten_rows += len(batch)
        if self._unwritten_rows >= _LEAST_ROWS_IN_A_BATCH:
            self._flush()

    def _flush(self) -> None:
        if self._unwritten_rows:
            first, *others = self._unwritten
            batch = arrow.concat_batches(self._unwritten) if others else first
            self._sizes.append(self._file.write(batch.serialize()))
        self._unwritten, self._unwritten_rows = [], 0

    async def copy_from(self, db: Db, query: str, *arguments: object) -> None:
        """Add a query's rows. Postgres sends each row whole, so any piece can be parsed alone."""
        pending = bytearray()

        async def receive(piece: bytes) -> None:
            nonlocal pending
            pending += piece
            if len(pending) >= _PARSED_AT_ONCE_BYTES:
                self._parse(pending)
                pending = bytearray()

        await db.copy_from_query(query, *arguments, output=receive, format="csv")
        if pending:
            self._parse(pending)

    def _parse(self, lines: bytearray) -> None:
        source: Any = pa.BufferReader(pa.py_buffer(lines))
        table = csv.read_csv(
            source,
            csv.ReadOptions(
                column_names=self.schema.names, block_size=len(lines) + 1, use_threads=False
            ),
            csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=self.schema,
                null_values=[""],
                true_values=["t"],
                false_values=["f"],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
                check_utf8=False,
            ),
        )
        for batch in table.to_batches():
            self.write(batch)

    def batches(self) -> Iterator[pa.RecordBatch]:
        self._flush()
        self._file.seek(0)
        for size in self._sizes:
            yield pa.ipc.read_record_batch(self._file.read(size), self.schema)
