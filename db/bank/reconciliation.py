"""Both sides of the bank reconciliation: the ledger's `bank` account, and the bank's lines."""

from collections import defaultdict
from datetime import date

from db.bank.lines import COUNTS_HERE
from db.evidence.merging import BOOKED_ON
from db.ledger.journals import TRUE_DAY
from db.postgres.pool import Db, fetch_mapping
from domain.bank.reconciliation import Leftover
from domain.evidence.reports import RowKind, Source
from domain.ledger.journals import Account

# Read along the accounts' own chains, which are a tiny part of the ledger.
_BANK_ENTRIES = f"""accounts a,
    LATERAL (SELECT * FROM entries WHERE (merchant, account_id) = (a.merchant, a.id) OFFSET 0) e,
    LATERAL (SELECT * FROM journals WHERE (merchant, id) = (e.merchant, e.journal_id) OFFSET 0) j
    WHERE a.name = '{Account.BANK}'"""
# What a journal's memo says that it is about. A reversal is about the journal that it undoes.
_ABOUT = r"""coalesce(
    'journal ' || substring(memo FROM '^manual journal \d+, reversing (\d+):'),
    'journal ' || substring(memo FROM '^manual journal (\d+):'),
    'line ' || substring(memo FROM '^(?:late, for \S+ )?bank line (\d+) (?:no longer )?booked '),
    'payout ' || substring(memo FROM '^(?:late, for \S+ )?(?:bank line \d+ \w+ from )?payout (\S+)')
)"""
# Arrivals are posted as daily sums, so their rows say which payouts those are. Whatever the rows
# do not explain of a day's sum is left over under that day.
_MOVEMENTS = f"""
    WITH posted AS (
        SELECT e.currency, e.line, e.amount, j.id, memo, effective_on, {TRUE_DAY} AS true_day
        FROM {_BANK_ENTRIES}
    ), arrived AS (
        SELECT net_currency AS currency, substr(key, length('arrival:') + 1) AS payout, net,
               {BOOKED_ON} AS day
        FROM report_rows r JOIN connections c ON c.name = r.connection
        WHERE key >= 'arrival:' AND key < 'arrival;' AND source = '{Source.SETTLEMENT}'
          AND at >= coalesce(books_from, '-infinity') AND concat_ws('/', name, nullif(account, ''))
              IN (SELECT scope FROM accounts WHERE name = '{Account.PAYOUT_PENDING}')
    )
    SELECT currency, coalesce({_ABOUT}, line || ' #' || id) AS about, effective_on AS day,
           amount AS ledger, 0 AS bank, memo AS text
    FROM posted WHERE line <> '{RowKind.ARRIVAL}'
    UNION ALL SELECT currency, 'arrivals of ' || true_day, effective_on, amount, 0, ''
    FROM posted WHERE line = '{RowKind.ARRIVAL}'
    UNION ALL SELECT currency, 'arrivals of ' || day, day, -net, 0, '' FROM arrived
    UNION ALL SELECT currency, 'payout ' || payout, day, net, 0, '' FROM arrived
    UNION ALL SELECT currency, coalesce('payout ' || payout, 'line ' || id), booked_on, 0, amount,
                     concat_ws(', ', nullif(party, ''), nullif(text, ''))
    FROM bank_lines WHERE {COUNTS_HERE}"""


async def leftovers(db: Db, day: date) -> dict[str, list[Leftover]]:
    """By currency."""
    rows = await db.fetch(
        f"""SELECT currency, about, min(day), sum(ledger) FILTER (WHERE day <= $1),
                   sum(bank) FILTER (WHERE day <= $1),
                   sum(ledger - bank) = 0 AND NOT about ^@ 'journal ',
                   about !~ '^(payout|line|arrivals) ' OR about ^@ 'payout #', max(text)
            FROM ({_MOVEMENTS}) m GROUP BY 1, 2
            HAVING sum(ledger - bank) FILTER (WHERE day <= $1) <> 0""",
        day,
    )
    found = defaultdict(list)
    for row in rows:
        found[row[0]].append(Leftover(*row[1:]))
    return found


async def ledger_balances(db: Db, day: date) -> dict[str, int]:
    query = f"""SELECT e.currency, sum(amount) FROM {_BANK_ENTRIES}
                AND effective_on <= $1 GROUP BY 1"""
    return await fetch_mapping(db, query, day)


async def lines_by_day(db: Db) -> dict[tuple[str, str], dict[date, int]]:
    """By currency and bank account."""
    rows = await db.fetch(
        """SELECT currency, s.account, booked_on, sum(amount)
           FROM bank_lines JOIN bank_statements s ON s.id = statement_id GROUP BY 1, 2, 3"""
    )
    found: dict[tuple[str, str], dict[date, int]] = defaultdict(dict)
    for currency, account, day, amount in rows:
        found[currency, account][day] = amount
    return found
