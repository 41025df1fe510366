"""Journals, entries and accounts."""

from collections.abc import Sequence
from datetime import date

from asyncpg import Record
from msgspec import Struct

from db.postgres.pool import Db, columns, fetch_mapping, insert, names, unnest
from domain.ledger.journals import GENESIS, Account, Journal, Posting, link
from domain.ledger.seller_shares import APPLICATION_FEE, TRANSFER

# Whoever closes a month takes this exclusively, and so waits for every posting in hand.
_MONTH_LOCK = "hashtext('closing a month')"
_KEY = "merchant text, name text, scope text, currency text"
_JOURNAL = """id bigint, merchant text, effective_on date, payment_id bigint, delivery_id bigint,
              memo text"""
_ENTRY = """merchant text, account_id int, seq bigint, journal_id bigint, payment_id bigint,
            line text, currency text, amount bigint, hash bytea"""
# A conversion moves a dispute to the receivable in another currency, and cancels out with it.
# That of a transfer or an application fee has no part in the payment's own money.
POSTED_ACCOUNTS = f"""SELECT id FROM accounts
                      WHERE name IN ('{Account.PROCESSOR_RECEIVABLE}', '{Account.CONVERSION}')"""
POSTED_LINES = f"line NOT IN ('{TRANSFER}', '{APPLICATION_FEE}')"
# What a payment's entries on the processor's account add up to, and what they should.
POSTED = f"""SELECT payment_id, sum(amount) AS posted FROM entries
             WHERE account_id IN ({POSTED_ACCOUNTS}) AND {POSTED_LINES}"""
EXPECTED = "captured - refunded - disputed - before_books"
DATED_ENTRIES = """entries e JOIN accounts a ON a.id = e.account_id
                   JOIN journals j ON (j.merchant, j.id) = (e.merchant, e.journal_id)"""
# The day on which the money of the journal `j` moved. `post` says in the memo where that is not
# its effective date, because the month was closed.
TRUE_DAY = """CASE WHEN starts_with(j.memo, 'late, for ') THEN substr(j.memo, 11, 10)::date
              ELSE j.effective_on END"""
LATE = "j.memo ^@ 'late, for '"  # as the index journals_late has it
REDATED = "redated"  # the memo of journals that only move a payment's entries to their own days


class _Head(Struct, gc=False):
    id: int
    seq: int
    hash: bytes
    moved: int = 0


async def stop_postings(db: Db) -> None:
    """Wait for postings in progress, and block new ones until this transaction ends.

    Call it after taking the connections' locks.
    """
    await db.execute(f"SELECT pg_advisory_xact_lock({_MONTH_LOCK})")


async def keep_months_open(db: Db) -> None:
    """No month closes until this transaction ends."""
    await db.execute(f"SELECT pg_advisory_xact_lock_shared({_MONTH_LOCK})")


async def post(db: Db, journals: Sequence[Journal]) -> None:
    """Append to each account's chain. Call it last: the accounts stay locked until the commit."""
    if not journals:
        return
    await keep_months_open(db)
    heads = await _lock_accounts(db, journals)
    ((ids, open_from),) = await db.fetch(
        """SELECT ARRAY(SELECT nextval('journal_ids') FROM generate_series(1, $1)),
                  (SELECT max(last_day) + 1 FROM closed_months)""",
        len(journals),
    )
    journal_rows, entry_rows = [], []
    for journal_id, journal in zip(ids, journals, strict=True):
        if open_from and journal.effective_on < open_from:
            journal.memo = f"late, for {journal.effective_on}; {journal.memo}".removesuffix("; ")
            journal.effective_on = open_from
        merchant, payment_id = journal.merchant, journal.payment_id
        dated = (journal.effective_on, payment_id, journal.delivery_id, journal.memo)
        journal_rows.append((journal_id, merchant, *dated))
        for entry in journal.postings:
            head = heads[merchant, entry.account, entry.scope, entry.currency]
            head.seq += 1
            head.moved += entry.amount
            head.hash = link(head.hash, head.seq, journal_id, journal, entry)
            fields = (entry.line, entry.currency, entry.amount, head.hash)
            entry_rows.append((merchant, head.id, head.seq, journal_id, payment_id, *fields))
    await insert(db, "journals", _JOURNAL, journal_rows)
    await insert(db, "entries", _ENTRY, entry_rows)
    await db.execute(
        f"""UPDATE accounts a SET seq = given.seq, hash = given.hash, balance = balance + moved
            FROM {unnest("id int, seq bigint, hash bytea, moved numeric")} WHERE a.id = given.id""",
        *columns([(head.id, head.seq, head.hash, head.moved) for head in heads.values()]),
    )


