"""Merge incoming rows into the stored ones, and sum up what that leaves to be booked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime

from asyncpg import Record
from msgspec import json, structs

from db.delivery.connections import SIBLINGS
from db.evidence.reports import ROW, TABLES, new_partition, payment_called
from db.evidence.row_classes import CLASSES
from db.ledger.calendar import day_of
from db.postgres.pool import LARGE_WORK_MEM, Db, fetch_value, planned_without
from domain.cells import IDS_IN_A_CELL
from domain.evidence.reports import UNNAMED_ROW, Row, RowKind, Source
from domain.ledger.postings import RowTotal

_MOST_REFS = 2_000_000
_RECORDSET = "json_populate_recordset(NULL::report_row, ${}::text::json)"
_LAST_OF_EACH = f"SELECT DISTINCT ON (key) {ROW} FROM incoming ORDER BY key, ctid DESC"
# As `Calendar.day_of_arrival` has it, an arrival is never before its date in UTC.
BOOKED_ON = f"greatest({day_of('at')}, CASE kind WHEN 'arrival' THEN at::date END)"


@dataclass(frozen=True)
class Total:
    """Rows to book, summed so that a million fees make one journal a day."""

    day: date
    account: str
    rate: str | None
    rows: RowTotal


@dataclass(frozen=True)
class Merged:
    new: int
    restated: int  # known rows that are now stated differently
    totals: list[Total]

    @property
    def changes(self) -> int:
        return self.new + self.restated


def _summed(rows: str) -> str:
    """SQL that sums `rows`, which has a row's fields and `sign`. $1 is the connection."""
    return f"""
        SELECT CASE WHEN source = '{Source.SETTLEMENT}' AND (kind = 'opening' OR at >= coalesce(
                   (SELECT books_from FROM connections WHERE name = $1), '-infinity'
               )) THEN {BOOKED_ON} END AS day,
               account, rate, kind, coalesce(currency, net_currency), net_currency,
               sum(sign * amount), sum(sign * gross), sum(sign * fee), sum(sign * net),
               count(*) FILTER (WHERE counted) AS count
        FROM ({rows}) r GROUP BY 1, 2, 3, 4, 5, 6"""


def _totals(records: Sequence[Record]) -> list[Total]:
    return [
        Total(
            day, account, rate, RowTotal(kind, currency, settled_in, *(int(n or 0) for n in sums))
        )
        for day, account, rate, kind, currency, settled_in, *sums, _ in sorted(
            (record for record in records if record["day"]), key=lambda record: record["day"]
        )
    ]


_MONEY = "source, at, account, rate, kind, currency, net_currency, amount, gross, fee, net"
# A later statement of a row replaces its figures, and keeps any detail that it does not repeat.
_RESTATED = {
    "kind": "CASE WHEN new.kind IN ('adjustment', 'other') THEN old.kind ELSE new.kind END",
    "at": "CASE WHEN old.import_id IS NULL THEN new.at ELSE old.at END",
    "payment_ref": """CASE WHEN old.payment_ref <> old.movement_ref THEN old.payment_ref
                      ELSE coalesce(new.payment_ref, old.payment_ref) END""",
    **{
        name: f"""CASE WHEN new.currency IS NULL AND new.gross = old.gross
                  THEN old.{name} ELSE new.{name} END"""
        for name in ("currency", "amount")
    },
    **{name: f"new.{name}" for name in ("net_currency", "gross", "fee", "net")},
    **{
        name: f"coalesce(new.{name}, old.{name})"
        for name in ("rate", "movement_ref", "payout_ref", "route")
    },
}
_FIGURES = ("amount", "gross", "fee", "net")
# When each further field is replaced, by a source that is sure of it.
_IS_CORRECTED = {
    "at": f"{day_of('new.at')} <> {day_of('old.at')}",  # some exports drop the seconds
    "account": "new.account NOT IN ('', old.account)",
    "payment_ref": "new.payment_ref NOT IN (old.payment_ref, coalesce(new.movement_ref, ''))",
    **{name: f"new.{name} <> old.{name}" for name in ("merchant_reference", "method")},
}


