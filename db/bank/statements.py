"""Storing what the bank sent, so that an entry counts once however many files list it."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from db.postgres.pool import (
    MEDIUM_WORK_MEM,
    Db,
    RowStream,
    columns,
    count_of,
    fetch_column,
    fetch_value,
    stream,
    unnest,
)
from domain.bank.messages import NO_ID, BankOutcome, BankStatement, Line, PaymentStatus

_LINE = ", ".join(Line.__struct_fields__)
_LINE_BUT_ENTRY = _LINE.removeprefix("entry, ")
_STANDING = "CASE WHEN is_provisional THEN 'provisional' END"
IS_DECIDED = "(payout IS NOT NULL OR decided_by IS NOT NULL)"
DAYS_AN_ENTRY_MAY_MOVE = 7
# What identifies an entry. A batch has a reference and a text for each line, so it uses neither.
_ENTRY = """booked_on, currency, sum(amount), count(*), min(bank_reference),
            CASE WHEN count(*) = 1 THEN min(reference) ELSE '' END,
            CASE WHEN count(*) = 1 THEN min(text) ELSE '' END, bool_or(has_loose_reference)"""
_SAME_REFERENCE = """((later).reference ^@ (earlier).reference
                      OR (earlier).reference ^@ (later).reference)"""
# Only two end-to-end ids, or two loose references of one format, tell entries apart.
_NO_OTHER_REFERENCE = f"""({_SAME_REFERENCE} OR (later).is_loose <> (earlier).is_loose
                           OR ((later).is_loose AND (later).format <> (earlier).format))"""
# Some banks number an OFX download's entries afresh each time.
_NO_OTHER_BANK_REFERENCE = """((later).format <> (earlier).format
    OR ('' IN ((later).bank_reference, (earlier).bank_reference)
        AND ((later).parts <> (earlier).parts OR (later).is_balanced))
    OR ((later).format = 'ofx' AND ((later).whole_days @> (later).booked_on
                                    OR (earlier).whole_days @> (later).booked_on
                                    OR (later).first_day = (earlier).first_day)))"""
# No field is a key, since references repeat, go missing, and differ by format. So entries of one
# amount are paired in passes, surest first: the other columns they share, and a condition.
_PAIRINGS = (
    ("booked_on, bank_reference, reference, text", "true"),
    ("booked_on, bank_reference", f"(later).bank_reference <> '' AND {_NO_OTHER_REFERENCE}"),
    ("booked_on, reference", f"(later).reference <> '' AND {_NO_OTHER_BANK_REFERENCE}"),
    ("booked_on", f"{_NO_OTHER_BANK_REFERENCE} AND {_NO_OTHER_REFERENCE}"),
)
# A bank may move an entry to another day, and an MT940 may have only its value date.
_PAIRINGS_ACROSS_DAYS = (
    (
        "bank_reference, format",
        """(later).bank_reference <> '' AND ((later).whole_days @> (earlier).booked_on
                                             OR (earlier).whole_days @> (later).booked_on)""",
    ),
    ("is_copy", f"(later).is_copy AND {_NO_OTHER_REFERENCE}"),
)
# A statement may begin or end partway through a day.
_OF_STATEMENT = """s.id, s.format, s.first_day,
    CASE WHEN s.first_day < s.last_day THEN daterange(s.first_day, s.last_day, '()') END"""


async def lock(db: Db) -> None:
    """Needed to write the bank's lines. Take it before any other lock."""
    await db.execute("SELECT pg_advisory_xact_lock(hashtext('bank lines'))")


async def lock_folder(db: Db) -> None:
    """Held until the session ends."""
    await db.execute("SELECT pg_advisory_lock(hashtext('bank folder'))")


async def begin_staging(db: Db) -> None:
    await db.execute(
        f"""CREATE TEMP TABLE new_lines ON COMMIT DROP AS
                SELECT {_LINE} FROM bank_lines WITH NO DATA;
            CREATE TEMP TABLE unpaired (
                is_new boolean, statement_id int, format text, first_day date,
                whole_days daterange, entry int, is_copy boolean, is_balanced boolean,
                is_decided boolean, line_ids bigint[], booked_on date, currency text,
                amount numeric, parts bigint, bank_reference text, reference text, text text,
                is_loose boolean
            ) ON COMMIT DROP;
            CREATE TEMP TABLE paired (
                entry int, old_statement int, old_entry int, line_ids bigint[], is_fuller boolean,
                moves_to date
            ) ON COMMIT DROP;
            {MEDIUM_WORK_MEM}"""
    )


async def stage(db: Db, lines: Sequence[Line]) -> None:
    await db.copy_records_to_table("new_lines", records=map(msgspec.structs.astuple, lines))


async def accounts(db: Db) -> list[str]:
    return await fetch_column(db, "SELECT DISTINCT account FROM bank_statements")


async def rename_account(db: Db, old: str, new: str) -> None:
    await db.execute("UPDATE bank_statements SET account = $2 WHERE account = $1", old, new)


