"""The balances that reports state, set against the opening balance and the imported rows."""

from datetime import datetime

from db.postgres.pool import Db
from domain.evidence.reports import Source, StatedBalance
from domain.findings.kinds import Difference, FindingKind
from domain.money import with_currency

# One pass over the rows, whatever the number of reports. Only where the difference changes is
# something missing: the reports after that are off by the same amount.
_NOT_REACHED = f"""
    WITH running AS (
        SELECT currency, at, closing,
               sum(net) OVER (PARTITION BY currency ORDER BY at)::bigint AS reached
        FROM (
            SELECT currency, at, closing, 0 AS net FROM stated_balances
            WHERE connection = $1 AND at >= coalesce($2::timestamptz, '-infinity')
            UNION ALL
            SELECT net_currency, CASE WHEN kind = 'opening' THEN '-infinity' ELSE at END, NULL, net
            FROM report_rows
            WHERE (connection, source) = ($1, '{Source.SETTLEMENT}') AND (
                kind = 'opening' OR import_id IS NOT NULL AND kind <> 'arrival'
                    AND at >= coalesce($2, '-infinity'))
            UNION ALL
            SELECT net_currency, at, NULL, net FROM retired_net
            WHERE connection = $1 AND at >= coalesce($2, '-infinity')
        ) balances_and_rows
    )
    SELECT currency, at, reached, closing FROM (
        SELECT *, lag(closing - reached) OVER (PARTITION BY currency ORDER BY at) AS before
        FROM running WHERE closing IS NOT NULL
    ) stated WHERE closing <> reached AND closing - reached IS DISTINCT FROM before ORDER BY at"""


async def add(db: Db, connection: str, stated: StatedBalance) -> None:
    """It replaces those that end within its own report, whose rows it may have restated."""
    await db.execute(
        "DELETE FROM stated_balances WHERE (connection, currency) = ($1, $2)"
        " AND at BETWEEN $3 AND $4",
        *(connection, stated.currency, stated.first, stated.last),
    )
    await db.execute(
        "INSERT INTO stated_balances VALUES ($1, $2, $3, $4)",
        *(connection, stated.currency, stated.last, stated.closing),
    )


async def gaps(db: Db, connection: str, books_open_at: datetime | None) -> dict[str, Difference]:
    """The stated balances that the rows do not lead to, by the subject of their finding."""
    if not await db.fetchval("SELECT true FROM stated_balances WHERE connection = $1", connection):
        return {}
    return {
        f"stated:{currency}:{at:%FT%T}": Difference(
            FindingKind.SOURCE_GAP,
            f"the report up to {at:%F %R} UTC closes at {with_currency(theirs, currency)}, but the "
            f"opening balance and the rows come to {with_currency(ours, currency)}; import the "
            "days before it",
            *(currency, ours, theirs),
        )
        for currency, at, ours, theirs in await db.fetch(_NOT_REACHED, connection, books_open_at)
    }
