"""The SQL that passes over payments that plainly agree, so that they never leave Postgres.

It may select one that agrees, but must select all that `judge`, `own_faults` or `payment_items`
would fault or wait on. Those state the rules, and tests/reconciliation/test_prefilter.py holds
this to them. In every query $1 is the connection. Each gives `ref`, and `unknown` if not ours.
"""

from db.accounting.proof_of_cash import JOURNAL_BY_KEY, MOVES_PRINCIPAL, PRINCIPAL, RECEIVABLES
from db.ledger.calendar import day_of
from db.ledger.journals import EXPECTED, POSTED_ACCOUNTS, POSTED_LINES, TRUE_DAY
from domain.evidence.reports import RowKind

# Rows' kinds become bits, which are much quicker than words to test and to gather.
_KINDS = (
    *(RowKind.CAPTURE, RowKind.AUTHORIZATION, RowKind.CAPTURE_TOTAL, RowKind.CAPTURE_ECHO),
    *(RowKind.REFUND, RowKind.REFUND_TOTAL, RowKind.REFUND_ECHO, RowKind.DISPUTE, RowKind.VOID),
)
_BITS = {kind: 1 << place for place, kind in enumerate(_KINDS)}
_BIT = f"""CASE kind COLLATE "C" {" ".join(f"WHEN '{k}' THEN {n}" for k, n in _BITS.items())}
           ELSE 0 END"""


def _mask(*kinds: str) -> int:
    return sum(_BITS[RowKind(kind)] for kind in kinds)


def _is(*kinds: str) -> str:
    return f"bit = {_mask(*kinds)}" if len(kinds) == 1 else f"bit & {_mask(*kinds)} > 0"


def _has(*kinds: str) -> str:
    return f"kinds & {_mask(*kinds)} > 0"


def _code(currency: str) -> str:
    """A number is quicker to sort and gather than text. No two currencies share one."""
    return f'hashtext({currency} COLLATE "C")'


def _evidence(rows: str, more: str) -> str:
    return f"""(
        SELECT payment_ref AS ref, {_BIT} AS bit, coalesce(amount, gross, 0) AS amount,
               {_code("coalesce(currency, net_currency)")} AS currency, {more}
        FROM {rows} WHERE connection = $1 AND import_id IS NOT NULL AND payment_ref IS NOT NULL
        OFFSET 0) evidence"""


# What a source says of each payment. A sum is null where there is no such row.
_SUMS = f"""
    ref, min(currency) AS currency, max(currency) AS other_currency, bit_or(bit) AS kinds,
    bigint_sum(amount) FILTER (WHERE {_is("capture")}) AS captures,
    -bigint_sum(amount) FILTER (WHERE {_is("refund")}) AS refunds,
    -bigint_sum(amount) FILTER (WHERE {_is("dispute")}) AS disputes"""
_SAME_PAYMENT = """
    (captured > 0 OR status <> 'no_sale' OR theirs.ref IS NULL)
    AND (theirs.currency IS NULL
         OR ours.currency = theirs.currency AND ours.currency = other_currency)"""
_OURS = f"""id, ref, {_code("currency")} AS currency, status, troubled, authorized, captured,
            refunded, disputed, before_books"""
_ALL_OURS = f"(SELECT {_OURS} FROM payments WHERE connection = $1) ours"
_OUR_CANDIDATES = f"""candidates c LEFT JOIN LATERAL (
    SELECT {_OURS} FROM payments WHERE ref = c.ref AND connection = $1 OFFSET 0) ours ON true"""


def _echoes_repeat(kind: str) -> str:
    """A later stage (echo) must repeat the only first stage. Several go to `judge`."""
    stages = f"FILTER (WHERE {_is(kind, f'{kind}_echo')})"
    return f"""(bit_or(bit) & {_mask(f"{kind}_echo")} = 0 OR
        bit_or(bit) & {_mask(kind)} > 0 AND min(movement) {stages} = max(movement) {stages})"""


_MOVEMENT = """hashtextextended(coalesce(movement_ref, '') COLLATE "C", 0) AS movement"""


def _listed(rows: str) -> str:
    return f"""(
        SELECT {_SUMS},
            count(*) FILTER (WHERE {_is("authorization")}) AS authorizations,
            min(amount) FILTER (WHERE {_is("authorization")}) AS authorization,
            bigint_sum(amount) FILTER (WHERE {_is("capture_total")}) AS capture_totals,
            -bigint_sum(amount) FILTER (WHERE {_is("refund_total")}) AS refund_totals,
            {_echoes_repeat("capture")} AND {_echoes_repeat("refund")} AS echoes_repeat
        FROM {_evidence(rows, _MOVEMENT)}
        GROUP BY ref) theirs"""


_AGREES_WITH_LIST = f"""
    {_SAME_PAYMENT} AND (status = 'no_sale' OR (
        echoes_repeat
        AND CASE authorizations
            WHEN 0 THEN authorized = 0 AND status <> 'authorized'
            WHEN 1 THEN theirs.authorization = authorized
                AND (captured > 0 OR ({_has("void")}) = (status <> 'authorized'))
        END
        AND coalesce(captures, capture_totals, 0) = captured
        AND coalesce(refunds, refund_totals, 0) = refunded
        -- A snapshot of a charge says nothing of its disputes.
        AND (coalesce(disputes, 0) = disputed OR capture_totals IS NOT NULL)))"""


