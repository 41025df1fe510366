"""Find retired payments, and put their rows back: for good, or for one transaction to read."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import date
from typing import Any

from msgspec import json

from db.archive import totals
from db.postgres.pool import Db, DbOrPool, columns, fetch_column, fetch_one, fetch_value, unnest
from domain.ledger.booking import number_of

EVIDENCE = ("report_rows", "listed_rows")
DIGESTED = ("journals", "entries")  # Postgres takes back only what has the digest of what left
LEDGER = ("payments", *DIGESTED)
BOOKS = (*LEDGER, "aliases", *EVIDENCE)
DELIVERIES = ("deliveries", "archived_bodies")
SPLITS = ("splits", "transfers", "platform_shares", "transfer_groups", "split_expectations")
INVOICES = ("invoices", "invoice_payments")
ORDERS = ("orders", "order_payments", *INVOICES)
# In an order in which they can be filled.
TABLES = (*BOOKS, *DELIVERIES, *SPLITS, *ORDERS, "requests", "attempts", "disputes")
REFERENCE = "reference "  # begins a merchant's reference among a payment's names
# A view stays bound to the table that it was made on, so it is covered along with that.
_VIEW_OF = {"invoice_payments": "invoiced_payments"}
_IN_A_MONTH = (
    "merchant text, account text, scope text, currency text, seq bigint, hash bytea, "
    "amount bigint, line text, journal bigint, effective_on date, posted_at timestamptz, "
    "memo text, delivery bigint, payment bigint"
)
MONTH_COLUMNS = [each.split()[0] for each in _IN_A_MONTH.split(", ")]
_WORTH_ASKING_FIRST = 100  # sending more names costs more than asking whether any has retired
IN_FILE = "p.id >= lower(f.payments) AND p.id < upper(f.payments) AND file_id = f.id"
_STILL_RETIRED = f"SELECT p.id FROM retired_payments p WHERE {IN_FILE}"


async def through(db: DbOrPool, connection: str | None = None) -> date | None:
    """The last day of which anything may have retired."""
    query = "SELECT max(last_day) FROM retired_files WHERE connection = coalesce($1, connection)"
    return await fetch_value(db, query, connection)


async def any_file(db: Db) -> bool:
    return bool(await db.fetchval("SELECT EXISTS (SELECT FROM retired_files)"))


async def keep_in_place(db: Db, connection: str | None) -> None:
    """No payment of that connection, or of any, retires until the transaction ends."""
    await named(db, connection, ())


async def named(
    db: Db, connection: str | None, names: Collection[str], most: int | None = None
) -> list[int]:
    """The retired payments with any of those names. It also does what `keep_in_place` does."""
    if len(names) > _WORTH_ASKING_FIRST:
        await keep_in_place(db, connection)
        if not await any_file(db):
            return []
    query = "SELECT retired_among($1, $2, $3)"
    return await fetch_column(db, query, connection, list(set(names)), most)


async def with_key(db: Db, merchant: str, key: bytes) -> list[int]:
    """Like `named`, for the digest of a request's Idempotency-Key."""
    query = "SELECT retired_among(NULL, names_of_key($1, $2), NULL)"
    return await fetch_column(db, query, merchant, key)


async def known_as(db: Db, connection: str | None, name: str) -> list[int]:
    """Like `named`, for what a person typed, which may be our own id."""
    found = await named(db, connection, [name.replace("\0", "")])
    if (number := number_of(name)) is None:
        return found
    return found + await fetch_column(db, "SELECT id FROM retired_payments WHERE id = $1", number)


async def files_of(db: Db, payment_ids: Collection[int]) -> list[int]:
    query = "SELECT DISTINCT file_id FROM retired_payments WHERE id = ANY($1) ORDER BY 1"
    return await fetch_column(db, query, list(payment_ids))


async def in_files(db: Db, payment_ids: Collection[int], files: Collection[int]) -> list[int]:
    query = "SELECT id FROM retired_payments WHERE id = ANY($1) AND file_id = ANY($2)"
    return await fetch_column(db, query, list(payment_ids), list(files))


async def files(
    db: Db,
    *,
    connection: str | None = None,
    merchant: str | None = None,
    periods: Collection[tuple[date, date]] = ((date.min, date.max),),
) -> list[int]:
    """The files that may hold payments which fit all that is given. Pairs include both ends."""
    return await fetch_column(
        db,
        """SELECT id FROM retired_files
           WHERE ($1::text IS NULL OR connection = $1) AND ($2::text IS NULL OR $2 = ANY(merchants))
             AND EXISTS (SELECT FROM unnest($3::date[], $4::date[]) AS period (first, last)
                         WHERE first_day <= last AND last_day >= first)
           ORDER BY id""",
        connection,
        merchant,
        [first for first, _ in periods],
        [last for _, last in periods],
    )


async def days_in(db: Db, files: Collection[int], days: Collection[date]) -> list[date]:
    """Those of the days that one of the files may have rows of."""
    query = """SELECT DISTINCT day FROM retired_files, unnest($2::date[]) day
               WHERE id = ANY($1) AND day BETWEEN first_day AND last_day ORDER BY 1"""
    return await fetch_column(db, query, list(files), list(days))


