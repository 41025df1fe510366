"""Add blocks, and take rows out of them.

A block only ever loses rows, and loses all of a payment's at once. So whenever a payment's rows
change, its entries in `listed_payments` change too, and a run need only look at those.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import pyarrow as pa
from msgspec import Struct, json

from db.access.keyring import Keyring
from db.evidence.listed import reading
from db.evidence.listed.packing import SCHEMA, WITH_MICROSECONDS, Packed, Packer, as_batch, seal
from db.postgres.binary_copy import copy, end_to_end, pc
from db.postgres.pool import Db
from db.postgres.spool import Spool
from domain.evidence.reports import Row

_RUN_BYTES = 32 * 2**20
_COLUMNS = ", ".join(
    "(extract(epoch FROM at) * 1e6)::bigint" if name == "at" else name for name in SCHEMA.names
)


class _Owned(Struct):
    connection: str


async def new_packer(db: Db, keyring: Keyring, connection: str) -> Packer:
    await keyring.check(db)
    return Packer(keyring, connection, await db.fetchval("SELECT nextval('listed_block_ids')"))


async def store(db: Db, packed: Packed, table_prefix: str = "") -> None:
    """No row of `packed` may be stored already."""
    await db.copy_records_to_table(f"{table_prefix}listed_blocks", records=packed.blocks)
    for table, (columns, encoded) in packed.entries.items():
        await copy(db, table_prefix + table, columns, [end_to_end(encoded)])


async def add(
    db: Db,
    keyring: Keyring,
    connection: str,
    batches: Iterable[pa.RecordBatch],
    table_prefix: str = "",
) -> None:
    packer = None
    for batch in filter(len, batches):
        packer = packer or await new_packer(db, keyring, connection)
        packer.add(batch)
        if packer.size >= _RUN_BYTES:
            await store(db, packer.take(), table_prefix)
    if packer and packer.size:
        await store(db, packer.take(), table_prefix)


async def add_selected(
    db: Db, keyring: Keyring, connection: str, statement: str, *arguments: object
) -> None:
    """`statement` returns rows with the fields of `Row`."""
    query = f"WITH given AS ({statement}) SELECT {_COLUMNS} FROM given ORDER BY at, key"
    with Spool(WITH_MICROSECONDS) as spool:
        await spool.copy_from(db, query, *arguments)
        await add(db, keyring, connection, (each.cast(SCHEMA) for each in spool.batches()))


async def add_archived(db: Db, keyring: Keyring, rows: Sequence[str], table_prefix: str) -> None:
    """Each is JSON, with the fields of `Row` and its connection."""
    owned = defaultdict(list)
    for row in rows:
        owned[json.decode(row, type=_Owned).connection].append(json.decode(row, type=Row))
    for connection, of_connection in owned.items():
        await add(db, keyring, connection, [as_batch(of_connection)], table_prefix)


async def remove(
    db: Db, keyring: Keyring, connection: str, wanted: reading.Wanted, *arguments: object
) -> None:
    """Needs the lock on the connection's rows. A payment's other rows move to a new block."""
    with Spool(SCHEMA) as moving:
        async for block_id, rows, is_removed in reading.blocks(
            db, keyring, connection, wanted, *arguments
        ):
            if not is_removed.true_count:
                continue
            refs = rows["payment_ref"].filter(is_removed).unique().drop_null()
            is_leaving = pc.or_(is_removed, pc.is_in(rows["payment_ref"], refs))
            moving.write(rows.filter(pc.and_not(is_leaving, is_removed)))
            await db.execute(
                """WITH payments AS (
                       DELETE FROM listed_payments
                       WHERE ref = ANY(ARRAY(SELECT unnest($2::text[]))) AND block = $1
                   ), keys AS (
                       DELETE FROM listed_keys
                       WHERE key = ANY(ARRAY(SELECT unnest($3::text[]))) AND block = $1
                   ) DELETE FROM listed_blocks WHERE id = $1""",
                *(block_id, refs.to_pylist(), rows["key"].filter(is_leaving).to_pylist()),
            )
            if len(staying := rows.filter(pc.invert(is_leaving))):
                block = seal(keyring, connection, block_id, staying)
                await db.execute("INSERT INTO listed_blocks VALUES ($1, $2, $3, $4)", *block)
        await add(db, keyring, connection, moving.batches())
