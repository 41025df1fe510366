"""Which payments may retire. The answers rest on temporary tables, which `plan` fills."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime

from db.accounting.proof_of_cash import JOURNAL_BY_KEY
from db.disputes import is_open
from db.ledger.calendar import day_of
from db.payment.requests import OPEN
from db.postgres.pool import LARGE_WORK_MEM, Db, fetch_column, fetch_mapping, planned_without
from db.settlement.batches import IS_OR_WAS_OURS, OUR_PAYABLE
from db.splits.listings import UNRESOLVED
from domain.delivery.inbox import Reason
from domain.evidence.reports import RowKind, Source
from domain.findings.kinds import FindingKind
from domain.ledger.journals import Account
from domain.ledger.position import Status
from domain.ledger.seller_shares import APPLICATION_FEE, TRANSFER
from domain.orders.records import MICROSECONDS, ORDERS, SUBJECT_PREFIX
from domain.payment.requests import RequestKind
from domain.splits.legs import SplitState, Step
from domain.splits.platform_share import MEMO_OF_SHARE

BEGAN_ON = day_of("to_timestamp(began_at)")
# The entries `e` that leave with the payment `p`: its own, those of what was merged into it, and
# those of its legs and shares.
ENTRIES = """LATERAL (
    SELECT e.* FROM leaving_ids l, LATERAL (
        SELECT * FROM entries WHERE payment_id = l.id OFFSET 0) e WHERE l.payment_id = p.id
    UNION ALL SELECT e.* FROM leaving_journals l, LATERAL (
        SELECT * FROM entries WHERE journal_id = l.id AND payment_id IS NULL OFFSET 0
    ) e WHERE l.payment_id = p.id OFFSET 0) e"""
# The requests `r` that name the payment `p`, and those that followed from them.
REQUESTS = """LATERAL (
    SELECT DISTINCT ON (r.id) r.* FROM leaving_names n, LATERAL (
        SELECT * FROM requests WHERE (payment_ref, connection) = (n.name, p.connection) OFFSET 0
    ) own, LATERAL (SELECT own.* UNION ALL SELECT * FROM requests WHERE parent = own.id OFFSET 0) r
    WHERE n.payment_id = p.id) r"""
# The invoices `i` that no payment but `p` paid.
INVOICES = """LATERAL (
    SELECT DISTINCT invoice AS id FROM leaving_names n, LATERAL (
        SELECT invoice FROM invoice_payments
        WHERE (payment_ref, connection) = (n.name, p.connection) OFFSET 0
    ) own WHERE n.payment_id = p.id AND NOT EXISTS (
        SELECT FROM invoice_payments WHERE (invoice, connection) = (own.invoice, p.connection)
           AND payment_ref NOT IN (SELECT name FROM leaving_names WHERE payment_id = p.id) OFFSET 0)
    ) i"""
_TEMPORARY = (
    *("leaving", "leaving_names", "leaving_deliveries", "leaving_journals", "leaving_rows"),
    *("leaving_ids", "leaving_together", "leaving_orders", "staying", "unpaid"),
)
_LARGEST_GROUP = 1000
_MOST_IGNORED_EACH = 100  # this bounds the size of a file
BY_KEY = ("seqscan", "hashjoin", "mergejoin")  # the plans that would read whole tables

_HAS_NO_FAULT = f"state IN ('{SplitState.VERIFIED}', '{SplitState.UNVERIFIED}')"
# A transfer that is short, too large or for no charge is set against its seller's other money.
_SPLIT_IS_FINAL = f"""
    covered = 0 AND {day_of("to_timestamp(s.at)")} <= $2 AND CASE WHEN step = '{Step.TRANSFER}'
        THEN amount IS NOT NULL AND {_HAS_NO_FAULT} ELSE {_HAS_NO_FAULT} OR NOT {UNRESOLVED} END"""
# A payment that differs is accepted once a person has resolved that, and time cannot change it.
_IS_ACCEPTED = """
    EXISTS (SELECT FROM final_judgements WHERE (ref, connection) = (w.ref, $1)) AND EXISTS (
        SELECT FROM findings WHERE (provider_ref, connection, state) = (w.ref, $1, 'resolved'))"""
# A payment stays while one of these has a row of its connection that names it.
_UNFINISHED = (
    f"watched w WHERE ref = n.name AND NOT ({_IS_ACCEPTED})",
    f"disputes d WHERE payment_ref = n.name AND {is_open('$5')}",
    f"splits s WHERE ref = n.name AND NOT ({_SPLIT_IS_FINAL})",
    "platform_shares WHERE ref = n.name AND amount IS DISTINCT FROM posted",
    # The other of two bookings is only found while both are here.
    f"""findings WHERE provider_ref = n.name
        AND (state = 'open' OR state = 'resolved' AND kind = '{FindingKind.DUPLICATE_LOCAL}')""",
    "deliveries WHERE payment_ref = n.name AND state = 'dead'",
)
_IS_UNFINISHED = " OR ".join(
    f"EXISTS (SELECT FROM {rows} AND connection = $1 OFFSET 0)" for rows in _UNFINISHED
)
_IS_NOT_OWED = " AND ".join(
    f"NOT EXISTS (SELECT FROM {table} WHERE payment_id = p.id)"
    for table in ("withheld", "written_off", "handed_over")
)
_PAID_FROM = f"""accounts a
    WHERE {OUR_PAYABLE} AND merchant IN (SELECT id FROM merchants WHERE {IS_OR_WAS_OURS})"""
_BATCH_IS_UNPAID = """s.state <> 'nothing_due' AND NOT EXISTS (
    SELECT FROM payouts WHERE settlement_id = s.id AND state = 'paid')"""
# A null among the changes stands for every name, and then none is NOT IN them.
_ORDERS_HAVE_SEEN = """
    NOT EXISTS (SELECT FROM order_periods) OR (
        SELECT p.epoch < checked AND NOT is_partial AND NOT EXISTS (
            SELECT FROM invoice_payments paid JOIN invoices i ON i.id = invoice
            WHERE payment_ref = p.ref AND i.connection = $1 AND i.epoch >= checked OFFSET 0
        ) FROM order_checks, LATERAL (SELECT (epochs ->> $1::text)::bigint AS checked) last_run
    ) AND p.ref NOT IN (SELECT name FROM order_changes)
      AND NOT EXISTS (SELECT FROM uncovered_payments WHERE ref = p.ref)"""
_UNUSUAL_ROWS = [RowKind.OTHER, RowKind.PAYOUT]
# $1 is the connection, $2 the last day that may leave, $3 the payments to consider, $5 the time.
_MAY_RETIRE = f"""
    SELECT p.ref, p.id FROM payments p JOIN connections c ON c.name = $1
    WHERE p.id = ANY($3) AND p.epoch < c.checked_epoch
      AND '{Source.SETTLEMENT}' = ANY(c.checked_sources)
      AND c.redate_below IS NULL AND c.reread_below IS NULL
      AND NOT EXISTS (SELECT FROM deliveries_to_reread)
      AND NOT EXISTS (SELECT FROM imports WHERE connection = $1 AND NOT checked)
      AND NOT troubled AND reserve = 0 AND status <> '{Status.PENDING}'
      AND (status <> '{Status.AUTHORIZED}' OR to_timestamp(coalesce(lapses_at, 0)) < $2::date)
      AND {_IS_NOT_OWED} AND ({_ORDERS_HAVE_SEEN})
      AND NOT EXISTS (SELECT FROM staying WHERE payment_id = p.id OFFSET 0)
      AND NOT EXISTS (  -- as when a later batch than its entries' frees what was withheld
          SELECT FROM settlement_lines l JOIN settlements s ON s.id = l.settlement_id
          WHERE l.payment_id = p.id AND {_BATCH_IS_UNPAID} OFFSET 0)
      AND NOT EXISTS (
          SELECT FROM leaving_names n WHERE n.payment_id = p.id AND ({_IS_UNFINISHED}) OFFSET 0)
      AND NOT EXISTS (  -- a reversal may be of a second charge, which shares the first's request
          SELECT FROM {REQUESTS}
          WHERE {OPEN} OR call_deadline IS NOT NULL OR kind = '{RequestKind.REVERSAL}' OFFSET 0)
      AND NOT EXISTS (
          SELECT FROM leaving_deliveries l JOIN deliveries d USING (id)
          WHERE l.payment_id = p.id AND (
              d.state NOT IN ('applied', 'duplicate', 'ignored')
              OR (SELECT true FROM delivery_bodies WHERE id = d.id)) OFFSET 0)
      AND NOT EXISTS (
          SELECT FROM {ENTRIES}, {JOURNAL_BY_KEY}
          WHERE effective_on > $2 OR j.id > (SELECT coalesce(max(last_journal), 0) FROM day_totals)
             OR e.payment_id IS NOT NULL AND line IN ('{TRANSFER}', '{APPLICATION_FEE}')
                AND e.account_id IN (SELECT id FROM accounts WHERE scope = $1
                                        AND name = '{Account.PROCESSOR_TRANSFERS}')
                AND seq > (  -- no run has yet set it against the provider's balance
                    SELECT coalesce(max(last_seq), 0) FROM transfer_entry_ranges
                    WHERE account_id = e.account_id)
             OR e.account_id IN (SELECT id FROM {_PAID_FROM}) AND seq > coalesce(
                 (SELECT paid_through FROM unpaid WHERE account_id = e.account_id), 0) OFFSET 0)
      AND NOT EXISTS (
          SELECT FROM rows_of_payment($1, p.ref) r
          WHERE {day_of("at")} > $2 OR kind = ANY($4) OFFSET 0)"""
# How far the batches of each account that we pay from are all paid.
_UNPAID = f"""
    SELECT a.id AS account_id, coalesce((
        SELECT coalesce(min(from_seq) FILTER (WHERE {_BATCH_IS_UNPAID}), max(to_seq))
        FROM settlements s WHERE account_id = a.id AND NOT restored
    ), 0) AS paid_through FROM {_PAID_FROM}"""
# Every charge of each transfer group that several share.
_GROUPS = """(
    SELECT name, ref FROM transfer_groups WHERE connection = $1
    UNION SELECT name, a.ref FROM transfer_groups g
          JOIN aliases a ON (alias, a.connection) = (name, g.connection) WHERE g.connection = $1)"""


async def plan(
    db: Db, connection: str, last: date, archived: date, staying: Collection[str]
) -> None:
    """Note what is old enough, what belongs to it, and what holds it back.

    `staying` are the provider's ids of further payments that must stay.
    """
    tables = ", ".join(f"pg_temp.{name}" for name in _TEMPORARY)
    await db.execute(f"{LARGE_WORK_MEM}; DROP TABLE IF EXISTS {tables}")
    await db.execute(
        f"""CREATE TEMP TABLE leaving AS SELECT id, ref, began_at FROM payments
            WHERE connection = $1 AND began_at > 0 AND {BEGAN_ON} <= $2
              AND ref NOT IN (SELECT unnest($3::text[]))""",
        *(connection, last, list(staying)),
    )
    await db.execute(
        """ALTER TABLE leaving ADD PRIMARY KEY (id), ADD UNIQUE (ref);
           CREATE INDEX ON leaving (began_at); ANALYZE leaving"""
    )
    await db.execute(
        f"""WITH shared AS {_GROUPS} DELETE FROM leaving WHERE ref IN (
                SELECT ref FROM shared WHERE name IN (
                    SELECT name FROM shared LEFT JOIN leaving USING (ref) GROUP BY 1
                    HAVING count(*) > least(count(id), {_LARGEST_GROUP})))""",
        connection,
    )
    await _plan_belongings(db, connection, last)
    await _plan_ignored(db, connection, last)
    # An anchor names each account's last entry, and a month's file each entry's previous hash.
    await db.execute(
        """CREATE TEMP TABLE staying AS
            SELECT coalesce(own.payment_id, l.payment_id) AS payment_id FROM (
                SELECT merchant, id, seq FROM accounts
                UNION ALL SELECT merchant, account_id, seq - 1 FROM (
                    SELECT e.merchant, account_id, seq,
                           lag(seq) OVER (PARTITION BY account_id ORDER BY seq) AS previous
                    FROM entries e JOIN journals j ON (j.merchant, j.id) = (e.merchant, journal_id)
                    WHERE effective_on > $1
                ) unarchived WHERE previous IS DISTINCT FROM seq - 1
            ) last CROSS JOIN LATERAL (
                SELECT payment_id, journal_id FROM entries
                WHERE (merchant, account_id, seq) = (last.merchant, last.id, last.seq) OFFSET 0
            ) e LEFT JOIN leaving_ids own ON own.id = e.payment_id
            LEFT JOIN leaving_journals l ON l.id = e.journal_id""",
        archived,
    )
    await db.execute(
        f"""CREATE TEMP TABLE unpaid AS {_UNPAID}; CREATE INDEX ON unpaid (account_id);
            CREATE INDEX ON staying (payment_id); ANALYZE staying, unpaid;
            CREATE TEMP TABLE leaving_together (payment_id bigint PRIMARY KEY, first bigint);
            CREATE TEMP TABLE leaving_orders (payment_id bigint, id text COLLATE "C");
            CREATE INDEX ON leaving_orders (payment_id)"""
    )


async def _plan_belongings(db: Db, connection: str, last: date) -> None:
    """No index leads from a payment to these, so each table is read once."""

    async def fill(table: str, query: str, *arguments: object) -> None:
        await db.execute(f"CREATE TEMP TABLE {table} AS {query}", *arguments)
        await db.execute(f"CREATE INDEX ON {table} (payment_id); ANALYZE {table}")

    await fill(
        "leaving_names",
        """SELECT id AS payment_id, ref AS name FROM leaving
           UNION SELECT id, alias FROM leaving JOIN aliases USING (ref) WHERE connection = $1""",
        connection,
    )
    await fill(
        "leaving_deliveries",
        """SELECT payment_id, id FROM leaving_names JOIN deliveries ON payment_ref = name
           WHERE connection = $1 AND state <> 'ignored'""",
        connection,
    )
    await fill(
        "leaving_ids",
        """SELECT id AS payment_id, id FROM leaving
           UNION ALL SELECT min(l.payment_id), j.payment_id FROM journals j
           JOIN leaving_deliveries l ON l.id = delivery_id WHERE j.payment_id <> l.payment_id
            AND NOT EXISTS (SELECT FROM payments WHERE id = j.payment_id) GROUP BY 2""",
    )
    await fill(
        "leaving_journals",
        """SELECT l.payment_id, merchant, j.id FROM journals j
           JOIN leaving_deliveries l ON l.id = delivery_id WHERE j.payment_id IS NULL
           UNION ALL SELECT l.id, merchant, j.id FROM journals j
           JOIN leaving l ON ref = substring(memo FROM '^(?:late, for \\S+ )?' || $1 || '(.*)')
           WHERE payment_id IS NULL AND delivery_id IS NULL""",
        MEMO_OF_SHARE,
    )
    # The row of a transfer or an application fee names only that. Where a transfer reaches the
    # seller's balance, nothing leads to its payment. Only its day ever brings such a row back, so
    # it leaves with the payment that began last before it.
    await fill(
        "leaving_rows",
        f"""SELECT key, coalesce(min(payment_id), CASE WHEN bool_or(is_sellers) THEN (
                SELECT id FROM leaving WHERE began_at <= extract(epoch FROM at)::bigint
                ORDER BY began_at DESC LIMIT 1
            ) END) AS payment_id FROM (
                SELECT key, at, movement_ref, kind = '{RowKind.TRANSFER}' AND account <> ''
                       AND import_id IS NOT NULL AS is_sellers
                FROM report_rows WHERE connection = $1 AND payment_ref IS NULL AND kind = ANY($3)
                 AND {day_of("at")} <= $2 AND at >= coalesce(
                     (SELECT books_from FROM connections WHERE name = $1), '-infinity')
            ) r LEFT JOIN leaving_names ON name = movement_ref GROUP BY key, at""",
        *(connection, last, [RowKind.TRANSFER, RowKind.APPLICATION_FEE, RowKind.FEE]),
    )


async def _plan_ignored(db: Db, connection: str, last: date) -> None:
    """Old deliveries of the types that never move money are shared out among the payments.

    They belong to none, and are only ever listed. Types that the settings ignored may yet be
    redriven, and stay.
    """
    await db.execute(
        f"""WITH ignored AS (
                SELECT id FROM deliveries d
                WHERE state = 'ignored' AND reason = '{Reason.MOVES_NO_MONEY}' AND connection = $1
                  AND id <= (SELECT last_delivery_before($2::date))
                  AND (SELECT true FROM delivery_bodies WHERE id = d.id) IS NULL
                  AND NOT EXISTS (
                      SELECT FROM rules,
                          json_array_elements_text(body::json -> 'ignored_prefixes') prefix
                      WHERE rules.id = rules_id AND starts_with(event_type, prefix))
                ORDER BY id LIMIT {_MOST_IGNORED_EACH} * (SELECT count(*) FROM leaving)
            ) INSERT INTO leaving_deliveries SELECT p.id, d.id
            FROM (SELECT id, row_number() OVER (ORDER BY id) AS place FROM leaving) p JOIN (
                SELECT id, 1 + (row_number() OVER (ORDER BY id) - 1)
                           * (SELECT count(*) FROM leaving) / count(*) OVER () AS place FROM ignored
            ) d USING (place)""",
        connection,
        last,
    )


async def planned(db: Db, after: int, most: int) -> dict[str, int]:
    """The next payments' ids, by the provider's."""
    query = "SELECT ref, id FROM leaving WHERE id > $1 ORDER BY id LIMIT $2"
    return await fetch_mapping(db, query, after, most)


async def planned_among(db: Db, refs: Collection[str]) -> dict[str, int]:
    return await fetch_mapping(db, "SELECT ref, id FROM leaving WHERE ref = ANY($1)", list(refs))


async def may_retire(
    db: Db, connection: str, last: date, now: datetime, ids: Collection[int]
) -> dict[str, int]:
    """Those that could leave, each by itself."""
    async with planned_without(db, *BY_KEY):
        return await fetch_mapping(db, _MAY_RETIRE, connection, last, list(ids), _UNUSUAL_ROWS, now)


async def with_resolved_findings(db: Db, connection: str) -> list[str]:
    query = "SELECT provider_ref FROM findings WHERE state = 'resolved' AND connection = $1"
    return await fetch_column(db, query, connection)


async def transfer_groups_of(
    db: Db, connection: str, payments: Mapping[str, int]
) -> list[list[str]]:
    """The charges of each shared group that has one of those."""
    query = f"""SELECT ARRAY(SELECT ref FROM {_GROUPS} g WHERE g.name = own.name) FROM (
                    SELECT name FROM transfer_groups WHERE ref = ANY($2) AND connection = $1
                    UNION SELECT name FROM leaving_names n WHERE payment_id = ANY($3) AND (
                        SELECT true FROM transfer_groups
                        WHERE (name, connection) = (n.name, $1) LIMIT 1)
                ) own"""
    return await fetch_column(db, query, connection, list(payments), list(payments.values()))


async def orders_that_stay(db: Db, last: date, ids: Collection[str]) -> list[str]:
    """Those that are too young, have changed since the last run, or have an open finding."""
    query = f"""
        SELECT id FROM unnest($2::text[]) AS wanted (id) WHERE (
            SELECT {day_of(f"to_timestamp(created_at / {MICROSECONDS})")} <= $1
            FROM orders o WHERE o.id = wanted.id
        ) IS NOT TRUE OR (id IN (SELECT name FROM order_changes)) IS NOT false OR (
            SELECT true FROM findings WHERE subject = '{SUBJECT_PREFIX}' || wanted.id
               AND connection = '{ORDERS}' AND state = 'open' LIMIT 1)"""
    return await fetch_column(db, query, last, list(ids))


async def note_together(
    db: Db, firsts: Sequence[tuple[int, int]], orders: Sequence[tuple[int, str]]
) -> None:
    """Each tied payment with the first of its tie, and each order with its payment."""
    await db.execute("DELETE FROM leaving_together; DELETE FROM leaving_orders")
    for table, records in (("leaving_together", firsts), ("leaving_orders", orders)):
        if records:
            await db.copy_records_to_table(table, records=records)
