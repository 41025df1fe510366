"""Find in SQL the orders and payments that may differ, for the domain to judge."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from asyncpg import Range

from db import findings
from db.orders.statements import ANY_NUMBER, MOST_CHANGES
from db.postgres.pool import (
    LARGE_WORK_MEM,
    Db,
    columns,
    fetch_column,
    fetch_one,
    pages,
    planned_without,
)
from domain.evidence.coverage import Span
from domain.findings.kinds import ObservedFinding
from domain.orders.judging import OrderRules
from domain.orders.records import MICROSECONDS, ORDERS, SUBJECT_PREFIX, OrderPayment

LIVE_FINDINGS = f"findings WHERE subject ^@ '{SUBJECT_PREFIX}' AND state <> 'closed'"

# Each payment that has moved money, under the name by which its order is looked for.
_MONEY = """SELECT ref, reference COLLATE "C" AS key, currency, captured, refunded, began_at,
                   account <> '' AND connection = ANY($2) AS is_sellers
            FROM payments WHERE captured <> 0 OR refunded <> 0"""
_MONEY_WITH_LINKS = f"""
    SELECT p.ref, coalesce(o.reference, o.id, p.key) AS key, p.currency, captured, p.refunded,
           began_at, is_sellers
    FROM ({_MONEY}) p LEFT JOIN (order_payments l JOIN orders o ON o.id = l.order_id)
      ON l.ref = p.ref"""

# A prefilter: it may pass orders and payments that agree, but must pass a member of every group
# that `judge` would fault. tests/orders/test_prefilter.py holds it to that. It lets through only
# an order with no money that claims none, and one whose single payment plainly agrees.
# $1 is when the ledger's payments begin, and $2 is `OrderRules.platforms`.
_DIFFERING = f"""
    SELECT coalesce(o.id, p.ref) AS name, o.id IS NULL AS has_no_order, p.key, p.began_at,
           p.captured > p.refunded AND NOT is_sellers AS has_money
    FROM ({{money}}) p FULL JOIN orders o ON p.key = coalesce(o.reference, o.id)
    WHERE CASE WHEN p.ref IS NULL
        THEN o.status IN ('unpaid', 'cancelled', 'paid_elsewhere')
             OR o.created_at < $1::bigint * {MICROSECONDS}
        ELSE p.currency = o.currency AND p.captured = o.amount AND CASE o.status
            WHEN 'paid' THEN p.refunded = coalesce(o.refunded, 0)
            WHEN 'refunded' THEN p.refunded = coalesce(nullif(o.refunded, 0), o.amount) END
    END IS NOT TRUE"""
# Payments that share an order may each agree with it, and so may orders that share a payment.
# Sorting by a hash first is about twice as quick as grouping by the text alone.
_SHARING_AN_ORDER = """
    SELECT key, false, NULL, NULL::bigint, false FROM ({money}) p WHERE key IS NOT NULL
    GROUP BY hashtext(key), key HAVING count(*) > 1"""
# Neither query can be shared among workers, so these settings make Postgres give one to each.
# With little memory the join goes in batches that fit the CPU's cache, which is a fifth quicker.
_SIDE_BY_SIDE = """SET LOCAL work_mem = '1MB'; SET LOCAL parallel_tuple_cost = 0;
                   SET LOCAL min_parallel_table_scan_size = '1TB'"""
_AS_USUAL = f"""{LARGE_WORK_MEM}; SET LOCAL parallel_tuple_cost = DEFAULT;
                SET LOCAL min_parallel_table_scan_size = DEFAULT"""
_SHARING_A_PAYMENT = """
    SELECT ref FROM order_payments GROUP BY 1 HAVING count(*) > 1 OR count(connection) > 0
    UNION ALL SELECT reference FROM orders WHERE reference IS NOT NULL GROUP BY 1
    HAVING count(*) > 1 OR EXISTS (SELECT FROM orders other WHERE other.id = orders.reference
                                      AND other.reference IS NULL)"""

# An invoice may give a payment an order that its reference does not.
_THROUGH_INVOICES = """
    SELECT p.ref FROM invoices i, unnest(ARRAY[i.id, i.number, i.reference]) AS called,
        invoice_payments paid, payments p
    WHERE (paid.invoice, paid.connection) = (i.id, i.connection)
      AND (p.ref, p.connection) = (paid.payment_ref, paid.connection)
      AND called IS DISTINCT FROM p.reference AND called IN (
          SELECT id FROM orders UNION ALL SELECT reference FROM orders
          UNION ALL SELECT ref FROM order_payments WHERE NOT is_resolved
      )"""

# The names of what has changed since each connection's epoch in $1.
_CHANGED = """
    SELECT ref FROM connections c,
        LATERAL (SELECT coalesce(($1::jsonb ->> c.name)::bigint, 0) AS since) checked, LATERAL (
            SELECT ref FROM payments WHERE epoch >= since AND connection = c.name
            UNION ALL SELECT unnest(array_remove(ARRAY[id, number, reference], NULL))
            FROM invoices WHERE epoch >= since AND connection = c.name OFFSET 0
        ) changed"""


async def lock(db: Db) -> None:
    """One comparison of orders at a time. Held until the session ends."""
    await db.execute("SELECT pg_advisory_lock(hashtext('comparing orders'))")


async def resolve_names(db: Db) -> None:
    """An order may name a payment by its charge, before we have heard of either."""
    await db.execute(
        """WITH resolved AS (
               UPDATE order_payments l SET ref = found.ref, is_resolved = true
               FROM (SELECT order_id, name, payment_ref_of(name) AS ref FROM order_payments
                     WHERE NOT is_resolved OFFSET 0) found
               WHERE (l.order_id, l.name) = (found.order_id, found.name) AND found.ref IS NOT NULL
               RETURNING l.order_id
           ) INSERT INTO order_changes SELECT order_id FROM resolved"""
    )


async def note_partial_refunds(db: Db) -> None:
    await db.execute(
        """UPDATE order_checks SET marks_partial_refunds = true WHERE NOT marks_partial_refunds
           AND EXISTS (SELECT FROM orders WHERE status = 'partially_refunded')"""
    )


async def connections_to(db: Db, providers: Sequence[str]) -> frozenset[str]:
    query = "SELECT name FROM connections WHERE provider = ANY($1)"
    return frozenset(await fetch_column(db, query, providers))


async def state(db: Db) -> dict[str, Any]:
    """`epochs` are each connection's at the last run, and `current_epochs` those of now."""
    row = await fetch_one(
        db,
        """SELECT basis, epochs, marks_partial_refunds, now(),
                  (SELECT coalesce(jsonb_object_agg(name, epoch), '{}') FROM connections)
                      AS current_epochs,
                  (SELECT CASE WHEN count(*) = count(books_from) THEN min(books_from) END
                   FROM connections) AS payments_from
           FROM order_checks""",
    )
    return dict(row)