async def add(
    db: Db, statement: BankStatement, account: str, file: str, reserved_id: int | None
) -> int:
    """Returns the statement's id, which is the existing id if it was stored before."""
    return await fetch_value(
        db,
        """INSERT INTO bank_statements AS s
               (account, format, file, first_day, last_day, said, is_provisional, id)
           OVERRIDING SYSTEM VALUE VALUES ($1, $2, $3, $4, $5, $6, $7,
               coalesce($8, nextval(pg_get_serial_sequence('bank_statements', 'id'))))
           ON CONFLICT (format, md5(said::text)) DO UPDATE SET file = s.file RETURNING id""",
        account,
        statement.format,
        file,
        statement.first_day,
        statement.last_day,
        statement,
        statement.is_intraday,
        reserved_id,
    )


async def sharing_days(db: Db, account: str, statement: BankStatement) -> dict[int, BankStatement]:
    rows = await db.fetch(
        """SELECT id, said FROM bank_statements
           WHERE account = $1 AND last_day >= $2 AND first_day <= $3""",
        account,
        statement.first_day,
        statement.last_day,
    )
    return {row[0]: msgspec.convert(row[1], BankStatement) for row in rows}


class Neighbours(NamedTuple):
    """The ids of the account's statements that share a day with the one being stored."""

    apart: list[int]  # their entries are never duplicates of its entries, however alike
    overlapping: list[int]  # the rest
    copies: list[int]  # those of the rest that are the same statement


async def merge_staged(db: Db, statement_id: int, neighbours: Neighbours) -> tuple[int, int, int]:
    """The numbers of new entries, of known ones, and of those that it gives in more detail."""
    repeated = restated = 0
    entries: int = await db.fetchval("SELECT count(DISTINCT entry) FROM new_lines")
    if await _gather_lookalikes(db, statement_id, neighbours):
        for shared, condition in _PAIRINGS + _PAIRINGS_ACROSS_DAYS * bool(neighbours.overlapping):
            if repeated < entries:
                repeated += await _pair(db, shared, condition)
        restated = await _supersede(db, statement_id)
    if repeated:
        await db.execute(
            f"""INSERT INTO bank_lines (statement_id, entry, {_LINE_BUT_ENTRY}, standing)
                SELECT s.id, coalesce(old_entry, entry), {_LINE_BUT_ENTRY}, {_STANDING}
                FROM new_lines LEFT JOIN paired USING (entry)
                JOIN bank_statements s ON s.id = coalesce(old_statement, $1)
                WHERE is_fuller IS NOT false ORDER BY entry""",
            statement_id,
        )
    else:  # the usual case, which needs no join and no sort
        await db.execute(
            f"""INSERT INTO bank_lines (statement_id, {_LINE}, standing)
                SELECT $1, {_LINE}, (SELECT {_STANDING} FROM bank_statements WHERE id = $1)
                FROM new_lines""",
            statement_id,
        )
    await db.execute("TRUNCATE new_lines, unpaired, paired")
    return entries - repeated, repeated, restated


async def _gather_lookalikes(db: Db, statement_id: int, neighbours: Neighbours) -> bool:
    shares_a_day = """SELECT EXISTS (
        SELECT FROM bank_lines
        WHERE booked_on = ANY(ARRAY(SELECT DISTINCT booked_on FROM new_lines))
    )"""
    if not (neighbours.overlapping or await db.fetchval(shares_a_day)):
        return False
    await db.execute(
        f"""INSERT INTO unpaired
            SELECT true, {_OF_STATEMENT}, entry, true, s.said ->> 'closing' IS NOT NULL, false,
                   NULL, {_ENTRY}
            FROM new_lines, bank_statements s WHERE s.id = $1
            GROUP BY s.id, entry, booked_on, currency""",
        statement_id,
    )
    await db.execute("ANALYZE unpaired")
    status = await db.execute(
        f"""INSERT INTO unpaired
            SELECT false, {_OF_STATEMENT}, entry, s.id = ANY($3), NULL, bool_or({IS_DECIDED}),
                   array_agg(l.id), {_ENTRY}
            FROM bank_lines l JOIN bank_statements s ON s.id = statement_id
            WHERE booked_on BETWEEN (SELECT min(booked_on) - $4::int FROM unpaired)
                                AND (SELECT max(booked_on) + $4::int FROM unpaired)
              AND entry_amount IN (SELECT amount::bigint FROM unpaired)
              AND s.account = (SELECT account FROM bank_statements WHERE id = $1)
              AND s.id <> ALL($2)
            GROUP BY s.id, entry, booked_on, currency""",
        statement_id,
        neighbours.apart,
        neighbours.copies,
        DAYS_AN_ENTRY_MAY_MOVE if neighbours.overlapping else 0,
    )
    return count_of(status) > 0


