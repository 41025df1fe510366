"""Transfers, and what the provider says of the balance accounts that they move."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from asyncpg import Record
from msgspec import json

from db.postgres.pool import Db, DbOrPool, columns, names, unnest
from db.splits.listings import UNRESOLVED
from domain.evidence.reports import Source
from domain.ledger.journals import Account
from domain.splits.legs import SplitState, Transfer

_FIELDS = """id text, sequence int, cost bigint, payment_ref text, movement text, currency text,
             body text"""
_SAVE = f"""INSERT INTO transfers AS t (connection, {names(_FIELDS)})
            SELECT $1, * FROM {unnest(_FIELDS, 2)}
            ON CONFLICT (id, connection) DO UPDATE SET sequence = excluded.sequence,
                cost = t.cost + excluded.cost, payment_ref = excluded.payment_ref,
                movement = excluded.movement, body = excluded.body"""
_IN_LEDGER = f"""FROM accounts WHERE name = '{Account.BALANCE_ACCOUNTS}'"""

_decode = json.Decoder(Transfer).decode
_encode = json.Encoder().encode


async def _where(db: Db, connection: str, column: str, values: Collection[str]) -> list[Transfer]:
    bodies = await db.fetchval(
        f"""SELECT ARRAY(SELECT body FROM unnest($2::text[]) AS wanted (name), LATERAL (
                SELECT body FROM transfers WHERE {column} = name AND connection = $1 OFFSET 0
            ) t)""",
        connection,
        list(values),
    )
    return [_decode(body) for body in bodies]


async def load(db: Db, connection: str, ids: Collection[str]) -> dict[str, Transfer]:
    return {each.id: each for each in await _where(db, connection, "id", ids)}


async def of_payments(db: Db, connection: str, refs: Collection[str]) -> dict[str, list[Transfer]]:
    found: dict[str, list[Transfer]] = {}
    for transfer in await _where(db, connection, "payment_ref", refs):
        found.setdefault(transfer.payment_ref or "", []).append(transfer)
    return found


async def save(
    db: Db, connection: str, transfers: Collection[Transfer], new_costs: Mapping[str, int]
) -> None:
    rows = []
    for t in transfers:
        cost, body = new_costs.get(t.id, 0), _encode(t).decode()
        rows.append((t.id, t.sequence, cost, t.payment_ref, t.movement, t.currency, body))
    await db.execute(_SAVE, connection, *columns(rows))


async def take_reported_costs(db: Db, connection: str) -> list[tuple[str, int]]:
    """By currency, the fee legs whose movement now has a fee in a settlement report too."""
    rows = await db.fetch(
        f"""WITH twice AS (
                SELECT id, currency, cost FROM transfers t
                WHERE cost <> 0 AND connection = $1 AND EXISTS (
                    SELECT FROM report_rows_of($1, t.payment_ref) r
                    WHERE r.source = '{Source.SETTLEMENT}' AND r.fee <> 0
                      AND t.movement IN ('', r.movement_ref)
                )
            ), taken AS (
                UPDATE transfers SET cost = 0 WHERE connection = $1 AND id IN (SELECT id FROM twice)
            ) SELECT currency, sum(cost) FROM twice GROUP BY 1 ORDER BY 1""",
        connection,
    )
    return [(row[0], int(row[1])) for row in rows]


async def accounts_to_read(db: Db, connection: str) -> list[Record]:
    """Balance accounts that have had a transfer or await one, and when the oldest wait began."""
    return await db.fetch(
        f"""SELECT account, to_timestamp(min(owed_since)) AS owed_since, (
                SELECT listed_until FROM balance_accounts b
                WHERE (b.connection, b.account) = ($1, named.account)
            ) FROM (
                SELECT substr(scope, length($1) + 2) AS account, NULL::bigint AS owed_since
                {_IN_LEDGER} AND split_part(scope, '/', 1) = $1
                UNION ALL SELECT part ->> 'account', s.at
                FROM splits s, jsonb_array_elements(expected::jsonb) part
                WHERE s.state = '{SplitState.AWAITING}' AND s.connection = $1 AND {UNRESOLVED}
            ) named GROUP BY account ORDER BY account""",
        connection,
    )


async def ledger_balances(db: DbOrPool, house: str, scope: str) -> dict[str, int]:
    query = f"SELECT currency, balance {_IN_LEDGER} AND merchant = $1 AND scope = $2"
    return {row[0]: int(row[1]) for row in await db.fetch(query, house, scope)}


async def record_reading(
    db: DbOrPool,
    connection: str,
    account: str,
    listed_until: datetime | None,
    refusal: str | None,
    differences: Sequence[tuple[str, int, int]],
) -> None:
    query = """INSERT INTO balance_accounts VALUES ($1, $2, $3, $4, $5)
               ON CONFLICT (connection, account) DO UPDATE SET listed_until = $3, refusal = $4,
                   differences = $5"""
    await db.execute(query, connection, account, listed_until, refusal, differences)


async def forget_readings(db: DbOrPool, connection: str, keep: Sequence[str]) -> None:
    query = "DELETE FROM balance_accounts WHERE connection = $1 AND account <> ALL($2)"
    await db.execute(query, connection, keep)


async def readings(db: Db, connection: str | None) -> list[Record]:
    """The last comparison of each balance account, of one connection or of all."""
    query = """SELECT account, refusal, differences FROM balance_accounts
               WHERE $1::text IS NULL OR connection = $1 ORDER BY account"""
    return await db.fetch(query, connection)
