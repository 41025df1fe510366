"""Which cell has taken each Idempotency-Key of the house merchant."""

from collections.abc import Sequence
from datetime import timedelta

from db.postgres.pool import Db, fetch_mapping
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


async def forget(db: Db, older_than: timedelta) -> None:
    await db.execute("DELETE FROM house_keys WHERE at < now() - $1::interval", older_than)