def _ranges(spans: Sequence[Span]) -> list["Range[int]"]:
    return [Range(span.start, span.end, upper_inc=True) for span in spans]


async def gather_changed(
    db: Db, since: Mapping[str, int], spans: Sequence[Span], *, in_cell: bool
) -> bool:
    """Fill the temporary table `order_names`. False where a full pass is needed, or is quicker.

    In a cell it never is quicker, since there it judges every payment.
    """
    most = ANY_NUMBER if in_cell else 2 * MOST_CHANGES
    names = f"""
        SELECT name FROM order_changes
        UNION ALL {_CHANGED}
        UNION ALL SELECT ref FROM uncovered_payments WHERE began_at <@ ANY($2::int8range[])
        LIMIT {most}"""
    async with planned_without(db, "seqscan"):
        await db.execute(
            f"CREATE TEMP TABLE order_names ON COMMIT DROP AS {names}", since, _ranges(spans)
        )
    query = f"SELECT count(*) < {most} AND count(*) = count(name) FROM order_names"
    if await db.fetchval(query):
        await db.execute(
            f"""INSERT INTO order_names
                SELECT coalesce(provider_ref, merchant_reference) FROM {LIVE_FINDINGS}"""
        )
        return True
    await db.execute("DROP TABLE order_names")
    return False


async def changed(db: Db, since: Mapping[str, int], size: int) -> AsyncIterator[list[str]]:
    """For another cell, which has its own copy of the orders, and so of their changes."""
    query = f"""{_CHANGED} UNION ALL SELECT order_id FROM hand_match_changes
                WHERE epoch >= coalesce(($1::jsonb ->> connection)::bigint, 0)"""
    async for page in pages(db, size, query, since):
        yield [row[0] for row in page]


async def gather_differing(db: Db, spans: Sequence[Span], start: int, rules: OrderRules) -> None:
    """Fill the temporary table `order_names` from all. Payments before `start` need no order."""
    has_links = await db.fetchval("SELECT true FROM order_payments LIMIT 1")
    money = _MONEY_WITH_LINKS if has_links else _MONEY
    await db.execute(f"{_SIDE_BY_SIDE}; DELETE FROM uncovered_payments")
    async with planned_without(db, "nestloop", "mergejoin", "hashagg"):
        both = f"{_DIFFERING} UNION ALL {_SHARING_AN_ORDER}".format(money=money)
        await db.execute(
            f"CREATE TEMP TABLE differing ON COMMIT DROP AS {both}",
            rules.payments_from,
            sorted(rules.platforms),
        )
    await db.execute(
        f"{_AS_USUAL}; CREATE TEMP TABLE order_names (name) ON COMMIT DROP AS {_SHARING_A_PAYMENT}"
    )
    if await db.fetchval("SELECT true FROM invoices LIMIT 1"):
        await db.execute(f"INSERT INTO order_names {_THROUGH_INVOICES}")
    # A payment may also carry the id of an order that has another reference.
    await db.execute(
        """WITH classed AS (
               SELECT *, NOT has_no_order OR has_money AND began_at <@ ANY($1::int8range[])
                         OR key IN (SELECT id FROM orders WHERE reference IS NOT NULL) AS is_judged
               FROM differing
           ), judged AS (INSERT INTO order_names SELECT name FROM classed WHERE is_judged)
           INSERT INTO uncovered_payments SELECT name, began_at FROM classed
           WHERE is_judged IS NOT TRUE AND has_money AND began_at >= $2 ON CONFLICT DO NOTHING""",
        _ranges(spans),
        start,
    )