async def _pair(db: Db, shared: str, condition: str) -> int:
    """Pair a group's nth stored entry with its nth new one, where they meet the condition."""
    group = f"currency, amount, {shared}"
    status = await db.execute(
        f"""INSERT INTO paired
            SELECT (later).entry, (earlier).statement_id, (earlier).entry, (earlier).line_ids,
                   NOT (earlier).is_decided
                   AND ((later).parts, (later).reference <> '', NOT (later).is_loose)
                     > ((earlier).parts, (earlier).reference <> '', NOT (earlier).is_loose),
                   CASE WHEN (later).format = (earlier).format
                         AND (later).statement_id > (earlier).statement_id
                        THEN (later).booked_on END
            FROM (
                SELECT whole AS later,
                       lag(whole) OVER (PARTITION BY {group}, nth ORDER BY is_new) AS earlier
                FROM (
                    SELECT u AS whole, u.*, row_number() OVER alike AS nth FROM unpaired u
                    WINDOW alike AS (PARTITION BY is_new, {group} ORDER BY statement_id, entry)
                ) numbered
            ) side_by_side
            WHERE (earlier).entry IS NOT NULL AND ({condition})"""
    )
    if count := count_of(status):
        await db.execute(
            """ANALYZE paired;
               DELETE FROM unpaired u USING paired p WHERE is_new AND u.entry = p.entry;
               DELETE FROM unpaired u USING paired p
               WHERE NOT is_new AND (u.statement_id, u.entry) = (old_statement, old_entry)"""
        )
    return count


async def _supersede(db: Db, statement_id: int) -> int:
    """Keep the more detailed copy of each entry, and assign it to the latest statement."""
    await db.execute(
        "DELETE FROM bank_lines WHERE id IN (SELECT unnest(line_ids) FROM paired WHERE is_fuller)"
    )
    await db.execute(
        """WITH taken AS (
               UPDATE paired SET old_statement = $1, old_entry = entry
               WHERE (old_statement, old_entry) <> ($1, entry)
                 AND (SELECT first_day FROM bank_statements WHERE id = $1) IS NOT NULL
               RETURNING entry, line_ids, moves_to
           )
           UPDATE bank_lines l SET statement_id = $1, entry = taken.entry, standing = NULL,
               booked_on = coalesce(moves_to, booked_on)
           FROM taken, unnest(line_ids) AS line_id WHERE l.id = line_id""",
        statement_id,
    )
    return await fetch_value(db, "SELECT count(*) FROM paired WHERE is_fuller")


async def with_periods(db: Db) -> list[BankStatement]:
    rows = await db.fetch(
        """SELECT said || jsonb_build_object('account', account) FROM bank_statements
           WHERE last_day IS NOT NULL ORDER BY id"""
    )
    return [msgspec.convert(row[0], BankStatement) for row in rows]


async def last_imported(db: Db) -> tuple[datetime, str | None] | None:
    """When the latest statement came, and its currency if it states a balance."""
    row = await db.fetchrow(
        """SELECT imported_at, said #>> '{closing,currency}' FROM bank_statements
           WHERE last_day IS NOT NULL ORDER BY id DESC LIMIT 1"""
    )
    return (row[0], row[1]) if row else None


def listing(db: Db, before: int | None, limit: int | None) -> RowStream:
    return stream(
        db,
        """SELECT id, account, format, said ->> 'name' AS name, (said -> 'page')::bigint AS page,
                  first_day, last_day, (said -> 'entries')::bigint AS entries,
                  said #>> '{closing,currency}' AS currency,
                  (said #>> '{opening,amount}')::bigint AS opening,
                  (said #>> '{closing,amount}')::bigint AS balance, file, imported_at
           FROM bank_statements WHERE $1::bigint IS NULL OR id < $1 ORDER BY id DESC LIMIT $2""",
        before,
        limit,
    )


async def add_statuses(db: Db, statuses: Sequence[PaymentStatus]) -> int:
    """Returns how many are new. A repeated status is applied again: it may answer a resend."""
    typed = "reference text, outcome text, code text, reason text"
    return await fetch_value(
        db,
        f"""WITH stored AS (
                INSERT INTO bank_statuses (reference, outcome, code, reason)
                SELECT DISTINCT ON (reference, outcome, code) * FROM {unnest(typed)}
                ON CONFLICT (reference, outcome, code) DO UPDATE SET applied = false RETURNING id
            ) SELECT count(*) FROM stored
              WHERE id > (SELECT coalesce(max(id), 0) FROM bank_statuses)""",
        *columns([msgspec.structs.astuple(status) for status in statuses]),
    )


async def statuses_without_id(db: Db) -> list[PaymentStatus]:
    query = "SELECT reference, outcome, code, reason FROM bank_statuses WHERE reference ^@ $1"
    return [
        PaymentStatus(r[0], BankOutcome(r[1]), r[2], r[3]) for r in await db.fetch(query, NO_ID)
    ]


async def apply_again(db: Db, reference: str) -> None:
    await db.execute("UPDATE bank_statuses SET applied = false WHERE reference = $1", reference)


async def take_status(db: Db) -> PaymentStatus | None:
    """The oldest unapplied status, marked as applied. Apply it in this same transaction."""
    row = await db.fetchrow(
        """UPDATE bank_statuses SET applied = true
           WHERE id = (SELECT min(id) FROM bank_statuses WHERE NOT applied)
           RETURNING reference, outcome, code, reason"""
    )
    return PaymentStatus(row[0], BankOutcome(row[1]), row[2], row[3]) if row else None
