"""The SQL that passes over payments that plainly agree, so that the rules need not judge them.

It may select one that agrees, but must select all that `judge`, `own_faults` or `payment_items`
would fault or wait on. Those state the rules, and tests/reconciliation/test_prefilter.py holds
this to them. DuckDB runs it, on the columns that sides.py has copied.
"""

import threading
from collections.abc import Collection, Iterator, Mapping

from db import duckdb_engine
from db.postgres.spool import Spool, schema_of
from domain.evidence.reports import RowKind

# A comparison uses both of DuckDB's threads, and may need all of its memory.
_ONE_AT_A_TIME = threading.Lock()
# Rows' kinds become bits, which are much quicker than words to test and to gather.
_KINDS = (
    *(RowKind.CAPTURE, RowKind.AUTHORIZATION, RowKind.CAPTURE_TOTAL, RowKind.CAPTURE_ECHO),
    *(RowKind.REFUND, RowKind.REFUND_TOTAL, RowKind.REFUND_ECHO, RowKind.DISPUTE, RowKind.VOID),
)
_BITS = {kind: 1 << place for place, kind in enumerate(_KINDS)}
_BIT = f"""CASE kind {" ".join(f"WHEN '{k}' THEN {n}" for k, n in _BITS.items())} ELSE 0 END"""
_CODE = "CASE WHEN currency IS NOT NULL THEN hash(currency) END"  # quicker to gather than text


def _mask(*kinds: str) -> int:
    return sum(_BITS[RowKind(kind)] for kind in kinds)


def _is(*kinds: str) -> str:
    return f"flag & {_mask(*kinds)} > 0"


def _has(*kinds: str) -> str:
    return f"kinds & {_mask(*kinds)} > 0"


def _movement(amount: str) -> str:
    """The amount times a 56-bit hash. Two sides' sums are equal only if each day's amounts are."""
    return f"(hash(hash(account, currency), day) >> 8)::hugeint * {amount}"


_OURS = f"""
    ref, id IS NULL AS unknown, {_CODE} AS currency, status = 'authorized' AS is_authorized,
    status = 'no_sale' AS is_no_sale, authorized, captured, refunded, disputed"""


def _with_entries(*, has_journals: bool) -> str:
    return f"""(
        SELECT {_OURS}, coalesce(movements, 0) AS movements,
               coalesce(posted, 0) = expected AND (
                   captured > 0
                   OR status IN ('declined', 'authorized', 'voided', 'expired', 'no_sale')
               ) AS is_sound
        FROM payments LEFT JOIN (
            SELECT payment_id, sum(amount) FILTER (is_posted) AS posted,
                   sum({_movement("amount")}) FILTER (account IS NOT NULL) AS movements
            FROM entries {"LEFT JOIN journals USING (journal_id)" * has_journals}
            LEFT JOIN receivables USING (account_id) GROUP BY 1
        ) booked ON payment_id = id) ours"""


def _theirs(rows: str, columns: str, sums: str) -> str:
    """What a source says of each payment. A sum is null where there is no such row."""
    return f"""(
        SELECT ref, min(code) AS currency, max(code) AS other_currency, bit_or(flag) AS kinds,
               sum(amount) FILTER ({_is("capture")}) AS captures,
               -sum(amount) FILTER ({_is("refund")}) AS refunds,
               -sum(amount) FILTER ({_is("dispute")}) AS disputes, {sums}
        FROM (SELECT payment_ref AS ref, {_BIT} AS flag, coalesce(amount, 0) AS amount,
                     {_CODE} AS code, {columns}
              FROM {rows} WHERE payment_ref IS NOT NULL) GROUP BY ref) theirs"""


def _echoes_repeat(kind: str) -> str:
    """A later stage (echo) must repeat the only first stage. Several go to `judge`."""
    stages = f"FILTER ({_is(kind, f'{kind}_echo')})"
    return f"""(bit_or(flag) & {_mask(f"{kind}_echo")} = 0 OR
        bit_or(flag) & {_mask(kind)} > 0 AND min(movement) {stages} = max(movement) {stages})"""


_LISTED = _theirs(
    "listed",
    "hash(coalesce(movement_ref, '')) AS movement",
    f"""count(*) FILTER ({_is("authorization")}) AS authorizations,
        min(amount) FILTER ({_is("authorization")}) AS authorization_total,
        sum(amount) FILTER ({_is("capture_total")}) AS capture_totals,
        -sum(amount) FILTER ({_is("refund_total")}) AS refund_totals,
        {_echoes_repeat("capture")} AND {_echoes_repeat("refund")} AS echoes_repeat""",
)
_REPORTED = _theirs(
    "reported",
    f"{_movement('principal')} AS movement, is_inexact",
    "sum(movement) AS movements, bool_or(is_inexact) AS is_inexact",
)
_SAME_PAYMENT = """
    (captured > 0 OR NOT is_no_sale OR theirs.ref IS NULL)
    AND (theirs.currency IS NULL
         OR ours.currency = theirs.currency AND ours.currency = other_currency)"""
_AGREES_WITH_LIST = f"""
    {_SAME_PAYMENT} AND (is_no_sale OR (
        echoes_repeat
        AND CASE authorizations
            WHEN 0 THEN authorized = 0 AND NOT is_authorized
            WHEN 1 THEN authorization_total = authorized
                AND (captured > 0 OR ({_has("void")}) <> is_authorized)
        END
        AND coalesce(captures, capture_totals, 0) = captured
        AND coalesce(refunds, refund_totals, 0) = refunded
        -- A snapshot of a charge says nothing of its disputes.
        AND (coalesce(disputes, 0) = disputed OR capture_totals IS NOT NULL)))"""
_AGREES_WITH_REPORT = f"""
    {_SAME_PAYMENT}
    AND (is_inexact OR {_has("capture_total", "refund_total", "capture_echo", "refund_echo")})
        IS NOT TRUE
    AND captures IS NOT DISTINCT FROM nullif(captured, 0)
    AND coalesce(refunds, 0) = refunded AND coalesce(disputes, 0) = disputed"""
_AGREES_BY_DAY = "ours.movements = coalesce(theirs.movements, 0)"


def _checks(sides: Collection[str], *, by_day: bool) -> Iterator[tuple[str, str]]:
    """Each is a join, and what holds in it of a payment that agrees."""
    ours = _with_entries(has_journals="journals" in sides)
    if "reported" in sides:
        agrees = " AND ".join(["is_sound", _AGREES_WITH_REPORT, *[_AGREES_BY_DAY] * by_day])
        yield f"{ours} FULL JOIN {_REPORTED} USING (ref)", agrees
    else:
        yield ours, "is_sound"
    if "listed" in sides:
        ours = f"(SELECT {_OURS} FROM payments) ours"
        yield f"{ours} FULL JOIN {_LISTED} USING (ref)", _AGREES_WITH_LIST


def differing(sides: Mapping[str, Spool], *, by_day: bool) -> Spool:
    """Payments that may differ from their own entries or from a source, and if each is unknown."""
    found = Spool(schema_of("ref text, unknown boolean"))
    with _ONE_AT_A_TIME, duckdb_engine.session() as duck:
        for joined, agrees in _checks(sides, by_day=by_day):
            for name, spool in sides.items():
                duckdb_engine.register(duck, name, spool.schema, spool.batches())
            query = f"""SELECT ref, unknown IS NOT FALSE AS unknown FROM {joined}
                        WHERE ({agrees}) IS NOT TRUE"""
            for batch in duck.sql(query).to_arrow_reader(100_000):
                found.write(batch)
    return found
