"""Take retiring payments' rows out of the database, and note what is kept of them."""

from collections.abc import Sequence
from datetime import date, timedelta
from hashlib import sha256
from typing import Any

from msgspec import json

from db.access.keyring import Keyring
from db.accounting.proof_of_cash import JOURNAL_BY_KEY
from db.archive.leaving import BEGAN_ON, BY_KEY, ENTRIES, INVOICES, REQUESTS
from db.archive.orders import digest
from db.archive.retired import EVIDENCE, REFERENCE, moving
from db.ledger.calendar import day_of
from db.ledger.journals import TRUE_DAY
from db.postgres.pool import Db, fetch_mapping, fetch_value, planned_without
from domain.orders.records import MICROSECONDS, ORDERS, SUBJECT_PREFIX

# Each table's rows `t` about the payments `p`. The ledger's leave through `retire_journals`.
_PAYMENTS = "(SELECT id, ref, connection FROM payments WHERE id = ANY($1)) p"


def _with(planned: str) -> str:
    return f"{_PAYMENTS} JOIN leaving_{planned} l ON l.payment_id = p.id"


_ROWS = [
    *(
        (
            table,
            f"{_PAYMENTS}, LATERAL (SELECT * FROM {table}_of(p.connection, p.ref) OFFSET 0) r",
            "(t.key, t.connection) = (r.key, r.connection)",
        )
        for table in EVIDENCE
    ),
    (
        "report_rows",
        _with("rows"),
        "(t.key, t.connection) = (l.key, p.connection) AND t.payment_ref IS NULL",
    ),
    (
        "split_expectations",
        f"{_PAYMENTS}, LATERAL (SELECT p.ref UNION SELECT r.id FROM {REQUESTS}) s (subject)",
        "(t.subject, t.connection) = (s.subject, p.connection)",
    ),
    ("attempts", f"{_PAYMENTS}, {REQUESTS}", "t.request = r.id"),
    ("requests", f"{_PAYMENTS}, {REQUESTS}", "t.id = r.id"),
    *(
        (table, f"{_PAYMENTS}, {INVOICES}", f"(t.{column}, t.connection) = (i.id, p.connection)")
        for table, column in (("invoices", "id"), ("invoice_payments", "invoice"))
    ),
    ("disputes", _with("names"), "(t.payment_ref, t.connection) = (l.name, p.connection)"),
    ("aliases", _with("names"), "(t.alias, t.connection, t.ref) = (l.name, p.connection, p.ref)"),
    *(
        (table, _PAYMENTS, f"(t.{column}, t.connection) = (p.ref, p.connection)")
        for table, column in (
            *(("splits", "ref"), ("transfers", "payment_ref")),
            *(("platform_shares", "ref"), ("transfer_groups", "ref")),
        )
    ),
    ("order_payments", _with("orders"), "t.order_id = l.id"),
    ("orders", _with("orders"), "t.id = l.id"),
    ("archived_bodies", _with("deliveries"), "t.id = l.id"),
    ("deliveries", _with("deliveries"), "t.id = l.id"),
    ("payments", _PAYMENTS, "t.id = p.id"),
]
_LEDGER_ROWS = [
    ("entries", _with("ids"), "t.payment_id = l.id"),
    ("entries", _with("journals"), "t.journal_id = l.id AND t.payment_id IS NULL"),
    (
        "journals",
        f"""{_with("ids")}, LATERAL (
            SELECT DISTINCT merchant, journal_id FROM entries WHERE payment_id = l.id) e""",
        "(t.merchant, t.id) = (e.merchant, e.journal_id)",
    ),
    ("journals", _with("journals"), "(t.merchant, t.id) = (l.merchant, l.id)"),
]
_ORDERS = "(SELECT o.* FROM leaving_orders l JOIN orders o USING (id) WHERE payment_id = p.id) o"
# The digests of all that the payment `p` is looked for by. Each takes room for good, so ids that a
# payment often has as its reference too are given the form of one.
_NAMES = f"""
    SELECT digest_of(name) FROM leaving_names WHERE payment_id = p.id
    UNION SELECT digest_of('{REFERENCE}' || reference) WHERE reference IS NOT NULL
    -- A run also looks among these for the id by which a report names it.
    UNION SELECT digest_of(name) FROM listed_rows_of($3, p.ref),
                 regexp_replace(key, '^authorization:', '') name WHERE strpos(name, ':') = 0
    UNION SELECT digest_of(name) FROM {_ORDERS}, LATERAL (
              SELECT '{REFERENCE}' || unnest(ARRAY[o.id, o.reference])
              UNION SELECT unnest(ARRAY[name, ref]) FROM order_payments WHERE order_id = o.id
          ) called (name) WHERE name IS NOT NULL
    UNION SELECT digest_of(d.ref) FROM leaving_names n, LATERAL (
              SELECT ref FROM disputes WHERE (payment_ref, connection) = (n.name, $3) OFFSET 0
          ) d WHERE n.payment_id = p.id
    UNION SELECT digest_of(name) FROM {REQUESTS}, names_of_key(r.merchant, idempotency_key) of_key,
          LATERAL (
              SELECT '{REFERENCE}' || r.id
              UNION SELECT of_key[3] WHERE '{REFERENCE}' || r.id <> ALL(of_key)
          ) called (name) WHERE name IS NOT NULL
    UNION SELECT digest_of(name) FROM {INVOICES}, LATERAL (
              SELECT unnest(ARRAY[id, '{REFERENCE}' || number, '{REFERENCE}' || reference])
              FROM invoices WHERE (id, connection) = (i.id, p.connection) OFFSET 0
          ) called (name) WHERE name IS NOT NULL"""