async def _lock_accounts(db: Db, journals: Sequence[Journal]) -> dict[tuple[str, ...], _Head]:
    keys = sorted(
        {(j.merchant, p.account, p.scope, p.currency) for j in journals for p in j.postings}
    )
    is_given = f"({names(_KEY)}) = (given.merchant, given.name, given.scope, given.currency)"
    arrays = columns(keys)
    # Made before any is locked, so that all are then locked in one order.
    await db.execute(
        f"""INSERT INTO accounts ({names(_KEY)}, hash) SELECT *, $5 FROM {unnest(_KEY)}
            WHERE (SELECT true FROM accounts WHERE {is_given}) IS NULL ON CONFLICT DO NOTHING""",
        *arrays,
        GENESIS,
    )
    rows = await db.fetch(
        f"""SELECT a.* FROM {unnest(_KEY)}, LATERAL (
                SELECT {names(_KEY)}, id, seq, hash FROM accounts WHERE {is_given} FOR NO KEY UPDATE
            ) a""",
        *arrays,
    )
    return {row[:4]: _Head(*row[4:]) for row in rows}


async def receivable(db: Db, connection: str) -> dict[tuple[str, str], int]:
    """What the provider owes us by our books, for each of its accounts and currencies."""
    rows = await db.fetch(
        f"""SELECT substr(scope, length($1) + 2), currency, sum(balance) FROM accounts
            WHERE name = '{Account.PROCESSOR_RECEIVABLE}' AND split_part(scope, '/', 1) = $1
            GROUP BY 1, 2""",
        connection,
    )
    return {(row[0], row[1]): int(row[2]) for row in rows}


async def posted_for(db: Db, payment_ids: Sequence[int]) -> dict[int, int]:
    return await fetch_mapping(db, f"{POSTED} AND payment_id = ANY($1) GROUP BY 1", payment_ids)


async def postings_by_day(
    db: Db, payment_ids: Sequence[int]
) -> dict[tuple[int, str], list[tuple[date, list[Posting]]]]:
    """Each posting with the day on which its money moved, keyed by payment id and merchant."""
    rows = await db.fetch(
        f"""SELECT e.payment_id, e.merchant, {TRUE_DAY}, e.line, a.name, a.scope, e.currency,
                   e.amount
            FROM {DATED_ENTRIES} WHERE e.payment_id = ANY($1)""",
        payment_ids,
    )
    found: dict[tuple[int, str], list[tuple[date, list[Posting]]]] = {}
    for row in rows:
        found.setdefault((row[0], row[1]), []).append((row[2], [Posting(*row[3:])]))
    return found


async def entries_of(db: Db, payment_id: int) -> list[Record]:
    return await db.fetch(
        f"""SELECT e.journal_id AS journal, j.effective_on, j.posted_at, j.delivery_id AS delivery,
                   e.merchant, e.line, a.name AS account, e.currency, e.amount, j.memo
            FROM {DATED_ENTRIES}
            WHERE e.payment_id = $1 ORDER BY e.journal_id, e.line, e.amount DESC, e.account_id""",
        payment_id,
    )


async def accounts(db: Db) -> list[Record]:
    return await db.fetch("SELECT * FROM accounts ORDER BY merchant, id")
