"""What each close proved of a connection's cash, and what has touched its days since."""

from datetime import date

from msgspec import msgpack

from db.ledger.calendar import day_of
from db.ledger.journals import LATE, TRUE_DAY
from db.postgres.pool import Db, fetch_column
from domain.accounting.proof_of_cash import ProvedMonths


async def store(db: Db, connection: str, proved: ProvedMonths) -> None:
    query = "INSERT INTO proved_months VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
    await db.execute(query, connection, proved.last_day, msgpack.encode(proved))


async def before(db: Db, connection: str, day: date) -> ProvedMonths | None:
    query = """SELECT body FROM proved_months WHERE connection = $1 AND last_day < $2
               ORDER BY last_day DESC LIMIT 1"""
    body = await db.fetchval(query, connection, day)
    return msgpack.decode(body, type=ProvedMonths) if body else None


async def open_payments(db: Db, connection: str, day: date) -> set[str]:
    """Those that a proof of any month after that day reads again."""
    query = "SELECT body FROM proved_months WHERE connection = $1 AND last_day >= $2"
    bodies = await fetch_column(db, query, connection, day)
    return {ref for each in bodies for ref in msgpack.decode(each, type=ProvedMonths).open_payments}


async def touched_since(db: Db, connection: str, closed: date) -> tuple[set[date], set[str]]:
    """The days up to `closed`, and the payments, that have had a late row or journal."""
    rows = await db.fetch(
        f"""SELECT * FROM (
                SELECT {day_of("at")} AS day, payment_ref FROM late_rows
                WHERE connection = $1 AND closed_through >= $2
                UNION SELECT {TRUE_DAY}, (
                    SELECT ref FROM payments WHERE id = j.payment_id AND connection = $1
                ) FROM journals j WHERE {LATE} AND effective_on > $2
            ) late WHERE day <= $2""",
        connection,
        closed,
    )
    return {row[0] for row in rows}, {row[1] for row in rows if row[1]}