async def gather_all_paid(db: Db, *, only: bool) -> None:
    """Add every payment that has moved money to `order_names`, or put them in its place."""
    await db.execute(
        f"""DELETE FROM order_names WHERE {only};
            INSERT INTO order_names SELECT ref FROM payments WHERE captured <> 0 OR refunded <> 0"""
    )


async def gather(db: Db, names: Collection[str]) -> None:
    await db.execute("INSERT INTO order_names SELECT unnest($1::text[])", list(names))


async def note_faulted(db: Db, names: Collection[str]) -> None:
    """For the next run, which looks again at whatever has a finding in any case."""
    query = f"""INSERT INTO order_changes SELECT unnest($1::text[]) COLLATE "C"
                EXCEPT SELECT coalesce(provider_ref, merchant_reference) FROM {LIVE_FINDINGS}"""
    await db.execute(query, list(names))


async def gathered(db: Db, size: int) -> AsyncIterator[list[str]]:
    query = "SELECT DISTINCT name FROM order_names WHERE name IS NOT NULL ORDER BY 1"
    async for page in pages(db, size, query):
        yield [row[0] for row in page]


async def replace_uncovered(
    db: Db, judged: Sequence[OrderPayment], uncovered: Sequence[OrderPayment]
) -> None:
    await db.execute("DELETE FROM uncovered_payments WHERE ref = ANY($1)", [p.ref for p in judged])
    if uncovered:
        await db.execute(
            """INSERT INTO uncovered_payments SELECT * FROM unnest($1::text[], $2::bigint[])
               ON CONFLICT DO NOTHING""",
            *columns([(each.ref, each.began_at) for each in uncovered]),
        )


async def any_uncovered(db: Db, after: float, before: float) -> bool:
    query = """SELECT true FROM uncovered_payments
               WHERE began_at > $1::float AND began_at < $2::float LIMIT 1"""
    return bool(await db.fetchval(query, after, before))


async def mark_checked(db: Db, basis: str, epochs: Mapping[str, int]) -> None:
    """In the run's snapshot, so that only the changes that it saw are forgotten."""
    await db.execute("DELETE FROM order_changes")
    query = "UPDATE order_checks SET basis = $1, epochs = $2, is_partial = false"
    await db.execute(query, basis, epochs)


async def mark_partial(db: Db) -> None:
    """Not every fault could be found. So every change is kept, and no payment may retire yet."""
    await db.execute("UPDATE order_checks SET is_partial = true")


async def begin_staging(db: Db) -> None:
    await db.execute(
        f"""CREATE TEMP TABLE seen_of_orders ON COMMIT DROP AS
            SELECT connection, {findings.OBSERVED} FROM findings WITH NO DATA"""
    )


async def stage(db: Db, seen: Collection[tuple[str, ObservedFinding]]) -> None:
    """Each finding with its payment's connection, where its hold must bind."""
    if seen:
        records = [(connection, *observed) for connection, observed in seen]
        await db.copy_records_to_table("seen_of_orders", records=records)


async def unstage_known(db: Db) -> None:
    await db.execute(
        f"""DELETE FROM seen_of_orders WHERE (connection, subject, kind)
            IN (SELECT connection, subject, kind FROM {LIVE_FINDINGS})"""
    )


async def commit_staged(db: Db, *, may_release: bool, as_of: datetime) -> None:
    await findings.lock_merchants(db, "SELECT merchant FROM seen_of_orders WHERE holds")
    for connection in await fetch_column(
        db,
        f"""SELECT connection FROM seen_of_orders UNION SELECT connection FROM {LIVE_FINDINGS}
            UNION SELECT '{ORDERS}' ORDER BY 1""",
    ):
        await findings.begin_staging(db)
        await db.execute(
            f"""INSERT INTO seen SELECT DISTINCT ON (subject, kind) {findings.OBSERVED}
                FROM seen_of_orders WHERE connection = $1""",
            connection,
        )
        await findings.commit_staged(
            db, connection, may_release=may_release, as_of=as_of, of_orders=True
        )
