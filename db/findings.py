"""Findings: raised, changed and closed by runs, and resolved or reopened by people."""

from collections.abc import AsyncIterator, Sequence
from contextlib import nullcontext
from dataclasses import astuple
from datetime import datetime
from itertools import starmap
from typing import Any

from asyncpg import Record
from msgspec import Struct, defstruct

from db.gate import signals
from db.postgres.pool import (
    MEDIUM_WORK_MEM,
    Db,
    RowStream,
    fetch_dicts,
    fetch_mapping,
    fetch_value,
    pages,
    planned_without,
    stream,
)
from domain.errors import NotFoundError
from domain.findings.kinds import ObservedFinding
from domain.findings.selection import Filter
from domain.orders.records import SUBJECT_PREFIX
from domain.paged import Paged

LISTED = """id, kind, severity, provider_ref, merchant_reference, ours, theirs,
            CASE WHEN num_nonnulls(ours, theirs) > 0 AND kind <> 'currency_mismatch'
                 THEN coalesce(theirs, 0) - coalesce(ours, 0) END AS delta,
            currency,
            date_part('epoch', coalesce(closed_at, statement_timestamp()) - first_seen)::bigint
                AS age_seconds,
            direction, detail, connection, merchant, holds, healable, state, first_seen,
            resolved_by, note, version"""
_BY_SEVERITY = "array_position(ARRAY['critical', 'break', 'warn', 'info'], severity)"
OBSERVED = ", ".join(ObservedFinding._fields)
_SIGNALLED = "connection, provider_ref, holds, kind, currency, ours, theirs"
_DESCRIBING = ObservedFinding._fields[2:]  # all but the subject and kind, which identify it
# Up to this many staged findings may be looked up one by one. A wrong plan for more could be slow.
_MOST_LOOKED_UP = 200
# Each sort key is spelled exactly as its index is. Ties go by id.
_SORT_KEYS = {
    "gravest": _BY_SEVERITY,
    # Sizes can be compared only within one currency. Findings without one come last.
    "largest": """coalesce(nullif(currency, ''), 'ZZZZ'),
                  -abs(coalesce(theirs, 0) - coalesce(ours, 0))""",
}
# The parameters are the fields of a `Filter`, in their order.
_MATCHES = """(cardinality($1::bigint[]) = 0 OR id = ANY($1)) AND ($2::text = 'any' OR state = $2)
              AND ($3::text IS NULL OR kind = $3) AND ($4::text IS NULL OR severity = $4)
              AND ($5::text IS NULL OR connection = $5)
              AND ($6::text IS NULL OR provider_ref = $6)
              AND ($7::text IS NULL OR merchant_reference = $7)
              AND ($8::text IS NULL OR currency = $8)"""


def digest(alias: str) -> str:
    """SQL that sums up a group of findings by all that a run observes of them."""
    fields = ", ".join(f"{alias}.{name}" for name in ObservedFinding._fields)
    return f"bit_xor(hash_record_extended(ROW({fields}), 0))"


async def begin_staging(db: Db) -> None:
    await db.execute(
        f"""DROP TABLE IF EXISTS pg_temp.seen;
            CREATE TEMP TABLE seen ON COMMIT DROP AS SELECT {OBSERVED} FROM findings WITH NO DATA"""
    )


async def stage(db: Db, seen: Sequence[ObservedFinding]) -> None:
    if seen:
        await db.copy_records_to_table("seen", records=seen)


async def raise_now(db: Db, connection: str, seen: Sequence[ObservedFinding]) -> None:
    """Raise findings between runs. The next run closes any that it does not observe too."""
    await begin_staging(db)
    await stage(db, seen)
    await commit_staged(db, connection, may_release=False, as_of=None)


async def commit_staged(
    db: Db, connection: str, *, may_release: bool, as_of: datetime | None, of_orders: bool = False
) -> None:
    """Store the staged findings. Their holds bind when the transaction commits.

    With `may_release`, findings that were not staged are closed, unless their payment's final
    judgement stands or they changed after `as_of`, the time of the run's snapshot. Findings about
    orders have a comparison of their own, so only it closes them, and it closes no others.
    """
    await db.execute(f"ANALYZE seen (subject, kind); {MEDIUM_WORK_MEM}")
    if staged := await db.fetchval("SELECT count(*) FROM seen"):
        await lock_merchants(db, "SELECT merchant FROM seen WHERE holds")
        async with planned_without(db, "nestloop") if staged > _MOST_LOOKED_UP else nullcontext():
            await _update_existing(db, connection, may_release=may_release)
            await _add_new(db, connection)
    if may_release:
        async with planned_without(db, "nestloop"):
            await _close_unseen(db, connection, as_of, of_orders=of_orders)


