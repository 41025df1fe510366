"""Requests to providers, and their attempts."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from asyncpg import Record

from db.postgres.pool import Db, RowStream, columns, fetch_one, fetch_value, names, stream, unnest
from domain.errors import NotFoundError
from domain.payment.requests import Request, Search

CHANNEL = "tallygate_requests"
_FIELDS = ", ".join(Request.__struct_fields__)
_GIVEN = """
    id text, kind text, merchant text, connection text, amount bigint, currency text, parent text,
    payment_ref text, account text, payment_method text, customer_ref text, return_url text,
    captured_before bigint, expires_at timestamptz, code text, flow text, application_fee bigint,
    reverse_transfer boolean, refund_application_fee boolean"""
_GIVEN_NAMES = names(_GIVEN).split(", ")
_CHANGING = [
    "state",
    "payment_ref",
    "provider_ref",
    "code",
    "action",
    "call",
    "first_sent_at",
    "call_deadline",
    "replayable",
    "inquired_at",
    "restored",
]
OPEN = "state NOT IN ('approved', 'declined', 'reversed', 'expired')"
_LOOK_AGAIN = "interval '5 minutes'"
_TAKEN_FOR = "interval '15 seconds'"  # longer than a call to Temporal may last
_TOP_PRIORITY = 1_000_000
_BURST_SIZE = 8


class KeyedRequest(NamedTuple):
    request: Request
    idempotency_key: bytes | None = None
    fingerprint: bytes | None = None


async def add(db: Db, keyed: Sequence[KeyedRequest]) -> dict[str, bytes | None]:
    """One statement. Returns, by id, the fingerprint of each that is new and has a merchant.

    One whose key has retired is not new.
    """
    # Sorted, so that two processes which store the same keys cannot deadlock.
    ordered = sorted(keyed, key=lambda each: (each.idempotency_key or b"", each.request.merchant))
    rows = [(*(getattr(r, name) for name in _GIVEN_NAMES), *rest) for r, *rest in ordered]
    typed = f"{_GIVEN}, idempotency_key bytea, fingerprint bytea"
    # NOTIFY is costly, and in a burst the first requests have already woken the dispatchers.
    notifying = f", pg_notify('{CHANNEL}', '')" if len(keyed) < _BURST_SIZE else ""
    added = await db.fetch(
        f"""WITH added AS (
                INSERT INTO requests ({names(typed)}, priority)
                SELECT given.*, CASE kind WHEN 'reversal' THEN {_TOP_PRIORITY} ELSE m.priority END
                FROM {unnest(typed)}, LATERAL (
                    SELECT priority FROM merchants WHERE id = given.merchant OFFSET 0
                ) m ON CONFLICT DO NOTHING RETURNING id, fingerprint
            ) SELECT id, fingerprint FROM added{notifying}
            WHERE id <> ALL(ARRAY(SELECT withdraw_retired_keys(ARRAY(SELECT id FROM added))))""",
        *columns(rows),
    )
    return {row[0]: row[1] for row in added}


async def by_key(db: Db, merchant: str, idempotency_key: bytes) -> KeyedRequest | None:
    row = await db.fetchrow(
        f"SELECT {_FIELDS}, fingerprint FROM requests WHERE idempotency_key = $2 AND merchant = $1",
        merchant,
        idempotency_key,
    )
    return KeyedRequest(Request(*row[:-1]), idempotency_key, row[-1]) if row else None


async def key_of(db: Db, request_id: str) -> tuple[bytes | None, bytes | None]:
    """The hashes of its client's Idempotency-Key and of the request's body."""
    query = "SELECT idempotency_key, fingerprint FROM requests WHERE id = $1"
    ((key, fingerprint),) = await db.fetch(query, request_id)
    return key, fingerprint


async def _where(db: Db, condition: str, *arguments: object) -> list[Request]:
    rows = await db.fetch(f"SELECT {_FIELDS} FROM requests WHERE {condition}", *arguments)
    return [Request(*row) for row in rows]


async def read(db: Db, request_id: str) -> Request | None:
    return next(iter(await _where(db, "id = $1", request_id)), None)


async def get(db: Db, request_id: str) -> Request:
    if not request_id.isprintable() or (request := await read(db, request_id)) is None:
        raise NotFoundError(f"no request has the id {request_id}")
    return request


async def lock(db: Db, request_id: str) -> Request:
    (request,) = await _where(db, "id = $1 FOR NO KEY UPDATE", request_id)
    return request


async def of_payment(db: Db, connection: str, ref: str | None, parent: str | None) -> list[Request]:
    condition = "connection = $1 AND (payment_ref = $2 OR parent = $3) ORDER BY number"
    return await _where(db, condition, connection, ref, parent)


async def lock_related(
    db: Db, connection: str, ids: Collection[str], refs: Collection[str], own_refs: Collection[str]
) -> list[Request]:
    """Lock requests by id, payment reference or own reference, with their parents and siblings."""
    return await _where(
        db,
        """id = ANY(ARRAY(
               WITH named AS (
                   SELECT id, parent FROM requests
                   WHERE id = ANY($2) OR payment_ref = ANY($3) OR provider_ref = ANY($4)
               ), heads AS (SELECT coalesce(parent, id) AS id FROM named)
               SELECT id FROM heads UNION SELECT id FROM named
               UNION SELECT id FROM requests WHERE parent = ANY(ARRAY(SELECT id FROM heads))
           )) AND connection = $1 ORDER BY id FOR NO KEY UPDATE""",
        connection,
        list(ids),
        list(refs),
        list(own_refs),
    )


async def save(db: Db, request: Request, *, wake_in: timedelta | None = None) -> None:
    """`wake_in` has the dispatcher start, or signal, its workflow after that long."""
    assignments = ", ".join(f"{name} = ${index + 3}" for index, name in enumerate(_CHANGING))
    await db.execute(
        f"""WITH saved AS (
                UPDATE requests SET {assignments}, due_at = coalesce(now() + $2, due_at),
                    admitted_until = ${_CHANGING.index("call_deadline") + 3},
                    changed_at = CASE state WHEN ${_CHANGING.index("state") + 3} THEN changed_at
                                 ELSE clock_timestamp() END
                WHERE id = $1
            ) SELECT pg_notify('{CHANNEL}', $1)""",
        request.id,
        wake_in,
        *(getattr(request, name) for name in _CHANGING),
    )


async def wake(db: Db, request_id: str) -> None:
    await db.execute(f"UPDATE requests SET due_at = now() WHERE id = $1 AND {OPEN}", request_id)


async def workflow_done(db: Db, request_id: str) -> None:
    await db.execute(f"UPDATE requests SET due_at = NULL WHERE id = $1 AND NOT {OPEN}", request_id)


async def begin_attempt(db: Db, request: Request) -> int:
    query = "INSERT INTO attempts (request, connection, key) VALUES ($1, $2, $1) RETURNING id"
    return await fetch_value(db, query, request.id, request.connection)


async def finish_attempt(db: Db, attempt_id: int, outcome: str, code: str | None) -> None:
    await db.execute(
        "UPDATE attempts SET finished_at = clock_timestamp(), outcome = $2, code = $3 "
        "WHERE id = $1",
        attempt_id,
        outcome,
        code,
    )


async def attempts_of(db: Db, request_id: str) -> list[Record]:
    query = """SELECT id, key, started_at, finished_at, outcome, code FROM attempts
               WHERE request = $1 ORDER BY id"""
    return await db.fetch(query, request_id)


async def admit(db: Db, connection: str, at_once: int) -> list[Record]:
    """Take the most urgent waiting requests, as many as the connection has room to call for."""
    return await db.fetch(
        """UPDATE requests SET due_at = now() + interval '1 minute',
               admitted_until = now() + interval '1 minute'
           WHERE id = ANY(ARRAY(
               SELECT id FROM requests
               WHERE state = 'received' AND connection = $1 AND due_at <= now()
               ORDER BY priority DESC, number LIMIT greatest(0, $2 - (
                   SELECT count(*) FROM requests WHERE connection = $1 AND admitted_until > now()
               )) FOR NO KEY UPDATE SKIP LOCKED
           )) RETURNING id, kind""",
        connection,
        at_once,
    )


async def take_to_wake(db: Db, limit: int) -> list[Record]:
    """Requests whose workflows need a signal. Unless `mark_woken` follows, they fall due again."""
    query = f"""UPDATE requests SET due_at = now() + {_TAKEN_FOR} WHERE id = ANY(ARRAY(
                    SELECT id FROM requests WHERE state <> 'received' AND due_at <= now()
                    ORDER BY due_at LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED
                )) RETURNING id, kind, due_at"""
    return await db.fetch(query, limit)


async def mark_woken(db: Db, taken: Sequence[Record]) -> None:
    """A request that has changed since it was taken stays due."""
    await db.execute(
        f"""UPDATE requests SET due_at = now() + {_LOOK_AGAIN} WHERE id = ANY(ARRAY(
                SELECT id FROM requests WHERE id = ANY($1) AND due_at = $2
                FOR NO KEY UPDATE SKIP LOCKED
            ))""",
        [row["id"] for row in taken],
        taken[0]["due_at"],
    )


async def give_back(db: Db, ids: Sequence[str]) -> None:
    query = """UPDATE requests SET due_at = now(), admitted_until = call_deadline
               WHERE id = ANY($1) AND due_at IS NOT NULL"""
    await db.execute(query, ids)


async def lock_expired(db: Db, now: datetime, limit: int) -> list[Request]:
    condition = "state = 'received' AND expires_at <= $1 LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED"
    return await _where(db, condition, now, limit)


async def room_for(db: Db, connection: str, ref: str) -> Record:
    """What is left to refund or capture. One statement, so no refund is missed as it is booked."""
    return await fetch_one(
        db,
        f"""SELECT p.authorized, p.captured, p.status, p.reserve,
               p.captured - p.excess_captured - p.refunded - greatest(0, p.disputed) AS refundable,
               (SELECT coalesce(sum(amount), 0) FROM requests WHERE payment_ref = $2
                   AND connection = $1 AND kind = 'refund' AND {OPEN})::bigint AS refunding,
               (SELECT coalesce(sum(amount), 0) FROM requests WHERE payment_ref = $2
                   AND connection = $1 AND kind = 'capture' AND {OPEN})::bigint AS capturing,
               (SELECT -coalesce(sum(balance), 0) FROM accounts WHERE merchant = p.merchant
                   AND name = 'merchant_payable' AND currency = p.currency
                   AND (scope = '' OR p.provider_pays))::bigint
               - ({_OWING} AND merchant = p.merchant AND currency = p.currency)::bigint AS available
            FROM payments p WHERE ref = $2 AND connection = $1""",
        connection,
        ref,
    )


_OWING = """SELECT coalesce(sum(amount), 0) FROM requests
            WHERE kind = 'refund' AND state IN ('received', 'submitted', 'unknown')"""


async def balances(db: Db, merchant: str) -> list[Record]:
    def owed(condition: str) -> str:
        return f"-coalesce(sum(balance) FILTER (WHERE {condition}), 0)::bigint"

    return await db.fetch(
        f"""SELECT currency, {owed("name = 'merchant_payable'")} AS balance,
                   {owed("name = 'merchant_payable' AND scope <> ''")} AS paid_by_provider,
                   {owed("name = 'reserve'")} AS reserve,
                   {owed("name = 'payout_pending' AND scope = ''")} AS payout_pending,
                   ({_OWING} AND merchant = $1 AND currency = a.currency)::bigint AS refunds_pending
            FROM accounts a WHERE merchant = $1 GROUP BY currency
            HAVING bool_or(name = 'merchant_payable') ORDER BY currency""",
        merchant,
    )


async def overdrawn(db: Db, longer_than: timedelta) -> list[Record]:
    """Merchants whose balance has been below zero for all of that time."""
    return await db.fetch(
        """SELECT a.merchant, a.currency, -a.balance::bigint AS balance
           FROM accounts a, LATERAL (
               SELECT e.seq FROM entries e
               WHERE (e.merchant, e.account_id) = (a.merchant, a.id) AND (
                   SELECT posted_at FROM journals j
                   WHERE (j.merchant, j.id) = (e.merchant, e.journal_id)
               ) <= now() - $1::interval ORDER BY e.seq DESC LIMIT 1
           ) before
           WHERE a.name = 'merchant_payable' AND a.scope = '' AND a.balance > 0 AND a.balance > (
               SELECT coalesce(max(since), 0) FROM (
                   SELECT sum(sum(amount)) OVER (ORDER BY max(seq) DESC) AS since FROM entries
                   WHERE (merchant, account_id) = (a.merchant, a.id) AND seq > before.seq
                   GROUP BY journal_id
               ) running
           )""",
        longer_than,
    )


async def troubled(db: Db, older_than: timedelta) -> list[Request]:
    """Requests that have been open for too long, and unfinished reversals of a second charge."""
    return await _where(
        db,
        f"""(state = 'received' OR (state <> 'received' AND due_at IS NOT NULL)) AND {OPEN}
            AND (created_at < now() - $1::interval OR code = 'charged_twice') ORDER BY number""",
        older_than,
    )


async def number_of(db: Db, request_id: str, merchant: str | None) -> int | None:
    query = "SELECT number FROM requests WHERE id = $1 AND merchant = coalesce($2, merchant)"
    return await fetch_value(db, query, request_id, merchant)


def search(db: Db, which: Search, before: int | None, limit: int | None, since: int) -> RowStream:
    """Payments, newest first, whose numbers are from `since` and below `before`."""
    return stream(
        db,
        f"""SELECT {_FIELDS} FROM requests
            WHERE kind = 'payment' AND ($1::text IS NULL OR merchant = $1)
              AND ($2::text IS NULL OR state = $2) AND ($3::text IS NULL OR payment_ref = $3)
              AND ($4::bigint IS NULL OR amount >= $4) AND ($5::bigint IS NULL OR amount <= $5)
              AND ($6::text IS NULL OR currency = $6)
              AND ($7::timestamptz IS NULL OR created_at >= $7)
              AND ($8::timestamptz IS NULL OR created_at < $8)
              AND ($9::bigint IS NULL OR number < $9) AND number >= $11
            ORDER BY number DESC LIMIT $10""",
        *which[:-1],
        *(before, limit, since),
    )


def unresolved(db: Db, after: str | None, limit: int | None) -> RowStream:
    """The operators' queue, oldest first: requests whose outcome we cannot tell."""
    return stream(
        db,
        """SELECT id, kind, state, merchant, connection, currency, amount,
                  payment_ref, provider_ref,
                  code, extract(epoch FROM now() - first_sent_at)::bigint AS age_seconds
           FROM requests WHERE state <> 'received' AND due_at IS NOT NULL
            AND (state IN ('unknown', 'reversal_pending')
                 OR (state = 'submitted' AND first_sent_at < now() - interval '1 hour'))
            AND ($1::text IS NULL OR number > (SELECT number FROM requests WHERE id = $1))
           ORDER BY number LIMIT $2""",
        after,
        limit,
    )


async def make_due_again(db: Db) -> None:
    await db.execute(
        """UPDATE requests SET due_at = now(), admitted_until = call_deadline WHERE id = ANY(ARRAY(
               SELECT id FROM requests WHERE due_at > now() ORDER BY id FOR NO KEY UPDATE
           ))"""
    )
