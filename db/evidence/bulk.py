"""Copy a report's rows into Postgres in sorted runs, with the sums that an import needs of them.

Postgres then handles each row once. It indexes sorted rows in half the time.
"""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import pyarrow as pa
from asyncpg import UniqueViolationError

from db.evidence import merging
from db.evidence.reports import TABLES, new_partition
from db.ledger import calendar
from db.postgres import binary_copy
from db.postgres.binary_copy import encode, end_to_end, pc
from db.postgres.pool import Db
from domain.evidence.reports import Row, RowKind, Source

_OWNER = ("connection", "source", "import_id")
_FIELDS = {
    Source.PAYMENTS: Row.__struct_fields__[: Row.__struct_fields__.index("net_currency")],
    Source.SETTLEMENT: Row.__struct_fields__,
}
_SUMMED_BY = ("account", "kind", "rate", "currency", "net_currency", "payout_ref")
_FIGURES = ("amount", "gross", "fee", "net")
_SUMS = {
    Source.PAYMENTS: ("account", "at"),
    Source.SETTLEMENT: (*_SUMMED_BY, "movement_ref", "at", *_FIGURES),
}
_MICROSECONDS = 10**6
_QUARTER_HOUR = 900  # every time zone's days begin on one
_ROWS_PER_PIECE = 4000
_KEYS_SAMPLED = 100


class AlreadyStoredError(Exception):
    """A row that was copied as new has the key of a stored one."""


@asynccontextmanager
async def new_rows(db: Db, source: Source, import_id: int) -> AsyncIterator[str]:
    """The table to copy to. If any row is not new, none is stored."""
    try:
        async with db.transaction(), new_partition(db, import_id) as partition:
            yield partition or TABLES[source]
    except UniqueViolationError:
        raise AlreadyStoredError from None


@dataclass
class Run:
    """Some of a report's rows, encoded as they are read."""

    owner: tuple[str, Source, int]  # the connection, source and import
    odd_changes: Sequence[int]  # when the books' time zone changed other than on a quarter hour
    size: int = 0
    encoded: list[Any] = field(default_factory=list)
    keys: list[Any] = field(default_factory=list)
    refs: list[Any] = field(default_factory=list)
    sums: list[memoryview] = field(default_factory=list)
    order: Any = None

    def add(self, rows: pa.RecordBatch) -> None:
        self.encoded.append(encode(rows.select(_FIELDS[self.owner[1]]), *self.owner))
        self.size += self.encoded[-1].nbytes
        self.keys.append(rows["key"])
        self.refs.append(rows["payment_ref"])
        self.sums += [end_to_end(encode(each)) for each in self._summed(rows) if len(each)]

    def _summed(self, rows: pa.RecordBatch) -> list[pa.RecordBatch]:
        """A sum has the time of its last row, and never spans two of the books' days."""
        table, source = pa.Table.from_batches([rows]), self.owner[1]
        measures: list[Any] = [("at", "max")]
        keys, payouts = ["account"], []
        if source is Source.SETTLEMENT:
            is_payout = pc.equal(rows["kind"], RowKind.PAYOUT.value)
            payouts = [rows.select(_SUMS[source]).filter(is_payout)]  # these stay single
            at = rows["at"].view(pa.int64())
            slot = pc.divide(at, _QUARTER_HOUR * _MICROSECONDS)
            for since in self.odd_changes:
                slot = pc.add(slot, pc.greater_equal(at, since * _MICROSECONDS).cast(pa.int64()))
            table = table.append_column("slot", slot).append_column("is_payout", is_payout)
            keys = [*_SUMMED_BY, "slot", "is_payout"]
            measures += [(name, "sum") for name in _FIGURES]
        groups = table.group_by(keys, use_threads=False).aggregate(measures)
        groups = groups.rename_columns([*keys, *(name for name, _ in measures)])
        if payouts:
            groups = groups.filter(pc.invert(groups["is_payout"]))
            groups = groups.append_column("movement_ref", pa.nulls(len(groups), pa.string()))
        return groups.select(_SUMS[source]).to_batches() + payouts

    def sorted(self) -> Self:
        """Rows with the same key stay in the file's order."""
        self.order = pc.sort_indices(pa.concat_arrays(self.keys))
        self.encoded = [pa.concat_arrays(self.encoded)]
        return self

    def pieces(self) -> Iterator[memoryview]:
        if self.order is None:
            yield from map(end_to_end, self.encoded)
            return
        encoded = self.encoded.pop()
        for at in range(0, len(self.order), _ROWS_PER_PIECE):
            yield end_to_end(encoded.take(self.order[at : at + _ROWS_PER_PIECE]))


@dataclass
class Loader:
    """Copies runs to `table`, or without one to `incoming`."""

    db: Db
    owner: tuple[str, Source, int]
    table: str | None
    odd_changes: Sequence[int]
    most_refs: int
    rows: int = 0
    first_keys: list[str] = field(default_factory=list)
    refs: list[Any] = field(default_factory=list)

    @classmethod
    async def begin(
        cls, db: Db, connection: str, source: Source, import_id: int, table: str | None
    ) -> Self:
        await merging.begin(db)
        # This has the file's payouts, and the sums of its other rows.
        await db.execute(
            """DROP TABLE IF EXISTS pg_temp.incoming_sums;
               CREATE TEMP TABLE incoming_sums (LIKE report_row) ON COMMIT DROP"""
        )
        offsets = (await calendar.load(db)).offsets
        odd = [each.since for each in offsets if each.since % _QUARTER_HOUR]
        return cls(db, (connection, source, import_id), table, odd, await merging.most_refs(db))

    @property
    def gains_by_sorting(self) -> bool:
        """A new partition has no index yet."""
        return self.table in (None, TABLES[self.owner[1]])

    def new_run(self) -> Run:
        return Run(self.owner, self.odd_changes)

    async def copy(self, run: Run) -> None:
        db, source = self.db, self.owner[1]
        self.first_keys = self.first_keys or run.keys[0][:_KEYS_SAMPLED].to_pylist()
        columns = (*_OWNER, *_FIELDS[source])
        await binary_copy.copy(db, self.table or "incoming", columns, run.pieces())
        await binary_copy.copy(db, "incoming_sums", _SUMS[source], run.sums)
        self.rows += sum(map(len, run.keys))
        self.refs = self.refs + run.refs if self.table and self.rows <= self.most_refs else []

    async def finish(self) -> merging.Merged:
        """After copying to a table."""
        refs = (end_to_end(encode(pa.record_batch([each], ["ref"]))) for each in self.refs)
        await binary_copy.copy(self.db, "incoming", ["payment_ref"], refs)
        has_refs = self.rows <= self.most_refs  # not asked again: the limit rises with each payment
        return await merging.finish_copied(self.db, *self.owner, self.rows, has_refs=has_refs)