def _restate(table: str, incoming: str, corrects: Sequence[str]) -> str:
    """An event may not overrule what is stored, except to say when a payout arrived, or failed.

    It may add what the customer paid to a converted row that came without it.
    """
    restated = {"account": "old.account", **_RESTATED}
    for name in corrects:
        otherwise = restated.get(name, f"old.{name}")
        restated[name] = f"CASE WHEN {_IS_CORRECTED[name]} THEN new.{name} ELSE {otherwise} END"
    if "payment_ref" in corrects:  # an alias of the stored payment is no correction
        restated["payment_ref"] = f"""CASE
            WHEN new.payment_ref <> old.payment_ref
             AND {payment_called("new.payment_ref")} = old.payment_ref
            THEN old.payment_ref ELSE {restated["payment_ref"]} END"""
    changed = ", ".join(f"{value} AS {name}" for name, value in restated.items())
    before, after = (", ".join(f"{side}.{name}" for name in restated) for side in ("old", "now"))
    was = ", ".join(f"(old).{name}" for name in _MONEY.split(", "))
    differs = " OR ".join(f"{name} <> (old).{name}" for name in (*_FIGURES, *corrects))
    both_sides = f"""
        SELECT {_MONEY}, 1 AS sign, (old).import_id IS NOT NULL AND ({differs}) AS counted
        FROM pairs
        UNION ALL SELECT {was}, -1, false FROM pairs"""
    return f"""
        WITH pairs AS (
            SELECT old, now.* FROM ({incoming}) new
            JOIN {table} old ON (old.key, old.connection, old.source) = (new.key, $1, $2),
            LATERAL (SELECT old.key, old.source, {changed}) now
            WHERE ($3::int IS NOT NULL OR new.kind = 'opening'
                OR (new.kind, new.net) = ('arrival', 0)
                OR (new.kind, new.label, new.net) = ('arrival', old.label, old.net)
                OR (old.currency IS NULL AND new.currency <> old.net_currency
                    AND (new.kind, new.net_currency, new.gross, new.fee, new.net)
                        = (old.kind, old.net_currency, old.gross, old.fee, old.net)))
              AND ((old.import_id IS NULL AND $3 IS NOT NULL)
                   OR ({before}) IS DISTINCT FROM ({after}))
        ), updated AS (
            UPDATE {table} r SET import_id = coalesce($3, r.import_id),
                {", ".join(f"{n} = p.{n}" for n in restated)}
            FROM pairs p WHERE (r.key, r.connection, r.source) = (p.key, $1, $2)
        ), noted AS (
            -- The new statement may name another payment, or none, yet the old one's sums change.
            UPDATE imports SET refs = ARRAY(SELECT DISTINCT (old).payment_ref FROM pairs)
            WHERE id = $3
        ) {_summed(both_sides)}"""


def _insert_missing(table: str, incoming: str) -> str:
    return f"""
        WITH inserted AS (
            INSERT INTO {table} (connection, source, import_id, {ROW})
            SELECT $1, $2, $3, {ROW} FROM ({incoming}) new WHERE (
                SELECT true FROM {table} WHERE (key, connection, source) = (new.key, $1, $2)
            ) IS NULL RETURNING {_MONEY}
        ) {_summed("SELECT *, 1 AS sign, true AS counted FROM inserted")}"""


def _unnamed_key(row: str) -> str:
    day = f"to_char({row}.at AT TIME ZONE 'UTC', 'YYYY-MM-DD')"
    return f"'{UNNAMED_ROW}:' || coalesce({row}.movement_ref, {day}) || ':' || {row}.gross"


_IS_UNNAMED = f"key >= '{UNNAMED_ROW}:' AND key < '{UNNAMED_ROW};'"


async def has_unnamed(db: Db, connection: str) -> bool:
    query = f"SELECT true FROM report_rows WHERE {_IS_UNNAMED} AND connection = $1 LIMIT 1"
    return bool(await db.fetchval(query, connection))


async def _name_stored_rows(db: Db, connection: str, incoming: str, *arguments: object) -> None:
    """Give rows that were stored without their id the one that `incoming` has for them."""
    if await has_unnamed(db, connection):
        await db.execute(
            f"""UPDATE report_rows old SET key = new.key FROM ({incoming}) new
                WHERE (old.key, old.connection, old.source)
                    = ({_unnamed_key("new")}, $1, '{Source.SETTLEMENT}')
                  AND old.kind <> 'arrival' AND new.kind <> 'arrival' AND NOT EXISTS (
                      SELECT FROM report_rows
                      WHERE (key, connection, source) = (new.key, $1, old.source))""",
            connection,
            *arguments,
        )


async def name_staged_rows(db: Db, connection: str) -> None:
    """The other way round: staged rows without their id take that of the stored ones."""
    await db.execute(
        f"""UPDATE incoming new SET key = old.key FROM report_rows old
            WHERE (old.connection, old.source) = ($1, '{Source.SETTLEMENT}')
              AND old.kind <> 'arrival' AND old.key NOT LIKE '{UNNAMED_ROW}:%'
              AND new.key = {_unnamed_key("old")}""",
        connection,
    )


