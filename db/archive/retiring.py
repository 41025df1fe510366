"""Which payments may retire, and taking their rows out of the database."""

from collections.abc import Collection, Sequence
from datetime import date, timedelta
from hashlib import sha256

from asyncpg import Record

from db.access.keyring import Keyring
from db.archive.retired import EVIDENCE, REFERENCE, moving
from db.evidence.row_classes import CLASSES
from db.ledger.calendar import day_of
from db.ledger.journals import TRUE_DAY
from db.postgres.pool import (
    LARGE_WORK_MEM,
    Db,
    count_of,
    fetch_column,
    fetch_value,
    planned_without,
)
from db.settlement.batches import IS_OR_WAS_OURS, OUR_PAYABLE
from domain.delivery.inbox import Reason
from domain.evidence.reports import RowKind, Source
from domain.ledger.position import Status
from domain.ledger.seller_shares import APPLICATION_FEE, TRANSFER

_BEGAN_ON = day_of("to_timestamp(began_at)")
# Whatever one of these names stays, since their pages and sums read the payment beside them.
_NAMED_BY_REF = {
    "watched": "ref",
    """(SELECT * FROM requests
        WHERE state NOT IN ('approved', 'declined') OR kind = 'reversal') r""": "payment_ref",
    "disputes": "payment_ref",
    "transfers": "payment_ref",
    "splits": "ref",
    "split_expectations": "subject",
    "platform_shares": "ref",
    "transfer_groups": "ref",
    "transfer_groups g": "g.name",
    "(SELECT * FROM findings WHERE state <> 'closed' OR resolved_by IS NOT NULL) f": "provider_ref",
    "(SELECT * FROM deliveries WHERE state = 'dead') d": "payment_ref",
}
_IS_UNNAMED = " AND ".join(
    f"NOT EXISTS (SELECT FROM {table} WHERE {column} = n.name AND connection = $1)"
    for table, column in _NAMED_BY_REF.items()
)
_IS_NOT_OWED = " AND ".join(
    f"NOT EXISTS (SELECT FROM {table} WHERE payment_id = p.id)"
    for table in ("withheld", "written_off", "handed_over", "staying")
)
_PAID_FROM = f"""accounts a
    WHERE {OUR_PAYABLE} AND merchant IN (SELECT id FROM merchants WHERE {IS_OR_WAS_OURS})"""
_BATCH_IS_UNPAID = """s.state <> 'nothing_due' AND NOT EXISTS (
    SELECT FROM payouts WHERE settlement_id = s.id AND state = 'paid')"""
