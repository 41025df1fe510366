"""Find the retired payments that an order may be matched to, and the orders that left with them.

An order's id and reference are among the names of the payment that it left with, in the same form
as a payment's own reference.
"""

from collections.abc import Collection, Mapping
from typing import Any

from db.archive.retired import IN_FILE, REFERENCE
from db.orders.hand_matches import IS_UNPAID
from db.orders.statements import FIELDS
from db.postgres.pool import Db, fetch_column, planned_without
from domain.evidence.coverage import DAY
from domain.findings.kinds import FindingKind
from domain.ledger.booking import ID_PREFIX
from domain.orders.records import MICROSECONDS, SUBJECT_PREFIX
from domain.orders.suggestions import WITHIN_SECONDS


def digest(order: str) -> str:
    """SQL for a digest of all that the user states of an order."""
    stated = ", ".join(f"{order}.{name}" for name in FIELDS.split(", "))
    return f"digest_of(ROW({stated})::text)"


def _is_retired(id_: str, stated: str) -> str:
    return f"""EXISTS (SELECT FROM retired_named('{REFERENCE}' || {id_})
                       WHERE orders = {stated} OFFSET 0)"""


IS_REPEAT = _is_retired("given.id", digest("given"))  # it has retired, just as it is now stated


def _reached(names: str) -> str:
    """`names` gives a name, and whether an order has it.

    Any number of payments may share a reference that is no order's, and those are not reached.
    """
    return f"""
        SELECT DISTINCT p.id FROM ({names}) named (name, is_orders), LATERAL (
            SELECT name COLLATE "C", true UNION ALL SELECT '{REFERENCE}' || name, is_orders
            UNION ALL SELECT payment_ref, true FROM (
                SELECT id, connection FROM invoices WHERE id = name
                UNION ALL SELECT id, connection FROM invoices WHERE number = name COLLATE "default"
                UNION ALL SELECT id, connection FROM invoices
                          WHERE reference = name COLLATE "default"
            ) i JOIN invoice_payments paid ON (invoice, paid.connection) = (i.id, i.connection)
            WHERE EXISTS (SELECT FROM invoices) OFFSET 0
        ) meant (wanted, is_any), retired_named(wanted) p
        WHERE name IS NOT NULL AND (is_any OR p.orders IS NOT NULL)"""


async def _by_index(db: Db, query: str, *arguments: object) -> list[Any]:
    async with planned_without(db, "seqscan"):
        return await fetch_column(db, query, *arguments)


async def reached_from(db: Db, names: Mapping[str, bool]) -> list[int]:
    """`names` says of each whether an order has it."""
    given = "SELECT * FROM unnest($1::text[], $2::boolean[])"
    return await _by_index(db, _reached(given), list(names), list(names.values()))


async def reached_from_changes(db: Db, since: Mapping[str, int]) -> list[int]:
    """From the payments and invoices that have changed since each connection's epoch."""
    changed = """
        SELECT name, false FROM (SELECT name AS of_connection FROM connections) c,
            LATERAL (SELECT coalesce(($1::jsonb ->> of_connection)::bigint, 0) AS since) s,
            LATERAL (
                SELECT reference FROM payments WHERE epoch >= since AND connection = of_connection
                UNION ALL SELECT unnest(ARRAY[id, number, reference]) COLLATE "default"
                FROM invoices WHERE epoch >= since AND connection = of_connection OFFSET 0
            ) changed (name)"""
    return await _by_index(db, _reached(changed), since)


async def reached_from_stated(db: Db, stated: str, *arguments: object) -> list[int]:
    """`stated` is a query for orders. Those that say nothing new reach nothing."""
    query = f"""
        WITH news AS MATERIALIZED (
            SELECT id, reference, payment_ids FROM ({stated}) given
            WHERE (SELECT {digest("o")} FROM orders o WHERE o.id = given.id)
                  IS DISTINCT FROM {digest("given")} AND NOT {IS_REPEAT}
        ), linked AS (SELECT name FROM news, string_to_table(payment_ids, ' ') AS name)
        {
        _reached('''SELECT unnest(ARRAY[id COLLATE "C", reference COLLATE "C"]), true FROM news
                     UNION ALL SELECT name, true FROM linked
                     UNION ALL SELECT payment_ref, true FROM linked JOIN requests ON id = name''')
    }
        UNION SELECT id FROM linked JOIN retired_payments
        ON id = substring(name FROM '^{ID_PREFIX}([0-9]{{1,18}})$')::bigint"""
    return await _by_index(db, query, *arguments)


async def repeats_among(db: Db, stated: str, *arguments: object) -> list[str]:
    return await _by_index(db, f"SELECT id FROM ({stated}) given WHERE {IS_REPEAT}", *arguments)


async def settled_as_stated(db: Db, names: Collection[str], findings: str) -> dict[str, int]:
    """By id, the digests of those orders that none of `findings` is about."""
    query = f"""SELECT id, {digest("o")} FROM orders o WHERE id = ANY($1) AND id NOT IN (
                    SELECT merchant_reference FROM {findings} AND merchant_reference IS NOT NULL)"""
    return {row[0]: row[1] for row in await db.fetch(query, list(names))}


async def retired_as_stated(db: Db, digests: Mapping[str, int]) -> list[str]:
    query = f"""SELECT name FROM unnest($1::text[], $2::bigint[]) AS given (name, stated)
                WHERE {_is_retired("name", "stated")}"""
    return await _by_index(db, query, list(digests), list(digests.values()))


async def with_findings(db: Db, ids: Collection[str]) -> list[tuple[str, bool]]:
    """Those with a finding that has not retired, each with whether one is open."""
    query = f"""SELECT merchant_reference, bool_or(state = 'open') FROM findings
                WHERE merchant_reference = ANY($1) AND state IN ('open', 'resolved')
                  AND subject ^@ '{SUBJECT_PREFIX}' AND retired_with IS NULL GROUP BY 1"""
    return [(row[0], row[1]) for row in await db.fetch(query, list(ids))]


async def files_to_compare(db: Db, start: int) -> list[int]:
    """Those with orders, or with payments that may need one. Orders cover the time from `start`."""
    query = f"""SELECT id FROM retired_files f WHERE extract(epoch FROM last_day + 2) >= $1::bigint
                OR EXISTS (SELECT FROM retired_payments p WHERE {IN_FILE} AND orders IS NOT NULL)
                ORDER BY id"""
    return await fetch_column(db, query, start)


async def files_to_suggest(db: Db, order_id: str | None) -> list[int]:
    """Those with a payment that has no order, and may be suggested for this or any unpaid one."""
    query = f"""
        SELECT DISTINCT file_id FROM findings f JOIN retired_payments p ON p.id = retired_with
        WHERE retired_with IS NOT NULL AND kind = '{FindingKind.ORDER_MISSING}' AND EXISTS (
            SELECT FROM orders o WHERE {IS_UNPAID} AND o.currency = f.currency AND amount >= ours
               AND abs(created_at / {MICROSECONDS} - extract(epoch FROM sold_on))
                   <= {WITHIN_SECONDS + 2 * DAY}) ORDER BY 1"""
    return await fetch_column(db, query, order_id)