def against_list(*, few: bool) -> str:
    """Payments that may differ from the provider's list: among `candidates` if `few`."""
    if few:
        sides = f"""{_OUR_CANDIDATES}
                    LEFT JOIN LATERAL {_listed("listed_rows_of($1, c.ref)")} ON true"""
    else:
        sides = f"{_ALL_OURS} FULL JOIN {_listed('listed_rows')} USING (ref)"
    return _differing(sides, _AGREES_WITH_LIST, few=few)


def _differing(sides: str, agrees: str, *, few: bool) -> str:
    return f"""SELECT {"c.ref" if few else "ref"}, ours.id IS NULL AS unknown FROM {sides}
               WHERE ({agrees}) IS NOT TRUE"""


def _place(account: str, currency: str) -> str:
    return f"""hashtextextended({account} COLLATE "C", hashtext({currency} COLLATE "C"))"""


def _movement(place: str, day: str, amount: str) -> str:
    """A 40-bit hash with the amount's sign, so that a reversal cancels what it reverses.

    Two sides' sums are equal only if each day has the same amounts.
    """
    seed = f"hashint4extended({day} - date '2000-01-01', {place})"
    sign = f"CASE WHEN {amount} > 0 THEN 1 WHEN {amount} < 0 THEN -1 END"
    return f"(hashint8extended(abs({amount}), {seed}) >> 24) * {sign}"


def _reported(rows: str) -> str:
    place = _place("account", "coalesce(currency, net_currency)")
    movement = _movement(place, day_of("at"), PRINCIPAL)
    more = f"""CASE WHEN {MOVES_PRINCIPAL} THEN {movement} END AS movement,
               coalesce(gross, 0) - coalesce(fee, 0) <> coalesce(net, 0) AS is_inexact"""
    return f"""(SELECT {_SUMS}, bigint_sum(movement) AS movements, bool_or(is_inexact) AS is_inexact
                FROM {_evidence(rows, more)} GROUP BY ref) theirs"""


# An entry's account is found in sorted arrays, since a join would have the entries sorted for it.
_RECEIVABLE_IDS = f"ARRAY(SELECT id FROM {RECEIVABLES} r ORDER BY id)"
_PLACES = f"ARRAY(SELECT {_place('account', 'currency')} FROM {RECEIVABLES} r ORDER BY id)"
_ENTRIES = f"""(
    SELECT merchant, journal_id, payment_id, amount, {POSTED_LINES} AS is_posted,
           CASE WHEN account_id IN (SELECT id FROM {RECEIVABLES} r)
                THEN ({_PLACES})[width_bucket(account_id, {_RECEIVABLE_IDS})] END AS place
    FROM entries WHERE {{which}} AND (account_id IN ({POSTED_ACCOUNTS})) IS TRUE OFFSET 0) e"""


def _booked(which: str, journals: str) -> str:
    return f"""(
        SELECT e.payment_id, bigint_sum(amount) FILTER (WHERE is_posted) AS posted,
               bigint_sum({_movement("place", TRUE_DAY, "amount")}) AS movements
        FROM {_ENTRIES.format(which=which)} LEFT JOIN {journals} GROUP BY 1) booked"""


_IS_SOUND = f"""
    NOT troubled AND coalesce(posted, 0) = {EXPECTED}
    AND (captured > 0 OR status IN ('declined', 'authorized', 'voided', 'expired', 'no_sale'))"""
_AGREES_WITH_REPORT = f"""
    {_SAME_PAYMENT}
    AND (is_inexact OR {_has("capture_total", "refund_total", "capture_echo", "refund_echo")})
        IS NOT TRUE
    AND captures IS NOT DISTINCT FROM nullif(captured, 0)
    AND coalesce(refunds, 0) = refunded AND coalesce(disputes, 0) = disputed"""
_AGREES_BY_DAY = "coalesce(booked.movements, 0) = coalesce(theirs.movements, 0)"


def against_ledger_and_report(*, few: bool, has_report: bool, by_day: bool) -> str:
    """Payments that may differ from their own entries, or from the settlement report."""
    if few:
        sides = f"""{_OUR_CANDIDATES}
            LEFT JOIN LATERAL {_booked("payment_id = ours.id", f"{JOURNAL_BY_KEY} ON true")} ON true
            LEFT JOIN LATERAL {_reported("report_rows_of($1, c.ref)")} ON true"""
    else:
        sides = f"""{_ALL_OURS}
            LEFT JOIN {_booked("payment_id IS NOT NULL", "journals j ON j.id = e.journal_id")}
                ON payment_id = ours.id
            FULL JOIN {_reported("report_rows")} USING (ref)"""
    agrees = [_IS_SOUND, *[_AGREES_WITH_REPORT] * has_report, *[_AGREES_BY_DAY] * by_day]
    return _differing(sides, " AND ".join(agrees), few=few)
