"""Set each capture's fee against the schedule, without the rows leaving Postgres."""

from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

from db.ledger.calendar import between, day_of
from db.postgres.pool import MEDIUM_WORK_MEM, Db, RowStream, fetch_dicts, fetch_mapping, stream
from domain.evidence.reports import RowKind, Source
from domain.fees import Price
from domain.findings.kinds import Difference, FindingKind

_ALL_ROWS = "report_rows r LEFT JOIN payments p ON (p.ref, p.connection) = (r.payment_ref, $1)"
_OF_CANDIDATES = """candidates c
    CROSS JOIN LATERAL (SELECT * FROM report_rows_of($1, c.ref) OFFSET 0) r
    LEFT JOIN LATERAL (SELECT * FROM payments WHERE ref = c.ref AND connection = $1 OFFSET 0) p
        ON true"""
_IS_SALE = f"(kind = '{RowKind.CAPTURE}' AND gross > 0)"
_FEE = f"CASE WHEN kind IN ('{RowKind.FEE}', '{RowKind.TAX}') THEN -net ELSE fee END"


class Contract(NamedTuple):
    connection: str
    prices: Sequence[Price]  # by precedence
    own_account_only: bool  # where the other accounts are sellers, who have their own contracts


def _captures(
    contract: Contract, period: tuple[date, date] | None, rows: str = _ALL_ROWS
) -> tuple[str, list[object]]:
    """A query and its arguments. `agreed` is rounded up, and is null where no price fits."""
    arguments: list[object] = [contract.connection]

    def given(value: object, kind: str) -> str:
        arguments.append(value)
        return f"${len(arguments)}::{kind}"

    cases = []
    for price in contract.prices:
        named = {"method": price.method, "currency": price.currency, "paid_in": price.paid_in}
        fits = [f"{name} = {given(value, 'text')}" for name, value in named.items() if value]
        if price.valid_from:
            fits.append(f"day >= {given(price.valid_from, 'date')}")
        share = given(price.basis_points.scaleb(-4), "numeric")
        fee = f"{given(price.fixed, 'bigint')} + ceil(gross * {share})::bigint"
        cases.append(
            f"""WHEN {" AND ".join(fits) or "true"} THEN least(
                greatest({fee}, {given(price.minimum, "bigint")}), {given(price.maximum, "bigint")}
            )"""
        )
    within = between("r.at", *(given(day, "date") for day in period)) if period else "true"
    query = f"""
        SELECT *, CASE {" ".join(cases)} WHEN false THEN 0::bigint END AS agreed FROM (
            SELECT r.key, r.payment_ref, r.at, {day_of("r.at")} AS day, r.gross, r.fee,
                   lower(coalesce(r.method, p.method) COLLATE "C") AS method,
                   r.net_currency COLLATE "C" AS currency,
                   coalesce(r.currency, p.currency, r.net_currency) COLLATE "C" AS paid_in
            FROM {rows}
            WHERE r.connection = $1 AND r.source = '{Source.SETTLEMENT}'
              AND r.kind = '{RowKind.CAPTURE}' AND r.gross > 0 AND r.fee IS NOT NULL AND {within}
              AND ({not contract.own_account_only} OR r.account = '')
            OFFSET 0
        ) captures OFFSET 0"""
    return query, arguments


async def totals(db: Db, contract: Contract, period: tuple[date, date]) -> list[dict[str, Any]]:
    captures, arguments = _captures(contract, period)
    await db.execute(MEDIUM_WORK_MEM)
    return await fetch_dicts(
        db,
        f"""SELECT $1 AS connection, method, paid_in, currency, count(*) AS captures,
                   sum(gross) AS gross, sum(fee) AS fees, sum(agreed) AS agreed,
                   count(*) FILTER (WHERE agreed IS NULL) AS unchecked,
                   count(*) FILTER (WHERE fee > agreed) AS overcharges,
                   coalesce(sum(fee - agreed) FILTER (WHERE fee > agreed), 0) AS overcharged
            FROM ({captures}) c GROUP BY 2, 3, 4 ORDER BY 4, 2, 3""",
        *arguments,
    )


