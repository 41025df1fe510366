"""Store what the user states of their orders."""

from collections.abc import Sequence
from typing import NamedTuple

from db.postgres.pool import Db, columns, fetch_one, names, unnest

_TYPED = """id text, amount bigint, currency text, status text, created_at bigint,
            updated_at bigint, refunded bigint, reference text, payment_ids text"""
FIELDS = names(_TYPED)
GIVEN = f"SELECT * FROM {unnest(_TYPED)}"  # with an array for each field
_STATED = FIELDS.split(", ")[1:]
# Past this many changes, a run is quicker comparing everything than looking each one up.
MOST_CHANGES = 50_000
ANY_NUMBER = 2**62
_MOST_NOTED = f"CASE WHEN EXISTS (SELECT FROM cells) THEN {ANY_NUMBER} ELSE {MOST_CHANGES} END"


class Merged(NamedTuple):
    new: int
    restated: int


def _of(table: str) -> str:
    return ", ".join(f"{table}.{name}" for name in _STATED)


def merging(incoming: str) -> str:
    """`incoming` has one row for each order. One that is older than the stored one is dropped."""
    return f"""
        WITH stored AS (
            INSERT INTO orders AS o ({FIELDS})
            SELECT {FIELDS} FROM ({incoming}) given WHERE NOT EXISTS (
                SELECT FROM orders o WHERE o.id = given.id
                   AND ({_of("o")}) IS NOT DISTINCT FROM ({_of("given")})
            ) ORDER BY id COLLATE "C"
            ON CONFLICT (id) DO UPDATE SET ({", ".join(_STATED)}) = ({_of("excluded")}),
                status_at = CASE
                    WHEN (o.status, o.refunded) IS NOT DISTINCT FROM
                         (excluded.status, excluded.refunded)
                    THEN coalesce(o.status_at, o.updated_at, o.created_at)
                    ELSE coalesce(excluded.updated_at, excluded.created_at) END
            WHERE (excluded.updated_at < o.updated_at) IS NOT TRUE
            RETURNING id, status_at IS NULL AS is_new
        ), noted AS (
            INSERT INTO order_changes
            SELECT CASE WHEN n <= {_MOST_NOTED} THEN id END
            FROM (SELECT id, row_number() OVER () AS n FROM stored LIMIT {_MOST_NOTED} + 1) some_
        )
        SELECT count(*) FILTER (WHERE is_new), count(*) FILTER (WHERE NOT is_new) FROM stored"""


def linking(orders: str) -> str:
    """Make `order_payments` agree with these stored orders. Matches by hand stay."""
    return f"""
        WITH stated AS ({orders}), dropped AS (
            DELETE FROM order_payments l USING stated o
            WHERE l.order_id = o.id AND l.matched_by IS NULL
              AND l.name <> ALL (string_to_array(coalesce(o.payment_ids, ''), ' '))
            RETURNING l.ref
        ), noted AS (INSERT INTO order_changes SELECT ref FROM dropped)
        INSERT INTO order_payments (order_id, name, ref, is_resolved)
        SELECT id, name, coalesce(ref, name), ref IS NOT NULL FROM (
            SELECT id, name, payment_ref_of(name) AS ref
            FROM stated, string_to_table(payment_ids, ' ') AS name
            WHERE NOT EXISTS (
                SELECT FROM order_payments l WHERE (l.order_id, l.name) = (stated.id, name.name)
            ) OFFSET 0
        ) named ON CONFLICT DO NOTHING"""


async def merge(db: Db, rows: Sequence[Sequence[object]]) -> Merged:
    """Each row has `FIELDS`, and is of another order."""
    given = columns(rows)
    merged = Merged(*await fetch_one(db, merging(GIVEN), *given))
    await link(db, given[0])
    return merged


async def link(db: Db, ids: Sequence[object]) -> None:
    await db.execute(linking("SELECT id, payment_ids FROM orders WHERE id = ANY($1)"), ids)


async def any_stored(db: Db) -> bool:
    return bool(await db.fetchval("SELECT EXISTS (SELECT FROM orders)"))