async def files_of_journal(db: Db, journal_id: int) -> list[int]:
    query = "SELECT id FROM retired_files WHERE journals @> $1::bigint ORDER BY id"
    return await fetch_column(db, query, journal_id)


async def files_of_batch(db: Db, settlement_id: int) -> list[int]:
    """Those that may hold its entries, or the payments that its lines name."""
    nearest = """(SELECT journal_id FROM entries e WHERE e.merchant = s.merchant
                     AND e.account_id = s.account_id AND seq {} LIMIT 1)"""
    return await fetch_column(
        db,
        f"""SELECT f.id FROM settlements s, retired_files f
            WHERE s.id = $1 AND s.merchant = ANY(merchants) AND journals && int8range(
                {nearest.format("<= from_seq ORDER BY seq DESC")},
                {nearest.format("> to_seq ORDER BY seq")})
              AND to_seq - from_seq > (
                  SELECT count(*) FROM entries e, settlements own WHERE own.id = $1
                     AND (e.merchant, e.account_id) = (own.merchant, own.account_id)
                     AND seq > own.from_seq AND seq <= own.to_seq)
            UNION SELECT file_id FROM settlement_lines JOIN retired_payments p ON p.id = payment_id
            WHERE settlement_id = $1 ORDER BY 1""",
        settlement_id,
    )


async def contents(db: Db, file_id: int) -> tuple[str, set[int]]:
    """The file's name, and those of its payments that have not come back."""
    (row,) = await db.fetch(
        f"""SELECT name, ARRAY({_STILL_RETIRED})
            FROM archive_files LEFT JOIN retired_files f USING (id) WHERE id = $1""",
        file_id,
    )
    return row[0], set(row[1])


async def claim(db: Db, payment_ids: Collection[int], file_id: int) -> set[int]:
    """Those of the file, and all that left together with them.

    Of two transactions that would bring a payment back, the second waits and gets nothing.
    """
    query = f"""DELETE FROM retired_payments WHERE id = ANY(ARRAY(
                    SELECT p.id FROM retired_files f, retired_payments p
                    WHERE f.id = $2 AND {IN_FILE} AND (p.id = ANY($1) OR together_with IN (
                        SELECT together_with FROM retired_payments WHERE id = ANY($1)))
                    ORDER BY p.id FOR UPDATE OF p
                )) RETURNING id"""
    claimed = set(await fetch_column(db, query, list(payment_ids), file_id))
    query = f"DELETE FROM retired_files f WHERE id = $1 AND NOT EXISTS ({_STILL_RETIRED})"
    await db.execute(query, file_id)
    return claimed


@asynccontextmanager
async def moving(db: Db) -> AsyncIterator[None]:
    await db.execute("SET LOCAL tallygate.moving_retired = on")
    yield
    await db.execute("SET LOCAL tallygate.moving_retired = off")


def _recordset(table: str, parameter: int) -> str:
    return f"json_populate_recordset(NULL::{table}, ${parameter}::text::json)"


def _as_array(rows: Sequence[str]) -> str:
    return f"[{','.join(rows)}]"


async def _insert(db: Db, table: str, rows: Sequence[str]) -> None:
    """A column that was added after the file was written gets its default.

    An ignored delivery that was sent again after it retired may be in two files.
    """
    once = "ON CONFLICT DO NOTHING" if table == "shown_deliveries" else ""
    if rows:
        columns = ", ".join('"{}"'.format(name.replace('"', "")) for name in json.decode(rows[0]))
        await db.execute(
            f"""INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE
                SELECT {columns} FROM {_recordset(table, 1)} {once}""",
            _as_array(rows),
        )


async def delete_repeats(db: Db, delivery_ids: Collection[int]) -> None:
    query = """WITH bodies AS (DELETE FROM delivery_bodies WHERE id = ANY($1)),
                    archived AS (DELETE FROM archived_bodies WHERE id = ANY($1))
               DELETE FROM deliveries WHERE id = ANY($1)"""
    await db.execute(query, list(delivery_ids))


async def put_back(
    db: Db,
    file_id: int,
    ids: Collection[int],
    rows: Mapping[str, Sequence[str]],
    whole: Mapping[str, Sequence[str]],
) -> list[int]:
    """`rows` are those of the claimed payments by table, and `whole` all of the file's.

    A delivery that was sent again meanwhile has been stored anew, and has had no effect yet. It
    gives way to the first. Returns the ids of those that did.
    """
    repeats = await fetch_column(
        db,
        f"""SELECT d.id FROM {_recordset("deliveries", 1)} old, LATERAL (
                SELECT id FROM deliveries
                WHERE (identity, connection) = (old.identity, old.connection) OFFSET 0
            ) d""",
        _as_array(rows["deliveries"]),
    )
    await delete_repeats(db, repeats)
    async with moving(db):
        for table in TABLES:
            if table not in DIGESTED:
                await _insert(db, table, rows[table])
    journals = [json.decode(each) for each in rows["journals"]]
    named = {*ids, *(each["payment_id"] for each in journals)} - {None}
    others = [each["id"] for each in journals if each["payment_id"] is None]
    query = "SELECT recall_journals($1, $2, $3, $4)"
    await db.execute(query, list(named), *(whole[table] for table in DIGESTED), others)
    await totals.add(db, file_id, rows, -1)
    query = "UPDATE findings SET retired_with = NULL WHERE retired_with = ANY($1)"
    await db.execute(query, list(ids))
    return repeats