async def _add_new(db: Db, connection: str) -> None:
    await _change_and_signal_gates(
        db,
        f"""INSERT INTO findings (connection, {OBSERVED})
            SELECT $1, * FROM seen s WHERE NOT EXISTS (
                SELECT FROM findings f WHERE f.state <> 'closed'
                   AND (f.subject, f.connection, f.kind) = (s.subject, $1, s.kind)
            ) ORDER BY subject, kind ON CONFLICT DO NOTHING
            RETURNING {_SIGNALLED}""",
        connection,
    )


async def _close_unseen(
    db: Db, connection: str, as_of: datetime | None, *, of_orders: bool
) -> None:
    await _change_and_signal_gates(
        db,
        f"""UPDATE findings f SET state = 'closed', closed_at = now()
           WHERE state IN ('open', 'resolved') AND connection = $1 AND changed_at < $2
           AND (subject ^@ '{SUBJECT_PREFIX}') = $3 AND NOT EXISTS (
               SELECT FROM seen s WHERE (s.subject, s.kind) = (f.subject, f.kind)
           ) AND NOT EXISTS (
               SELECT FROM watched w
               WHERE (w.ref, w.connection) = (f.subject, $1) AND f.kind = ANY(w.kinds)
           ) RETURNING {_SIGNALLED}""",
        connection,
        as_of,
        of_orders,
    )


async def _update_existing(db: Db, connection: str, *, may_release: bool) -> None:
    """Where the compared values change, a resolution lapses and an override stops covering."""
    same = "(f.detail, f.ours, f.theirs) IS NOT DISTINCT FROM (s.detail, s.ours, s.theirs)"
    stored, seen = (", ".join(f"{side}.{name}" for name in _DESCRIBING) for side in "fs")
    await _change_and_signal_gates(
        db,
        f"""UPDATE findings f SET ({", ".join(_DESCRIBING)}) = ({seen}),
                version = CASE WHEN {same} THEN version ELSE version + 1 END,
                changed_at = CASE WHEN {same} THEN changed_at ELSE clock_timestamp() END,
                alerted = alerted AND ({same} OR state = 'open'),
                state = CASE WHEN {same} THEN state ELSE 'open' END,
                resolved_by = CASE WHEN {same} THEN resolved_by END,
                note = CASE WHEN {same} THEN note END,
                closed_at = CASE WHEN {same} THEN closed_at END
            FROM seen s
            WHERE (f.subject, f.connection, f.kind) = (s.subject, $1, s.kind)
              AND f.state <> 'closed'
              AND ({stored}) IS DISTINCT FROM ({seen}) AND ($2 OR s.holds OR NOT f.holds)
            RETURNING connection, f.provider_ref, f.kind <> 'in_flight' AS holds, f.kind,
                      f.currency, f.ours, f.theirs""",
        connection,
        may_release,
    )


async def _change_and_signal_gates(db: Db, change: str, *arguments: object) -> None:
    await db.execute(f"WITH changed AS ({change}) {signals.adding('changed')}", *arguments)


async def by_id(db: Db, finding_id: int, *, lock: bool = False) -> dict[str, Any]:
    locking = "FOR NO KEY UPDATE" if lock else ""
    query = f"SELECT subject, {LISTED} FROM findings WHERE id = $1 {locking}"
    if (row := await db.fetchrow(query, finding_id)) is None:
        raise NotFoundError("no finding has that id")
    return dict(row)


async def select(db: Db, which: Filter, through: int | None, *, lock: bool) -> list[Record]:
    """Findings up to the id `through`. The rows are narrow, since a filter may match very many."""
    return await db.fetch(
        f"""SELECT id, version, state, resolved_by, note, currency, delta FROM (
                SELECT {LISTED} FROM findings WHERE {_MATCHES} AND ($9::bigint IS NULL OR id <= $9)
                ORDER BY id {"FOR NO KEY UPDATE" if lock else ""}
            ) selected""",
        *astuple(which),
        through,
    )


async def resolve(
    db: Db, ids: Sequence[int], person: str, note: str, state: str = "resolved"
) -> None:
    await _change_and_signal_gates(
        db,
        f"""UPDATE findings SET state = $4, resolved_by = $2, note = $3, closed_at = now()
           WHERE id = ANY($1) RETURNING {_SIGNALLED}""",
        ids,
        person,
        note,
        state,
    )


