"""DuckDB, which joins and groups a million rows several times faster than Postgres.

It stores nothing. It is given copies of rows, and spills to a private folder when they are many.
"""

import atexit
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from tempfile import mkdtemp
from typing import Any

import duckdb
import pyarrow as pa

Session = duckdb.DuckDBPyConnection


@cache
def _engine() -> Session:
    folder = mkdtemp(prefix="tallygate-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return duckdb.connect(
        config={
            "memory_limit": "420MB",
            "threads": 2,
            "temp_directory": folder,
            "preserve_insertion_order": False,
            # It cannot tell how long a stream is, so tables are joined as they are written.
            "disabled_optimizers": "build_side_probe_side,join_order",
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        }
    )


@contextmanager
def session() -> Iterator[Session]:
    """Its temporary tables are its own, and go with it."""
    with _engine().cursor() as cursor:
        yield cursor


class _Stream:
    """Given one of pyarrow's own types, DuckDB would load all of pyarrow, and read far ahead."""

    def __init__(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        self._schema, self._batches = schema, batches

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        reader: Any = pa.RecordBatchReader.from_batches(self._schema, self._batches)
        return reader.__arrow_c_stream__()


def register(
    duck: Session, name: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]
) -> None:
    """A query may then read them once, under that name."""
    duck.register(name, _Stream(schema, batches))
