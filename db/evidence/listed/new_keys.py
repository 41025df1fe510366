"""Tell whether a file's listed rows are all new, so that they can be stored without merging."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from db import duckdb_engine
from db.access.keyring import Keyring
from db.evidence.listed import reading
from db.evidence.listed.packing import first_parts
from db.postgres.binary_copy import pc
from db.postgres.pool import Db, fetch_value


@dataclass
class NewKeys:
    db: Db
    keyring: Keyring
    connection: str
    duck: duckdb_engine.Session
    last_block: int | None  # of those that the connection had before this file

    async def any_stored(self, keys: list[Any]) -> bool:
        """Call it with each part of the file."""
        await asyncio.to_thread(self._note, keys)
        if self.last_block is None:
            return False
        given, stored = pa.concat_arrays(keys), []
        lookups = [(reading.of_payments(reading.GIVEN), first_parts(given).unique())]
        if await self.db.fetchval("SELECT EXISTS (SELECT FROM listed_keys)"):
            lookups.append((reading.in_listed_keys(reading.GIVEN), given))
        for (column, entries), names in lookups:
            earlier = reading.Wanted(column, f"{entries} AND block <= $3")
            found = reading.rows(
                self.db, self.keyring, self.connection, earlier, names.to_pylist(), self.last_block
            )
            stored += [rows["key"] async for rows in found]
        return bool(stored and pc.is_in(given, pa.concat_arrays(stored)).true_count)

    def _note(self, keys: list[Any]) -> None:
        batches = [pa.record_batch({"key": each}) for each in keys]
        duckdb_engine.register(self.duck, "given", batches[0].schema, batches)
        self.duck.execute("INSERT INTO hashes SELECT hash(key) FROM given")

    async def any_may_repeat(self) -> bool:
        """Within the file. Two keys with one hash only cost the time of a merge."""
        query = "SELECT count(*) > count(DISTINCT hash) FROM hashes"
        return bool((await asyncio.to_thread(self.duck.execute, query)).fetchall()[0][0])


@asynccontextmanager
async def new_keys(db: Db, keyring: Keyring, connection: str) -> AsyncIterator[NewKeys]:
    query = "SELECT max(id) FROM listed_blocks WHERE connection = $1"
    last_block: int | None = await fetch_value(db, query, connection)
    with duckdb_engine.session() as duck:
        duck.execute("CREATE TEMP TABLE hashes (hash ubigint)")
        yield NewKeys(db, keyring, connection, duck, last_block)
