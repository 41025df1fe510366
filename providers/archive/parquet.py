"""The archive's four kinds of Parquet file. Columns may be added, and never changed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from domain.archive import ANCHORS, BODIES, FORMAT, MONTHS, PAYMENTS
from domain.errors import BadInputError, DamagedError

_FORMAT_KEY, _ABOUT_KEY = b"tallygate.format", b"tallygate.about"
_TEXT, _NUMBER, _BYTES, _TIME = pa.string(), pa.int64(), pa.binary(), pa.timestamp("us", "UTC")
_Columns = dict[str, pa.DataType]
_ACCOUNT: _Columns = {"merchant": _TEXT, "account": _TEXT, "scope": _TEXT, "currency": _TEXT}
_HEADS: _Columns = {**_ACCOUNT, "seq": _NUMBER, "hash": _BYTES}
_ENTRIES: _Columns = {
    **_HEADS,
    "previous_hash": _BYTES,
    "amount": _NUMBER,
    "line": _TEXT,
    "journal": _NUMBER,
    "effective_on": pa.date32(),
    "posted_at": _TIME,
    "memo": _TEXT,
    "delivery": _NUMBER,
    "payment": _NUMBER,
    "connection": _TEXT,
    "provider_ref": _TEXT,
}
_BODIES: _Columns = {
    "delivery": _NUMBER,
    "connection": _TEXT,
    "identity": _TEXT,
    "origin": _TEXT,
    "received_at": _TIME,
    "body": _BYTES,
}
_PAYMENTS: _Columns = {"payment": _NUMBER, "table": _TEXT, "row": _TEXT}
_BY_FOLDER = {ANCHORS: _HEADS, MONTHS: _ENTRIES, BODIES: _BODIES, PAYMENTS: _PAYMENTS}


def _columns_of(name: str) -> _Columns:
    return _BY_FOLDER[name[: name.index("/") + 1]]


class Writer:
    """Each page of rows becomes a row group, so no more than that is ever in memory."""

    def __init__(self, path: Path, name: str, about: bytes) -> None:
        self._schema = pa.schema(_columns_of(name))
        self._file = pq.ParquetWriter(path, self._schema, compression="zstd", store_schema=False)
        self._file.add_key_value_metadata(
            {_FORMAT_KEY.decode(): str(FORMAT), _ABOUT_KEY.decode(): about.decode()}
        )

    def add(self, rows: Sequence[Any]) -> None:
        """Each row has the columns by name."""
        arrays = [pa.array([row[each.name] for row in rows], each.type) for each in self._schema]
        self._file.write_table(pa.Table.from_arrays(arrays, schema=self._schema))

    def close(self) -> None:
        self._file.close()


def read(
    path: Path, name: str, columns: Sequence[str], journals: range | None = None
) -> tuple[bytes, list[tuple[Any, ...]]]:
    """A file's `tallygate.about` metadata, and its rows.

    Of a month's, ask for those of some `journals`.
    """
    schema = pa.schema({each: _columns_of(name)[each] for each in columns})
    try:
        with pq.ParquetFile(path) as file:
            metadata = file.metadata.metadata or {}
            if int(metadata[_FORMAT_KEY]) > FORMAT:
                raise BadInputError(f"{name} was written by a later version of Tallygate")
            if journals is None:
                table = file.read(list(columns), use_threads=False)
            else:
                journal = pc.field("journal")
                wanted = (journal >= journals.start) & (journal < journals.stop)
                table = pq.read_table(path, columns=list(columns), filters=wanted)
        table = table.cast(schema)
        values = [column.to_pylist() for column in table.columns]
        return metadata[_ABOUT_KEY], list(zip(*values, strict=True))
    except (pa.ArrowException, OSError, KeyError, ValueError):
        raise DamagedError(f"{name} cannot be read") from None
