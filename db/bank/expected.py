"""The payouts that matching must look at, so that it costs what is new and not all of history.

A trigger notes each new or restated payout, which is then watched until one line accounts for it.
A settled payout is looked at again only if an open line names it, or may be its return. Each
line's text is searched for ids once. The argument `connected` lists the providers that have
connected accounts.
"""

from collections.abc import Sequence

from db.bank.lines import FIRST_RULE
from db.postgres.pool import Db
from domain.bank.matching import DAYS_TO_RETURN, ExpectedPayout
from domain.bank.messages import BANK
from domain.evidence.reports import Source

# A payout may be reported long after its line. Its line is never this long before the payout.
_DAYS_BEFORE_ITS_PAYOUT = 30


def normalised(text: str) -> str:
    return f"""translate(upper({text} COLLATE "C"), '_-./ ', '')"""


_THEIR_ID, _OUR_ID = normalised("coalesce(movement_ref, key)"), normalised("end_to_end_id")


def payouts(ids: str | None = None) -> str:
    """The query for all payouts, or for those whose normalised ids `ids` lists or selects."""
    theirs, ours = (f"{id_} IN ({ids})" if ids else "true" for id_ in (_THEIR_ID, _OUR_ID))
    return f"""
    SELECT p.*, forward.id IS NOT NULL AS has_line, back.id IS NOT NULL AS has_return,
           CASE WHEN forward.decided_by IS NULL THEN forward.amount END AS line_amount
    FROM (
        SELECT r.connection, coalesce(movement_ref, key) AS payout, NULL::bigint AS payout_id,
               NULL AS merchant, min(account) AS account, min(net_currency) AS currency,
               -coalesce(sum(gross) FILTER (WHERE gross < 0), sum(gross))::bigint AS amount,
               min(at) AS at,
               CASE WHEN min(gross) < 0 AND max(gross) > 0 THEN 'failed' ELSE 'sent' END AS state,
               bool_and(at >= coalesce(books_from, '-infinity')) AS in_books
        FROM report_rows r JOIN connections c ON c.name = r.connection
        WHERE kind = 'payout' AND source = '{Source.SETTLEMENT}' AND gross <> 0 AND {theirs}
          -- A connected account's payouts go to its owner's bank.
          AND (provider <> ALL($1::text[]) OR account = '')
        GROUP BY 1, 2
        UNION ALL
        SELECT '{BANK}', end_to_end_id, id, merchant, '', currency, -amount,
               coalesce(sent_at, created_at), CASE WHEN state = 'returned' AND EXISTS (
                   SELECT FROM payouts later
                   WHERE later.settlement_id = ours.settlement_id AND later.id > ours.id
               ) THEN 'replaced' ELSE state END, true
        FROM payouts ours WHERE {ours}
    ) p
    LEFT JOIN bank_lines forward ON (forward.payout, forward.connection, forward.amount > 0)
                                  = (p.payout, p.connection, p.amount > 0)
    LEFT JOIN bank_lines back ON (back.payout, back.connection, back.amount > 0)
                               = (p.payout, p.connection, p.amount < 0)"""


COLUMNS = ", ".join(f"e.{name}" for name in ExpectedPayout.__struct_fields__)


def _words(condition: str, shortest_id: int) -> str:
    """What may be an id in the unmatched lines that meet the condition."""
    return f"""
        SELECT id, {normalised("word")} AS word FROM (
            SELECT id, reference AS word FROM bank_lines
            WHERE payout IS NULL AND octet_length(reference) >= {max(1, shortest_id)}
              AND {condition}
            UNION ALL
            SELECT id, word FROM (
                -- A pattern is slow, so spaces split the text first.
                SELECT id, unnest(CASE WHEN part !~ '[^A-Za-z0-9_-]' THEN ARRAY[part]
                    ELSE regexp_split_to_array(part, '[^A-Za-z0-9_-]+') END) AS word
                FROM (
                    SELECT id, unnest(string_to_array(reference || ' ' || text, ' ')) COLLATE "C"
                    FROM bank_lines WHERE payout IS NULL AND {condition}
                ) parts (id, part) WHERE octet_length(part) >= {max(8, shortest_id)}
            ) words WHERE octet_length(word) >= 8 AND word ~ '[A-Za-z]'
        ) quoted"""


_TAKE_CHANGES = f"""
    WITH taken AS (DELETE FROM payout_changes RETURNING *), added AS (
        INSERT INTO watched_payouts SELECT DISTINCT connection, payout FROM taken
        ON CONFLICT DO NOTHING RETURNING payout
    ), measured AS (
        UPDATE bank_matching SET shortest_id = least(shortest_id, shortest)
        FROM (SELECT min(length({normalised("payout")})) FROM added) ids (shortest)
        WHERE shortest IS NOT NULL
    ) INSERT INTO newly_watched TABLE added"""