_UNUSUAL_ROWS = [RowKind.OTHER, RowKind.TRANSFER, RowKind.APPLICATION_FEE, RowKind.PAYOUT]
# $1 is the connection, $2 the last day that may leave, and $3 the payments to consider.
_MAY_RETIRE = f"""
    SELECT p.id FROM payments p JOIN connections c ON c.name = $1
    WHERE p.id = ANY($3) AND p.epoch < c.checked_epoch
      AND '{Source.SETTLEMENT}' = ANY(c.checked_sources)
      AND c.redate_below IS NULL AND c.reread_below IS NULL
      AND NOT EXISTS (SELECT FROM deliveries_to_reread) AND NOT EXISTS (SELECT FROM order_periods)
      AND NOT EXISTS (SELECT FROM imports WHERE connection = $1 AND NOT checked)
      AND NOT EXISTS (SELECT FROM stated_balances WHERE connection = $1)
      AND NOT (troubled OR provider_pays) AND reserve = 0 AND status <> '{Status.PENDING}'
      AND (status <> '{Status.AUTHORIZED}' OR to_timestamp(coalesce(lapses_at, 0)) < $2::date)
      AND {_IS_NOT_OWED}
      AND NOT EXISTS (  -- as when a later batch than its entries' frees what was withheld
          SELECT FROM settlement_lines l JOIN settlements s ON s.id = l.settlement_id
          WHERE l.payment_id = p.id AND {_BATCH_IS_UNPAID} OFFSET 0)
      AND NOT EXISTS (SELECT FROM leaving_names n WHERE n.payment_id = p.id AND NOT ({_IS_UNNAMED}))
      AND NOT EXISTS (
          SELECT FROM leaving_deliveries l JOIN deliveries d USING (id)
          WHERE l.payment_id = p.id AND (
              d.state NOT IN ('applied', 'duplicate')
              OR (SELECT true FROM delivery_bodies WHERE id = d.id)) OFFSET 0)
      AND NOT EXISTS (
          SELECT FROM entries e JOIN journals j ON (j.merchant, j.id) = (e.merchant, e.journal_id)
          WHERE e.payment_id = p.id AND (
              effective_on > $2 OR j.id > (SELECT coalesce(max(last_journal), 0) FROM day_totals)
              OR line IN ('{TRANSFER}', '{APPLICATION_FEE}')
              OR e.account_id IN (SELECT id FROM {_PAID_FROM}) AND seq > coalesce(
                  (SELECT paid_through FROM unpaid WHERE account_id = e.account_id), 0)) OFFSET 0)
      AND NOT EXISTS (
          SELECT FROM rows_of_payment($1, p.ref) r
          WHERE {day_of("at")} > $2 OR kind = ANY($4)
             OR label IN (SELECT label FROM {CLASSES} classed) OFFSET 0)
    ORDER BY p.id"""
# How far the batches of each account that we pay from are all paid.
_UNPAID = f"""
    SELECT a.id AS account_id, coalesce((
        SELECT coalesce(min(from_seq) FILTER (WHERE {_BATCH_IS_UNPAID}), max(to_seq))
        FROM settlements s WHERE account_id = a.id AND NOT restored
    ), 0) AS paid_through FROM {_PAID_FROM}"""

# Each table's rows `t` about the payments `p`. The ledger's leave through `retire_journals`.
_PAYMENTS = "(SELECT id, ref, connection FROM payments WHERE id = ANY($1)) p"
_ROWS = {
    **{
        table: (
            f"{_PAYMENTS}, LATERAL (SELECT * FROM {table}_of(p.connection, p.ref) OFFSET 0) r",
            "(t.key, t.connection) = (r.key, r.connection)",
        )
        for table in EVIDENCE
    },
    "aliases": (
        f"{_PAYMENTS} JOIN leaving_names n ON n.payment_id = p.id",
        "(t.alias, t.connection, t.ref) = (n.name, p.connection, p.ref)",
    ),
    **dict.fromkeys(
        ("archived_bodies", "deliveries"),
        (f"{_PAYMENTS} JOIN leaving_deliveries l ON l.payment_id = p.id", "t.id = l.id"),
    ),
    "payments": (_PAYMENTS, "t.id = p.id"),
}
_LEDGER_ROWS = {
    "entries": (_PAYMENTS, "t.payment_id = p.id"),
    "journals": (
        f"""{_PAYMENTS}, LATERAL (
            SELECT DISTINCT merchant, journal_id FROM entries WHERE payment_id = p.id) e""",
        "(t.merchant, t.id) = (e.merchant, e.journal_id)",
    ),
}
_BY_KEY = ("seqscan", "hashjoin", "mergejoin")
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