async def lock_merchants(db: Db, query: str, *arguments: object) -> None:
    """Call it before a hold binds: a payout or refund takes this lock before it reads the holds."""
    locking = f"SELECT FROM merchants WHERE id IN ({query}) ORDER BY id FOR NO KEY UPDATE"
    await db.execute(locking, *arguments)


async def lock_merchants_of(db: Db, ids: Sequence[int]) -> None:
    await lock_merchants(db, "SELECT merchant FROM findings WHERE id = ANY($1)", ids)


async def reopen(db: Db, ids: Sequence[int]) -> None:
    """The version rises, so that no earlier form or override applies to it."""
    await _change_and_signal_gates(
        db,
        f"""UPDATE findings SET state = 'open', version = version + 1, alerted = false,
               changed_at = clock_timestamp(), resolved_by = NULL, note = NULL, closed_at = NULL
           WHERE id = ANY($1) RETURNING {_SIGNALLED}""",
        ids,
    )


async def details(db: Db, ids: Sequence[int]) -> dict[str, str]:
    return await fetch_mapping(db, "SELECT id::text, detail FROM findings WHERE id = ANY($1)", ids)


async def decisions(db: Db, finding_id: int) -> list[Record]:
    """Who resolved or reopened it, oldest first."""
    query = """SELECT at, actor, action, detail ->> 'note' AS note,
                      detail -> 'compared' ->> $1::bigint::text AS compared FROM audit
               WHERE action IN ('findings_resolved', 'findings_reopened')
                 AND detail -> 'findings' @> to_jsonb($1::bigint) ORDER BY id"""
    return await db.fetch(query, finding_id)


async def of_order(
    db: Db, order_id: str, payments: Sequence[tuple[str, str]]
) -> list[dict[str, Any]]:
    """Those about the order, and all about its payments, each given as its id and connection."""
    return await fetch_dicts(
        db,
        f"""SELECT {LISTED} FROM findings WHERE id IN (
                SELECT id FROM findings WHERE subject = '{SUBJECT_PREFIX}' || $1
                   AND provider_ref IS NULL AND state <> 'closed'
                UNION ALL SELECT id FROM findings
                JOIN unnest($2::text[], $3::text[]) AS given (provider_ref, connection)
                USING (provider_ref, connection) WHERE state <> 'closed'
            ) ORDER BY id""",
        order_id,
        [ref for ref, _ in payments],
        [connection for _, connection in payments],
    )


async def last_id(db: Db) -> int:
    return await fetch_value(db, "SELECT coalesce(max(id), 0) FROM findings")


def listing(
    db: Db, which: Filter, after: int | None = None, limit: int | None = None, order: str = "oldest"
) -> RowStream:
    """`after` is the id of the previous page's last finding."""
    if key := _SORT_KEYS.get(order):
        is_after = f"({key}, id) > (SELECT {key}, id FROM findings WHERE id = $9)"
        order_by = f"{key}, id"
    else:
        is_after, order_by = ("id < $9", "id DESC") if order == "newest" else ("id > $9", "id")
    return stream(
        db,
        f"""SELECT {LISTED} FROM findings WHERE {_MATCHES} AND ($9::bigint IS NULL OR {is_after})
            ORDER BY {order_by} LIMIT $10""",
        *astuple(which),
        after,
        limit,
    )


def gravest_first(db: Db, limit: int) -> RowStream:
    return listing(db, Filter(), None, limit, "gravest")


def all_gravest_first(db: Db) -> Paged:
    """Needs a transaction."""

    async def read() -> AsyncIterator[list[Struct]]:
        query = f"SELECT {LISTED} FROM findings WHERE state = 'open' ORDER BY {_BY_SEVERITY}, id"
        async for page in pages(db, 2000, query):
            yield list(starmap(defstruct("Finding", list(page[0].keys()), gc=False), page))

    return Paged(read())


async def count_open(db: Db) -> dict[str, int]:
    return await fetch_mapping(
        db, "SELECT severity, count(*) FROM findings WHERE state = 'open' GROUP BY 1"
    )


async def take_unalerted(db: Db, severities: Sequence[str], limit: int) -> list[Record]:
    return await db.fetch(
        f"""WITH taken AS (
                UPDATE findings SET alerted = true WHERE id IN (
                    SELECT id FROM findings WHERE state = 'open' AND NOT alerted
                       AND severity = ANY($1) ORDER BY {_BY_SEVERITY}, id LIMIT $2
                ) AND NOT alerted RETURNING *
            ) SELECT {LISTED} FROM taken ORDER BY {_BY_SEVERITY}, id""",
        severities,
        limit,
    )