_NAME_FROM_WORDS = f"""
    INSERT INTO bank_namings
    SELECT w.id, connection, coalesce(movement_ref, key)
    FROM new_words w JOIN report_rows ON kind = 'payout' AND {_THEIR_ID} = word
    UNION SELECT w.id, '{BANK}', end_to_end_id FROM new_words w JOIN payouts ON {_OUR_ID} = word
    ON CONFLICT DO NOTHING"""

_WANTED_IDS = f"""
    WITH returns AS MATERIALIZED (
        SELECT currency, amount, booked_on FROM bank_lines l
        WHERE is_return AND payout IS NULL AND decided_by IS NULL AND ({FIRST_RULE}) IS NULL
    )
    SELECT DISTINCT {normalised("payout")} AS id FROM (
        SELECT payout FROM watched_payouts
        UNION ALL SELECT payout FROM bank_namings
        UNION ALL SELECT payout FROM bank_lines
        WHERE booked_on = ANY(ARRAY(
                  SELECT DISTINCT booked_on + days FROM (SELECT DISTINCT booked_on FROM returns) r,
                       generate_series(-{DAYS_TO_RETURN + 2}, {DAYS_TO_RETURN}) AS days))
          AND payout IS NOT NULL AND (currency, -amount) IN (SELECT currency, amount FROM returns)
    ) wanted"""


async def gather(db: Db, connected: Sequence[str]) -> None:
    """Fill the temporary table `expected`, and bring `bank_namings` up to date."""
    await db.execute('CREATE TEMP TABLE newly_watched (payout text COLLATE "C") ON COMMIT DROP')
    await db.execute(_TAKE_CHANGES)
    named_up_to, shortest_id = await _search_new_lines(db)
    await db.execute(f"CREATE TEMP TABLE wanted_ids ON COMMIT DROP AS {_WANTED_IDS}")
    await db.execute("ANALYZE wanted_ids")
    await db.execute(
        f"""CREATE TEMP TABLE expected ON COMMIT DROP AS
            SELECT row_number() OVER () AS n, *, {normalised("payout")} AS normalised_id
            FROM ({payouts("TABLE wanted_ids")}) p""",
        connected,
    )
    await db.execute("ANALYZE expected")
    earliest = "SELECT min(at)::date FROM expected WHERE payout IN (TABLE newly_watched)"
    if named_up_to and (day := await db.fetchval(earliest)):
        earlier = f"id <= $1 AND booked_on >= $2::date - {_DAYS_BEFORE_ITS_PAYOUT}"
        await db.execute(
            f"""INSERT INTO bank_namings SELECT DISTINCT w.id, connection, payout
                FROM ({_words(earlier, shortest_id)}) w JOIN expected ON normalised_id = word
                ON CONFLICT DO NOTHING""",
            named_up_to,
            day,
        )
    await db.execute(
        """DELETE FROM watched_payouts w WHERE NOT EXISTS (
               SELECT FROM expected e WHERE (e.payout, e.connection) = (w.payout, w.connection)
                 AND (has_return OR state = 'failed' OR line_amount IS DISTINCT FROM amount));
           DELETE FROM bank_namings n
           WHERE NOT EXISTS (SELECT FROM bank_lines WHERE id = line_id AND payout IS NULL)"""
    )


async def _search_new_lines(db: Db) -> tuple[int, int]:
    """Returns the last line that had been searched before, and the shortest id's length."""
    ((searched, shortest_id, last),) = await db.fetch(
        """SELECT named_up_to, shortest_id, (SELECT coalesce(max(id), 0) FROM bank_lines)
           FROM bank_matching"""
    )
    if last > searched:
        if shortest_id is not None:
            words = _words(f"id > {searched}", shortest_id)
            await db.execute(
                f"""CREATE TEMP TABLE new_words ON COMMIT DROP AS {words};
                    ANALYZE new_words; {_NAME_FROM_WORDS}"""
            )
        await db.execute("UPDATE bank_matching SET named_up_to = $1", last)
    return searched, shortest_id or 0


async def watch(db: Db, connection: str, payout: str) -> None:
    await db.execute(
        "INSERT INTO watched_payouts VALUES ($1, $2) ON CONFLICT DO NOTHING", connection, payout
    )


async def search_again(db: Db, line_id: int) -> None:
    await db.execute("UPDATE bank_matching SET named_up_to = least(named_up_to, $1)", line_id - 1)