async def _merge(
    db: Db,
    incoming: str,
    connection: str,
    source: Source,
    *more: object,
    corrects: Sequence[str] = (),
) -> Merged:
    """Call it without sequential scans: stale statistics may call the table empty."""
    restate = _restate(TABLES[source], incoming, corrects)
    restated = await db.fetch(restate, connection, source, *more)
    new = await db.fetch(_insert_missing(TABLES[source], incoming), connection, source, *more)
    added, changed = (sum(record["count"] for record in records) for records in (new, restated))
    return Merged(added, changed, _totals([*restated, *new]))


async def merge_unverified_rows(db: Db, connection: str, rows: Sequence[Row]) -> list[Total]:
    """Balance rows from a webhook or an operator. They are booked, but are not evidence."""
    incoming = f"SELECT DISTINCT ON (key) * FROM {_RECORDSET.format(4)} ORDER BY key, abs(net)"
    encoded = json.encode(rows).decode()
    async with planned_without(db, "seqscan"):
        await _name_stored_rows(db, connection, f"SELECT * FROM {_RECORDSET.format(2)}", encoded)
        merged = await _merge(db, incoming, connection, Source.SETTLEMENT, None, encoded)
    return (await _with_classes(db, connection, merged)).totals


async def apply_classes(db: Db, connection: str, was: str = RowKind.OTHER) -> Merged:
    """Give rows of an unknown type the kind that a person classified them as, in place of `was`."""
    both_sides = f"""
        SELECT {_MONEY}, 1 AS sign, true AS counted FROM classed
        UNION ALL SELECT {_MONEY.replace("kind", "$2")}, -1, false FROM classed"""
    records = await db.fetch(
        f"""WITH classed AS (
                UPDATE report_rows r SET kind = c.kind FROM {CLASSES} c
                WHERE r.kind = $2 AND c.kind <> $2
                  AND (r.connection, r.source, r.label) = ($1, '{Source.SETTLEMENT}', c.label)
                  AND (payment_ref IS NOT NULL OR c.kind NOT IN ('capture', 'refund', 'dispute'))
                RETURNING r.*
            ) {_summed(both_sides)}""",
        connection,
        was,
    )
    return Merged(0, sum(record["count"] for record in records), _totals(records))


async def _with_classes(db: Db, connection: str, merged: Merged) -> Merged:
    if all(total.rows.kind != RowKind.OTHER for total in merged.totals):
        return merged
    return replace(merged, totals=merged.totals + (await apply_classes(db, connection)).totals)


async def begin(db: Db) -> None:
    await db.execute(
        f"""DROP TABLE IF EXISTS pg_temp.incoming;
            CREATE TEMP TABLE incoming (
                LIKE report_row, connection text, source text, import_id int
            ) ON COMMIT DROP;
            {LARGE_WORK_MEM}"""
    )


async def add(db: Db, rows: Sequence[Row]) -> None:
    records = map(structs.astuple, rows)
    await db.copy_records_to_table("incoming", records=records, columns=Row.__struct_fields__)


async def other_owner(db: Db, connection: str, source: Source, keys: Sequence[str]) -> str | None:
    """Another connection to the same provider that has any of these rows."""
    return await fetch_value(
        db,
        f"""SELECT other.connection FROM unnest($2::text[]) AS wanted (name), LATERAL (
                SELECT connection FROM {TABLES[source]} WHERE key = name OFFSET 0
            ) other WHERE other.connection IN ({SIBLINGS}) LIMIT 1""",
        connection,
        keys,
    )


async def any_key_repeats(db: Db) -> bool:
    query = "SELECT EXISTS (SELECT FROM incoming GROUP BY key HAVING count(*) > 1)"
    return await fetch_value(db, query)


async def sum_each_key_once(db: Db) -> None:
    """The sums were made while reading, and a repeated row could hide that a payout is short."""
    await db.execute(f"TRUNCATE incoming_sums; INSERT INTO incoming_sums ({ROW}) {_LAST_OF_EACH}")


async def key_of_different_rows(db: Db) -> str | None:
    """A key that staged rows share, although they are not about the same movement."""
    return await fetch_value(
        db,
        """SELECT key FROM incoming GROUP BY key
           HAVING count(DISTINCT (kind, at, account, payment_ref, movement_ref)) > 1
           ORDER BY key LIMIT 1""",
    )