async def forget_ignored(db: Db, last: date, most: int) -> int:
    """Delete old deliveries of the types that never move money, if a file has their bodies.

    Sent again, one is ignored again. Types that the settings ignored may yet be redriven, and stay.
    """
    status = await db.execute(
        f"""WITH forgotten AS (
                DELETE FROM deliveries WHERE id = ANY(ARRAY(
                    SELECT id FROM deliveries d
                    WHERE state = 'ignored' AND reason = '{Reason.MOVES_NO_MONEY}'
                      AND id <= (SELECT last_delivery_before($1::date))
                      AND id NOT IN (SELECT id FROM deliveries_to_reread)
                      AND (SELECT true FROM archived_bodies WHERE id = d.id)
                      AND (SELECT true FROM delivery_bodies WHERE id = d.id) IS NULL
                      AND NOT EXISTS (
                          SELECT FROM rules,
                              json_array_elements_text(body::json -> 'ignored_prefixes') prefix
                          WHERE rules.id = rules_id AND starts_with(event_type, prefix))
                    LIMIT $2 FOR UPDATE SKIP LOCKED
                )) RETURNING id
            ) DELETE FROM archived_bodies WHERE id = ANY(ARRAY(TABLE forgotten))""",
        last,
        most,
    )
    return count_of(status)


async def plan(
    db: Db, connection: str, last: date, staying: Collection[str], *, own_account_only: bool
) -> None:
    """Fill this session's temporary tables with what is old enough, and what holds it back.

    `staying` are the provider's ids of further payments that must stay.
    """
    await db.execute(
        f"""{LARGE_WORK_MEM}; DROP TABLE IF EXISTS pg_temp.leaving, pg_temp.leaving_names,
                pg_temp.leaving_deliveries, pg_temp.staying, pg_temp.unpaid"""
    )
    await db.execute(
        f"""CREATE TEMP TABLE leaving AS SELECT id, ref FROM payments
            WHERE connection = $1 AND began_at > 0 AND {_BEGAN_ON} <= $2
              AND (account = '' OR NOT $3) AND ref NOT IN (SELECT unnest($4::text[]))""",
        *(connection, last, own_account_only, list(staying)),
    )
    await db.execute("ALTER TABLE leaving ADD PRIMARY KEY (id); ANALYZE leaving")
    await db.execute(
        """CREATE TEMP TABLE leaving_names AS SELECT id AS payment_id, ref AS name FROM leaving
           UNION SELECT id, alias FROM leaving JOIN aliases USING (ref) WHERE connection = $1""",
        connection,
    )
    await db.execute("CREATE INDEX ON leaving_names (payment_id); ANALYZE leaving_names")
    await db.execute(
        """CREATE TEMP TABLE leaving_deliveries AS SELECT payment_id, id
           FROM leaving_names JOIN deliveries ON payment_ref = name
           WHERE connection = $1 AND state <> 'ignored'""",
        connection,
    )
    # An anchor names each account's last entry, and a month's file each entry's previous hash.
    await db.execute(
        """CREATE TEMP TABLE staying AS
            SELECT (SELECT payment_id FROM entries
                    WHERE (merchant, account_id, seq) = (last.merchant, last.id, last.seq))
            FROM (
                SELECT merchant, id, seq FROM accounts
                UNION ALL SELECT merchant, account_id, seq - 1 FROM (
                    SELECT e.merchant, account_id, seq,
                           lag(seq) OVER (PARTITION BY account_id ORDER BY seq) AS previous
                    FROM entries e JOIN journals j ON (j.merchant, j.id) = (e.merchant, journal_id)
                    WHERE effective_on > $1
                ) unarchived WHERE previous IS DISTINCT FROM seq - 1
            ) last""",
        await archived_through(db),
    )
    await db.execute(
        f"""CREATE INDEX ON leaving_deliveries (payment_id); CREATE INDEX ON staying (payment_id);
            CREATE TEMP TABLE unpaid AS {_UNPAID}; CREATE INDEX ON unpaid (account_id);
            ANALYZE leaving_deliveries, staying, unpaid"""
    )


async def planned(db: Db, after: int, most: int) -> list[int]:
    query = "SELECT id FROM leaving WHERE id > $1 ORDER BY id LIMIT $2"
    return await fetch_column(db, query, after, most)


async def may_retire(db: Db, connection: str, last: date, ids: Sequence[int]) -> list[int]:
    async with planned_without(db, "seqscan"):
        return await fetch_column(db, _MAY_RETIRE, connection, last, ids, _UNUSUAL_ROWS)


