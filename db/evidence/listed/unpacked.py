"""The temporary table `listed_rows`, in which SQL can read and change some listed rows."""

from db.access.keyring import Keyring
from db.evidence.listed import reading, writing
from db.evidence.listed.packing import SCHEMA
from db.postgres.binary_copy import copy_batches
from db.postgres.pool import Db
from db.postgres.spool import Spool
from domain.evidence.reports import Source

AS_STORED = 0  # the import_id of a row that has been unpacked, and not restated since


async def fill(
    db: Db, keyring: Keyring, connection: str, wanted: reading.Wanted, *arguments: object
) -> None:
    """The table lasts until the next call, or the end of the transaction."""
    await db.execute(
        """DROP TABLE IF EXISTS pg_temp.listed_rows;
           CREATE TEMP TABLE listed_rows (LIKE report_rows) ON COMMIT DROP"""
    )
    with Spool(SCHEMA) as spool:
        async for rows in reading.rows(db, keyring, connection, wanted, *arguments):
            spool.write(rows)
        owner = (connection, Source.PAYMENTS, AS_STORED)
        columns = ("connection", "source", "import_id", *SCHEMA.names)
        await copy_batches(db, "listed_rows", columns, spool.batches(), *owner)
    await db.execute(f"CREATE INDEX ON listed_rows ({wanted.column})")


async def remove(db: Db, keyring: Keyring, connection: str, which: str, *arguments: object) -> None:
    """Take the rows that fit the condition `which` out of their blocks."""
    keys = f"SELECT key FROM listed_rows WHERE {which}"
    await writing.remove(db, keyring, connection, reading.with_keys(keys), *arguments)


async def store(db: Db, keyring: Keyring, connection: str, which: str) -> None:
    """Store the rows that fit the condition `which`, in place of any that have their keys."""
    await remove(db, keyring, connection, which)
    await writing.add_selected(db, keyring, connection, f"SELECT * FROM listed_rows WHERE {which}")