async def other_fees(db: Db, contract: Contract, period: tuple[date, date]) -> dict[str, int]:
    """By currency: those on refunds, disputes and payouts, and those billed to the account."""
    return await fetch_mapping(
        db,
        f"""SELECT net_currency, sum({_FEE})
            FROM report_rows
            WHERE connection = $1 AND source = '{Source.SETTLEMENT}' AND {between("at", "$2", "$3")}
              AND {_FEE} <> 0 AND NOT {_IS_SALE}
              AND (NOT $4 OR account = '')
            GROUP BY 1""",
        contract.connection,
        *period,
        contract.own_account_only,
    )


async def overcharges(
    db: Db, contract: Contract, period: tuple[date, date], limit: int | None
) -> RowStream:
    """The largest first, within each currency."""
    captures, arguments = _captures(contract, period)
    await db.execute(MEDIUM_WORK_MEM)
    query = f"""SELECT $1 AS connection, payment_ref AS provider_ref, at, method, paid_in, currency,
                       gross, fee, agreed, fee - agreed AS overcharged
                FROM ({captures}) c WHERE fee > agreed
                ORDER BY currency, fee - agreed DESC, at, key LIMIT ${len(arguments) + 1}"""
    async for row in stream(db, query, *arguments, limit):
        yield row


async def takings(
    db: Db, period: tuple[date, date], platforms: Sequence[str]
) -> list[dict[str, Any]]:
    """From gross to net in each settlement currency, without sellers' own accounts."""
    return await fetch_dicts(
        db,
        f"""SELECT net_currency AS currency,
                   sum(CASE WHEN {_IS_SALE} THEN gross ELSE 0 END) AS gross,
                   sum(CASE WHEN kind IN ('{RowKind.REFUND}', '{RowKind.CAPTURE}')
                            AND NOT {_IS_SALE} THEN gross ELSE 0 END) AS refunds,
                   sum(CASE WHEN kind = '{RowKind.DISPUTE}' THEN gross ELSE 0 END) AS disputes,
                   coalesce(sum({_FEE}), 0) AS fees
            FROM report_rows WHERE source = '{Source.SETTLEMENT}' AND {between("at", "$1", "$2")}
              AND gross IS NOT NULL AND (account = '' OR connection <> ALL($3))
            GROUP BY 1 ORDER BY 1""",
        *period,
        platforms,
    )


async def known_claims(db: Db, connection: str) -> dict[str, Difference]:
    rows = await db.fetch(
        f"""SELECT subject, detail, currency, ours, theirs FROM findings
            WHERE subject >= 'fees:' AND subject < 'fees;' AND connection = $1
              AND kind = '{FindingKind.FEE_OVERCHARGE}' AND state <> 'closed'""",
        connection,
    )
    return {row[0]: Difference(FindingKind.FEE_OVERCHARGE, *row[1:]) for row in rows}


async def changed_months(db: Db, contract: Contract) -> dict[date, bool]:
    """The months of the `candidates`' captures, each with whether one of those is overcharged."""
    captures, arguments = _captures(contract, None, _OF_CANDIDATES)
    query = f"""SELECT date_trunc('month', day)::date, bool_or(fee > agreed) IS true
                FROM ({captures}) c GROUP BY 1"""
    return await fetch_mapping(db, query, *arguments)


async def overcharges_by_month(
    db: Db, contract: Contract, period: tuple[date, date] | None
) -> list[dict[str, Any]]:
    captures, arguments = _captures(contract, period)
    return await fetch_dicts(
        db,
        f"""SELECT to_char(day, 'YYYY-MM') AS month, currency, count(*) AS captures,
                   sum(agreed) AS agreed, sum(fee) AS charged
            FROM ({captures}) c WHERE fee > agreed GROUP BY 1, 2""",
        *arguments,
    )