RetiredRow = tuple[int, str, str]  # the payment's id, a table, and one of its rows as JSON


async def allow(db: Db, keep_for: timedelta | None) -> None:
    """Record how old the ledger's rows must be to leave. It does nothing, unless as the owner."""
    if await db.fetchval("SELECT has_table_privilege('retirement', 'UPDATE')"):
        query = "UPDATE retirement SET keep_for = $1 WHERE keep_for IS DISTINCT FROM $1"
        await db.execute(query, keep_for)


async def is_allowed(db: Db, keep_for: timedelta) -> bool:
    return bool(await db.fetchval("SELECT keep_for <= $1 FROM retirement", keep_for))


async def permit(db: Db, keyring: Keyring) -> bytes:
    """What `remove` must show, so that the role's password alone removes nothing."""
    secret = await keyring.secret_for(db, "retiring")
    await db.execute("SELECT register_permit($1)", sha256(secret).digest())
    return secret


async def archived_through(db: Db) -> date | None:
    query = "SELECT (max(month) + interval '1 month')::date - 1 FROM archive_files"
    return await fetch_value(db, query)


def _sorted(rows: Sequence[Any]) -> list[RetiredRow]:
    return sorted(map(tuple, rows))


async def rows_of(db: Db, ids: Sequence[int]) -> list[RetiredRow]:
    query = " UNION ALL ".join(
        f"SELECT p.id, '{table}', row_to_json(t)::text FROM {table} t, {others} WHERE {matches}"
        for table, others, matches in _ROWS + _LEDGER_ROWS
    )
    async with planned_without(db, *BY_KEY):
        return _sorted(await db.fetch(query, ids))


async def lock(db: Db, connection: str) -> None:
    """Wait for comparisons, then stop the connection's work. Raises LockNotAvailableError.

    Deliveries queue behind each of the last two locks, so neither is waited for long.
    """
    await db.execute("SELECT pg_advisory_xact_lock(hashtext('comparing ' || $1))", connection)
    await db.execute("SELECT pg_advisory_xact_lock(hashtext('comparing orders'))")
    await db.execute("SET LOCAL lock_timeout = '400ms'")
    await db.execute("SELECT pg_advisory_xact_lock(hashtext('retiring ' || $1))", connection)
    await db.execute("SELECT FROM connections WHERE name = $1 FOR NO KEY UPDATE", connection)


