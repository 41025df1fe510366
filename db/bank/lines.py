"""The bank's lines as people see them, and the marks and rules that set some aside."""

from collections.abc import Mapping, Sequence

from asyncpg import Record

from db.postgres.pool import Db, RowStream, count_of, fetch_value, stream
from domain.bank.sharing import ELSEWHERE

# The first rule that `covers` the line `l`. Without ICU, only A to Z may have a lower case.
COUNTS_HERE = f"decided_by IS DISTINCT FROM '{ELSEWHERE}'"
FIRST_RULE = """SELECT min(r.id) FROM bank_rules r
          WHERE (r.code IS NULL OR lower(r.code) = lower(l.code))
            AND (r.party IS NULL OR strpos(lower(l.party COLLATE "und-x-icu"),
                                           lower(r.party COLLATE "und-x-icu")) > 0)
            AND (r.text IS NULL OR strpos(lower(l.text COLLATE "und-x-icu"),
                                          lower(r.text COLLATE "und-x-icu")) > 0)
            AND (r.direction IS NULL OR (r.direction = 'credit') = (l.amount > 0))"""
# Spares working out the state of most lines that are not wanted.
_MAY_BE_IN = {
    "matched": "payout IS NOT NULL",
    "booked": "l.id IN (SELECT line_id FROM bank_bookings)",
}


def listing(
    db: Db,
    state: str | None,
    after: int | None,
    limit: int | None,
    text: str | None = None,
    *,
    with_copies: bool = False,
) -> RowStream:
    """`text` is a line's number, or part of its account, payout, references, party or text."""
    return stream(
        db,
        f"""SELECT l.id, s.account, booked_on, currency, amount, state, connection, payout,
                   reference, bank_reference, code, party, text, is_return, rule, decided_by, note,
                   booking.booked_to
            FROM bank_lines l JOIN bank_statements s ON s.id = statement_id,
            LATERAL (SELECT min(booked_to) AS booked_to FROM bank_bookings
                     WHERE line_id = l.id) booking,
            LATERAL (SELECT CASE WHEN payout IS NULL AND decided_by IS NULL
                                 THEN ({FIRST_RULE}) END AS rule) ruled,
            LATERAL (SELECT CASE WHEN payout IS NOT NULL THEN 'matched'
                                 WHEN booking.booked_to IS NOT NULL THEN 'booked'
                                 WHEN num_nonnulls(decided_by, rule) > 0 THEN 'unrelated'
                                 ELSE 'open' END AS state) judged
            -- Postgres would expect so few to have `state = $1` that it judged every line first.
            WHERE coalesce(state = $1, true) AND ($2::bigint IS NULL OR l.id > $2)
              AND {_MAY_BE_IN.get(state, "payout IS NULL") if state else "true"}
              AND ({with_copies} OR {COUNTS_HERE})
              AND ($4::text IS NULL OR l.id::text = $4 OR strpos(
                  lower(concat_ws(' ', s.account, payout, reference, bank_reference, party, text)
                        COLLATE "und-x-icu"), lower($4 COLLATE "und-x-icu")) > 0)
            ORDER BY l.id LIMIT $3""",
        state,
        after,
        limit,
        text,
    )


async def mark(
    db: Db, ids: Sequence[int], person: str | None, note: str | None, booked_to: str | None
) -> set[int]:
    """Mark unmatched lines as unrelated, or as open if `person` is None. Returns their ids."""
    query = f"""UPDATE bank_lines SET decided_by = $2, note = $3, booked_to = $4
               WHERE id = ANY($1) AND payout IS NULL AND {COUNTS_HERE} RETURNING id"""
    rows = await db.fetch(query, ids, person, note, booked_to)
    return {row[0] for row in rows}


async def first_ruled(db: Db, ids: Sequence[int]) -> Record | None:
    """The first of these lines that only a rule sets aside, and that rule."""
    query = f"""SELECT id, rule FROM bank_lines l, LATERAL ({FIRST_RULE}) ruled (rule)
                WHERE id = ANY($1) AND payout IS NULL AND decided_by IS NULL AND rule IS NOT NULL
                ORDER BY id LIMIT 1"""
    return await db.fetchrow(query, ids)


async def add_rule(db: Db, conditions: Mapping[str, str], person: str, note: str) -> int:
    return await fetch_value(
        db,
        """INSERT INTO bank_rules (code, party, text, direction, booked_to, made_by, note)
           VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id""",
        *map(conditions.get, ("code", "party", "text", "direction", "booked_to")),
        person,
        note,
    )


async def remove_rule(db: Db, rule_id: int) -> bool:
    return count_of(await db.execute("DELETE FROM bank_rules WHERE id = $1::bigint", rule_id)) == 1


def rules(db: Db, after: int | None, limit: int | None) -> RowStream:
    query = "SELECT * FROM bank_rules WHERE $1::bigint IS NULL OR id > $1 ORDER BY id LIMIT $2"
    return stream(db, query, after, limit)
