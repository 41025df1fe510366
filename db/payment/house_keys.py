"""Which cell has taken each Idempotency-Key of the house merchant."""

from collections.abc import Sequence
from datetime import timedelta

from db.postgres.pool import Db, fetch_column, fetch_mapping
from domain.ledger.journals import HOUSE


async def claim(db: Db, claims: Sequence[tuple[bytes, str]]) -> dict[bytes, str]:
    """Given keys and the cells that want them, returns the cell that has each.

    A key that one of this cell's own requests has is this cell's, however old it is.
    """
    return await fetch_mapping(
        db,
        f"""INSERT INTO house_keys AS h (idempotency_key, cell)
            SELECT DISTINCT ON (wanted) wanted, coalesce((
                SELECT name FROM cells WHERE is_this AND (EXISTS (
                    SELECT FROM requests WHERE idempotency_key = wanted AND merchant = '{HOUSE}'
                    OFFSET 0
                ) OR key_has_retired('{HOUSE}', wanted))
            ), cell)
            FROM unnest($1::bytea[], $2::text[]) AS given (wanted, cell) ORDER BY wanted
            ON CONFLICT (idempotency_key) DO UPDATE SET cell = h.cell
            RETURNING idempotency_key, cell""",
        *zip(*claims, strict=True),
    )


async def add_missed(db: Db, missed: Sequence[tuple[bytes, str]]) -> None:
    """Given keys that this cell took, and cells that could not note them."""
    await db.execute(
        """INSERT INTO missed_house_keys (idempotency_key, cell)
           SELECT * FROM unnest($1::bytea[], $2::text[]) ORDER BY 1, 2 ON CONFLICT DO NOTHING""",
        *zip(*missed, strict=True),
    )


async def cells_to_tell(db: Db, among: Sequence[str]) -> list[str]:
    query = """SELECT name FROM unnest($1::text[]) name
               WHERE (SELECT true FROM missed_house_keys WHERE cell = name LIMIT 1)"""
    return await fetch_column(db, query, among)


async def take_missed(db: Db, cell: str, most: int) -> list[bytes]:
    query = """DELETE FROM missed_house_keys WHERE cell = $1 AND idempotency_key = ANY(ARRAY(
                   SELECT idempotency_key FROM missed_house_keys WHERE cell = $1
                   LIMIT $2 FOR UPDATE SKIP LOCKED
               )) RETURNING idempotency_key"""
    return await fetch_column(db, query, cell, most)


async def note_taken(db: Db, keys: Sequence[bytes], cell: str) -> None:
    """It replaces the note of a claim that was made here meanwhile, and refused there."""
    await db.execute(
        """INSERT INTO house_keys (idempotency_key, cell)
           SELECT key, $2 FROM unnest($1::bytea[]) key ORDER BY 1
           ON CONFLICT (idempotency_key) DO UPDATE SET cell = excluded.cell""",
        keys,
        cell,
    )


async def forget(db: Db, older_than: timedelta) -> None:
    await db.execute("DELETE FROM house_keys WHERE at < now() - $1::interval", older_than)