def _sorted(rows: Sequence[Record]) -> list[RetiredRow]:
    return sorted(map(tuple, rows))


async def rows_of(db: Db, ids: Sequence[int]) -> list[RetiredRow]:
    query = " UNION ALL ".join(
        f"SELECT p.id, '{table}', row_to_json(t)::text FROM {table} t, {others} WHERE {matches}"
        for table, (others, matches) in (_ROWS | _LEDGER_ROWS).items()
    )
    async with planned_without(db, *_BY_KEY):
        return _sorted(await db.fetch(query, ids))


async def lock(db: Db, connection: str) -> None:
    """Wait for a comparison, then stop the connection's work. Raises LockNotAvailableError.

    Deliveries queue behind each of the last two locks, so neither is waited for long.
    """
    await db.execute("SELECT pg_advisory_xact_lock(hashtext('comparing ' || $1))", connection)
    await db.execute("SET LOCAL lock_timeout = '400ms'")
    await db.execute("SELECT pg_advisory_xact_lock(hashtext('retiring ' || $1))", connection)
    await db.execute("SELECT FROM connections WHERE name = $1 FOR NO KEY UPDATE", connection)


async def note_retired(db: Db, connection: str, ids: Sequence[int], file_id: int) -> None:
    """Call it while their rows are still there."""
    payments = "(SELECT * FROM payments WHERE id = ANY($1))"
    async with planned_without(db, "seqscan"):
        await db.execute(
            f"""WITH narrow AS (
                    INSERT INTO retired_payments
                    SELECT id, $2, CASE WHEN captured > 0 THEN {_BEGAN_ON} END, ARRAY(
                        SELECT digest_of(name) FROM leaving_names WHERE payment_id = p.id
                        UNION SELECT digest_of('{REFERENCE}' || reference)
                              WHERE reference IS NOT NULL
                        -- A run also looks among these for the id by which a report names it.
                        UNION SELECT digest_of(name) FROM listed_rows_of($3, p.ref),
                                     regexp_replace(key, '^authorization:', '') name
                              WHERE strpos(name, ':') = 0
                    ) FROM {payments} p
                )
                INSERT INTO retired_files
                SELECT $2, $3, min(least(day, moved_on)), max(day),
                       int8range(min(id), max(id), '[]'),
                       CASE WHEN count(journal) = 0 THEN 'empty'
                            ELSE int8range(min(journal), max(journal), '[]') END,
                       array_remove(array_agg(DISTINCT of_merchant), NULL)
                FROM {payments} p, LATERAL (
                    SELECT {_BEGAN_ON}, NULL::date, NULL::bigint, p.merchant
                    UNION ALL SELECT effective_on, {TRUE_DAY}, j.id, j.merchant FROM entries e
                    JOIN journals j ON (j.merchant, j.id) = (e.merchant, e.journal_id)
                    WHERE e.payment_id = p.id
                    UNION ALL SELECT {day_of("at")}, NULL, NULL, NULL
                    FROM rows_of_payment($3, p.ref) OFFSET 0
                ) moved (day, moved_on, journal, of_merchant) ON CONFLICT DO NOTHING""",
            ids,
            file_id,
            connection,
        )


async def remove(db: Db, ids: Sequence[int], permit: bytes) -> list[RetiredRow]:
    """Delete what `rows_of` lists, and return what was deleted."""
    async with moving(db), planned_without(db, *_BY_KEY):
        removed = await db.fetch("SELECT * FROM retire_journals($1, $2)", ids, permit)
        for table, (others, matches) in _ROWS.items():
            removed += await db.fetch(
                f"""DELETE FROM {table} t USING {others} WHERE {matches}
                    RETURNING p.id, '{table}', row_to_json(t)::text""",
                ids,
            )
    return _sorted(removed)