async def is_shown(db: Db) -> bool:
    """Whether this transaction has rows of retired payments, which no other session can see."""
    return bool(await db.fetchval("SELECT to_regclass('pg_temp.shown')"))


async def cover(db: Db, tables: Collection[str]) -> None:
    """Until the transaction ends, each of those names means a view that `add_shown` adds to."""
    if not await is_shown(db):
        if await db.fetchval("SHOW transaction_isolation") == "read committed":
            await db.execute("LOCK retired_payments IN SHARE MODE")  # or one could be seen twice
        await db.execute(
            """CREATE TEMP TABLE shown (file_id int, name text) ON COMMIT DROP;
               CREATE TEMP VIEW retired_net AS SELECT * FROM retired_net
               WHERE file_id NOT IN (SELECT file_id FROM shown WHERE name = 'report_rows')"""
        )
    for table in tables:
        if not await db.fetchval("SELECT to_regclass($1)", f"pg_temp.shown_{table}"):
            query = "SELECT pg_get_viewdef(to_regclass($1))"
            view = table in _VIEW_OF and await db.fetchval(query, _VIEW_OF[table])
            await db.execute(
                f"""CREATE TEMP TABLE shown_{table}
                        (LIKE {table} INCLUDING INDEXES INCLUDING DEFAULTS) ON COMMIT DROP;
                    CREATE TEMP VIEW {table} AS TABLE {table} UNION ALL TABLE shown_{table}"""
            )
            if view:
                await db.execute(f"CREATE TEMP VIEW {_VIEW_OF[table]} AS {view}")
    await db.execute("DISCARD PLANS")  # or statements that were prepared would not see the views


async def note_shown(db: Db, file_id: int, tables: Collection[str]) -> list[str]:
    """Returns those of the tables for which this transaction had not shown the file yet."""
    query = """INSERT INTO shown SELECT $1, unnest($2::text[])
               EXCEPT SELECT * FROM shown WHERE file_id = $1 RETURNING name"""
    return await fetch_column(db, query, file_id, list(tables))


async def add_shown(db: Db, table: str, rows: Sequence[str]) -> None:
    await _insert(db, f"shown_{table}", rows)


async def months_of(db: Db, file_id: int) -> list[str]:
    """The names of the months' files that have that file's entries too."""
    query = """SELECT name FROM retired_files f, archive_files WHERE f.id = $1
                  AND month <= last_day AND month + interval '1 month' > first_day ORDER BY name"""
    return await fetch_column(db, query, file_id)


async def journals_in(db: Db, file_id: int) -> range:
    query = "SELECT lower(journals), upper(journals) FROM retired_files WHERE id = $1"
    first, beyond = await fetch_one(db, query, file_id)
    return range(first or 0, beyond or 0)


async def add_shown_from_month(db: Db, rows: Sequence[tuple[Any, ...]]) -> None:
    """Each row has the `MONTH_COLUMNS`. A journal's entries may be spread over two calls.

    Those of a payment that is there are left out, and so are those that are there themselves.
    """
    if rows:
        await db.execute(
            f"""WITH listed AS (
                    SELECT * FROM {unnest(_IN_A_MONTH)}
                    WHERE NOT EXISTS (SELECT FROM payments WHERE id = payment OFFSET 0)
                      AND NOT EXISTS (
                        SELECT FROM entries e JOIN accounts a ON a.id = e.account_id
                        WHERE (a.merchant, a.name, a.scope, a.currency, e.merchant, e.seq) = (
                            given.merchant, account, given.scope, given.currency, given.merchant,
                            given.seq) OFFSET 0)
                ), j AS (
                    INSERT INTO shown_journals
                        (id, payment_id, delivery_id, posted_at, effective_on, merchant, memo)
                    SELECT journal, payment, delivery, posted_at, effective_on, merchant, memo
                    FROM listed ON CONFLICT DO NOTHING
                ) INSERT INTO shown_entries (seq, journal_id, payment_id, amount, account_id,
                                             merchant, currency, line, hash)
                SELECT l.seq, journal, payment, amount, a.id, l.merchant, l.currency, line, l.hash
                FROM listed l JOIN accounts a ON (a.merchant, a.name, a.scope, a.currency)
                                               = (l.merchant, account, l.scope, l.currency)""",
            *columns(rows),
        )


async def analyze_shown(db: Db, tables: Collection[str]) -> None:
    await db.execute("ANALYZE " + ", ".join(f"shown_{table}" for table in tables))