async def merge_staged(
    db: Db,
    connection: str,
    source: Source,
    import_id: int,
    corrects: Sequence[str],
    *,
    unique_keys: bool,
) -> Merged:
    """`corrects` are the fields, beside the figures, in which it overrules a stored row."""
    if source is Source.SETTLEMENT:
        await _name_stored_rows(db, connection, f"SELECT {ROW} FROM incoming")
    if unique_keys:
        incoming = _LAST_OF_EACH
    else:
        numbered = "key || coalesce('#' || nullif(row_number() OVER same, 1), '') AS key"
        incoming = f"""SELECT {ROW.replace("key", numbered, 1)} FROM incoming
                       WINDOW same AS (PARTITION BY key ORDER BY ctid)"""
    async with new_partition(db, import_id):
        pass  # rows are merged by its index
    async with planned_without(db, "seqscan"):
        merged = await _merge(db, incoming, connection, source, import_id, corrects=corrects)
    keeps_refs = merged.changes <= await most_refs(db)
    return await _finish(db, connection, import_id, merged, keeps_refs=keeps_refs)


async def finish_copied(
    db: Db, connection: str, source: Source, import_id: int, count: int, *, has_refs: bool
) -> Merged:
    """For rows that went straight into their table. `incoming` has at most their payments' ids."""
    rows = f"SELECT *, '{source}' AS source, 1 AS sign, true AS counted FROM incoming_sums"
    totals = _totals(await db.fetch(_summed(rows), connection))
    return await _finish(db, connection, import_id, Merged(count, 0, totals), keeps_refs=has_refs)


async def most_refs(db: Db) -> int:
    """Past this many rows, a run is quicker comparing every payment than looking theirs up."""
    last_id: int = await fetch_value(db, "SELECT last_value FROM payments_id_seq")
    return min(_MOST_REFS, last_id % IDS_IN_A_CELL // 2)


async def _finish(
    db: Db, connection: str, import_id: int, merged: Merged, *, keeps_refs: bool
) -> Merged:
    await db.execute(
        """UPDATE imports SET refs = CASE WHEN $2 THEN array_remove(
               ARRAY(SELECT payment_ref FROM incoming UNION SELECT unnest(refs)), NULL
           ) END WHERE id = $1""",
        import_id,
        keeps_refs,
    )
    return await _with_classes(db, connection, merged)


async def record_payout_gaps(db: Db, connection: str, *, always_itemized: bool) -> None:
    """Add up the file's rows of each payout whose own row is known, from here or from before.

    Unless `always_itemized`, a file without the payout's own row may hold only a part of it.
    """
    await db.execute(
        """WITH listed AS (
               SELECT payout_ref, net_currency AS currency,
                      sum(net) FILTER (WHERE NOT own) AS net, sum(net) FILTER (WHERE own) AS paid
               FROM incoming_sums, LATERAL (
                   SELECT kind = 'payout' AND (net < 0 OR movement_ref = payout_ref) AS own
               ) o WHERE payout_ref IS NOT NULL AND NOT (own AND net > 0) GROUP BY 1, 2
           ), compared AS (
               SELECT payout_ref, currency, coalesce(net, 0) + coalesce(paid, (
                   SELECT min(net) FROM report_rows WHERE $2 AND kind = 'payout' AND net < 0
                      AND movement_ref = listed.payout_ref AND connection = $1
               )) AS difference FROM listed WHERE net IS NOT NULL OR $2
           ), closed AS (
               DELETE FROM payout_gaps g USING compared c WHERE c.difference = 0
                  AND (g.connection, g.payout_ref, g.currency) = ($1, c.payout_ref, c.currency)
           )
           INSERT INTO payout_gaps SELECT $1, * FROM compared WHERE difference <> 0
           ON CONFLICT (connection, payout_ref, currency)
           DO UPDATE SET difference = excluded.difference""",
        connection,
        always_itemized,
    )


async def totals_between(
    db: Db, connection: str, start: datetime | None, end: datetime | None, sign: int
) -> list[Total]:
    """To book, or take back, the rows that a change of `books_from` brings in or leaves out."""
    rows = f"""SELECT {_MONEY}, $4::int AS sign, true AS counted FROM report_rows
               WHERE connection = $1 AND source = '{Source.SETTLEMENT}' AND kind <> 'opening'
                 AND at >= coalesce($2::timestamptz, '-infinity')
                 AND at < coalesce($3::timestamptz, 'infinity')"""
    return _totals(await db.fetch(_summed(rows), connection, start, end, sign))