async def note_retired(db: Db, connection: str, ids: Sequence[int], file_id: int) -> None:
    """Call it while their rows are still there."""
    payments = "(SELECT * FROM payments WHERE id = ANY($1))"
    async with planned_without(db, *BY_KEY):
        await db.execute(
            f"""WITH narrow AS (
                    INSERT INTO retired_payments
                    SELECT id, $2, CASE WHEN captured > 0 THEN {BEGAN_ON} END,
                    packed(ARRAY({_NAMES})),
                    (SELECT first FROM leaving_together WHERE payment_id = p.id),
                    (SELECT bit_xor({digest("o")}) FROM {_ORDERS}) FROM {payments} p
                )
                INSERT INTO retired_files
                SELECT $2, $3, min(least(day, moved_on)), max(day),
                       int8range(min(id), max(id), '[]'),
                       CASE WHEN count(journal) = 0 THEN 'empty'
                            ELSE int8range(min(journal), max(journal), '[]') END,
                       array_remove(array_agg(DISTINCT of_merchant), NULL), ARRAY(
                           SELECT digest_of(identity) >> 32
                           FROM leaving_deliveries JOIN deliveries USING (id)
                           WHERE payment_id = ANY($1))
                FROM {payments} p, LATERAL (
                    SELECT {BEGAN_ON}, NULL::date, NULL::bigint, p.merchant
                    UNION ALL SELECT NULL, NULL, NULL, r.merchant FROM {REQUESTS}
                    UNION ALL SELECT effective_on, {TRUE_DAY}, j.id, j.merchant
                    FROM {ENTRIES}, {JOURNAL_BY_KEY}
                    UNION ALL SELECT {day_of(f"to_timestamp(created_at / {MICROSECONDS})")},
                                     NULL, NULL, NULL FROM {_ORDERS}
                    UNION ALL SELECT {day_of("at")}, NULL, NULL, NULL FROM leaving_rows l
                    JOIN report_rows r ON (r.key, r.connection) = (l.key, $3)
                    WHERE payment_id = p.id
                    UNION ALL SELECT {day_of("at")}, NULL, NULL, NULL
                    FROM rows_of_payment($3, p.ref) OFFSET 0
                ) moved (day, moved_on, journal, of_merchant) ON CONFLICT DO NOTHING""",
            ids,
            file_id,
            connection,
        )
        await _mark_findings(db, connection, ids)


async def _mark_findings(db: Db, connection: str, ids: Sequence[int]) -> None:
    await db.execute(
        f"""UPDATE findings f SET retired_with = about.payment_id FROM (
                SELECT payment_id, id FROM leaving_names JOIN findings ON provider_ref = name
                WHERE payment_id = ANY($1) AND connection = $2 AND state = 'resolved'
                UNION ALL SELECT payment_id, f.id FROM leaving_orders o JOIN findings f
                ON (subject, connection) = ('{SUBJECT_PREFIX}' || o.id, '{ORDERS}')
                WHERE state <> 'closed'
            ) about WHERE f.id = about.id""",
        ids,
        connection,
    )


def _journal_of(table: str, row: str) -> int:
    return int(json.decode(row)["id" if table == "journals" else "journal_id"])


async def remove(db: Db, ids: Sequence[int], permit: bytes) -> list[RetiredRow]:
    """Delete what `rows_of` lists, and return what was deleted."""
    async with moving(db), planned_without(db, *BY_KEY):
        query = "SELECT id, payment_id FROM leaving_{} WHERE payment_id = ANY($1)"
        by_id: dict[int, int] = await fetch_mapping(db, query.format("ids"), ids)
        by_journal: dict[int, int] = await fetch_mapping(db, query.format("journals"), ids)
        query = "SELECT * FROM retire_journals($1, $2, $3)"
        removed: list[Any] = [
            (by_id[payment] if payment else by_journal[_journal_of(table, row)], table, row)
            for payment, table, row in await db.fetch(query, list(by_id), permit, list(by_journal))
        ]
        for table, others, matches in _ROWS:
            removed += await db.fetch(
                f"""DELETE FROM {table} t USING {others} WHERE {matches}
                    RETURNING p.id, '{table}', row_to_json(t)::text""",
                ids,
            )
    return _sorted(removed)
