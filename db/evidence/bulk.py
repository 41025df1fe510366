"""Copy a report's rows into Postgres in sorted runs, with the sums that an import needs of them.

Postgres then handles each row once. It indexes sorted rows in half the time.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import pyarrow as pa
from asyncpg import UniqueViolationError

from db.access.keyring import Keyring
from db.evidence import merging
from db.evidence.listed import writing
from db.evidence.listed.new_keys import NewKeys, new_keys
from db.evidence.listed.packing import QUARTER_HOUR_MICROSECONDS, SCHEMA, Packed, Packer
from db.ledger import calendar
from db.postgres import binary_copy
from db.postgres.binary_copy import encode, end_to_end, pc
from db.postgres.pool import Db
from domain.evidence.reports import Row, RowKind, Source

_OWNER = ("connection", "source", "import_id")
_FIELDS = {
    Source.PAYMENTS: SCHEMA.names,
    Source.SETTLEMENT: Row.__struct_fields__,
}
_SUMMED_BY = ("account", "kind", "rate", "currency", "net_currency", "payout_ref")
_FIGURES = ("amount", "gross", "fee", "net")
_SUMS = {
    Source.PAYMENTS: ("account", "at"),
    Source.SETTLEMENT: (*_SUMMED_BY, "movement_ref", "at", *_FIGURES),
}
_MICROSECONDS = 10**6
_KEYS_SAMPLED = 100


class AlreadyStoredError(Exception):
    """A row that was copied as new has the key of a stored one."""


@dataclass
class Run:
    """Some of a report's rows, encoded as they are read. New listed rows go to `packer`."""

    owner: tuple[str, Source, int]  # the connection, source and import
    odd_changes: Sequence[int]  # when the books' time zone changed other than on a quarter hour
    packer: Packer | None = None
    packed: Packed | None = None
    size: int = 0
    encoded: list[Any] = field(default_factory=list)
    keys: list[Any] = field(default_factory=list)
    refs: list[Any] = field(default_factory=list)
    sums: list[memoryview] = field(default_factory=list)

    def add(self, rows: pa.RecordBatch) -> None:
        if self.packer is None:
            self.encoded.append(encode(rows.select(_FIELDS[self.owner[1]]), *self.owner))
            self.size += self.encoded[-1].nbytes
        else:
            self.packer.add(rows)
            self.size = self.packer.size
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
            slot = pc.divide(at, QUARTER_HOUR_MICROSECONDS)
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
        if self.packer is None:
            order = pc.sort_indices(pa.concat_arrays(self.keys))
            self.encoded = [pa.concat_arrays(self.encoded)]
            self.encoded = [self.encoded[0].take(order)]
        else:
            self.packed = self.packer.take()
        return self


@dataclass
class Loader:
    """Stores runs of new rows, or unless `as_new` copies them to `incoming`, to be merged."""

    db: Db
    owner: tuple[str, Source, int]
    as_new: bool
    odd_changes: Sequence[int]
    most_refs: int
    packer: Packer | None = None  # this and `new_keys` are for new listed rows
    new_keys: NewKeys | None = None
    rows: int = 0
    first_keys: list[str] = field(default_factory=list)
    refs: list[Any] = field(default_factory=list)

    @classmethod
    async def begin(cls, db: Db, owner: tuple[str, Source, int], *, as_new: bool) -> Self:
        await merging.begin(db)
        # This has the file's payouts, and the sums of its other rows.
        await db.execute(
            """DROP TABLE IF EXISTS pg_temp.incoming_sums;
               CREATE TEMP TABLE incoming_sums (LIKE report_row) ON COMMIT DROP"""
        )
        offsets = (await calendar.load(db)).offsets
        odd = [
            each.since for each in offsets if each.since * _MICROSECONDS % QUARTER_HOUR_MICROSECONDS
        ]
        return cls(db, owner, as_new, odd, await merging.most_refs(db))

    def new_run(self) -> Run:
        return Run(self.owner, self.odd_changes, self.packer)

    async def copy(self, run: Run) -> None:
        db, source = self.db, self.owner[1]
        self.first_keys = self.first_keys or run.keys[0][:_KEYS_SAMPLED].to_pylist()
        if self.new_keys and run.packed:
            if await self.new_keys.any_stored(run.keys):
                raise AlreadyStoredError
            await writing.store(db, run.packed)
        else:
            table = "report_rows" if self.as_new else "incoming"
            await binary_copy.copy(
                db, table, (*_OWNER, *_FIELDS[source]), map(end_to_end, run.encoded)
            )
        await binary_copy.copy(db, "incoming_sums", _SUMS[source], run.sums)
        self.rows += sum(map(len, run.keys))
        self.refs = self.refs + run.refs if self.as_new and self.rows <= self.most_refs else []

    async def finish(self) -> merging.Merged:
        """After storing new rows."""
        refs = (end_to_end(encode(pa.record_batch([each], ["ref"]))) for each in self.refs)
        await binary_copy.copy(self.db, "incoming", ["payment_ref"], refs)
        has_refs = self.rows <= self.most_refs  # not asked again: the limit rises with each payment
        return await merging.finish_copied(self.db, *self.owner, self.rows, has_refs=has_refs)


@asynccontextmanager
async def new_rows(
    db: Db, keyring: Keyring, owner: tuple[str, Source, int]
) -> AsyncIterator[Loader]:
    """If any row that the loader is given is not new, none is stored."""
    try:
        async with db.transaction():
            loader = await Loader.begin(db, owner, as_new=True)
            if owner[1] is Source.SETTLEMENT:
                yield loader
                return
            loader.packer = await writing.new_packer(db, keyring, owner[0])
            async with new_keys(db, keyring, owner[0]) as loader.new_keys:
                yield loader
                if await loader.new_keys.any_may_repeat():
                    raise AlreadyStoredError
    except UniqueViolationError:
        raise AlreadyStoredError from None
