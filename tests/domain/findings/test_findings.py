"""How grave a difference is, whether it holds a payment, and what a run's verdict is."""

from domain.findings.kinds import (
    Difference,
    FindingKind,
    Grading,
    ObservedFinding,
    Severity,
    finding,
    verdict,
)
from tests.domain.given import cases

USUAL = Grading({}, {})
SEVERITIES = {
    "critical": "missing_locally duplicate_remote currency_mismatch sending_stopped",
    "break": """
        missing_remotely duplicate_local amount_mismatch status_mismatch unsettled_past_sla
        fee_gross_net parked_stale dead_lettered conservation_breach missing_journal split_mismatch
        bank_mismatch
        cash_unexplained unclassified_money merchant_elsewhere stuck
        order_unpaid order_missing order_paid_twice order_mismatch
    """,
    "warn": """
        balance_mismatch negative_balance source_gap partial_state_divergence unknown_remote_row
        fee_overcharge unknown_event_type seller_unreadable
    """,
    "info": "in_flight",
}


def difference(kind, ours=None, theirs=None, currency="EUR", detail="why"):
    return Difference(FindingKind(kind), detail, currency, ours, theirs, "local_ahead")


def test_each_kind_has_its_severity_unless_the_settings_say():
    expected = {kind: grade for grade, kinds in SEVERITIES.items() for kind in kinds.split()}
    assert {kind: USUAL.severity(kind) for kind in FindingKind} == expected
    assert Grading({FindingKind.STUCK: Severity.WARN}, {}).severity(FindingKind.STUCK) == "warn"


@cases(
    {"both": (5, 7, 2), "ours": (5, None, -5), "theirs": (None, 7, 7), "none": (None, None, None)}
)
def test_a_differences_size_is_theirs_less_ours(ours, theirs, delta):
    assert difference("stuck", ours, theirs).delta == delta


@cases(
    {
        "a warning": (difference("source_gap", 0, 500), False),
        "a break within materiality": (difference("amount_mismatch", 10, 0), False),
        "one past it": (difference("amount_mismatch", 11, 0), True),
        "a critical one": (difference("missing_locally", None, 11), True),
        "elsewhere, materiality is zero": (difference("amount_mismatch", 0, 1, "USD"), True),
        "one with no size": (difference("status_mismatch"), True),
        "another currency, however small": (difference("currency_mismatch", 1), True),
    }
)
def test_what_holds_a_payment(found, holds):
    assert Grading({}, {"EUR": 10}).holds(found) is holds


@cases(
    {
        "checked and clean": ({"ok", "not_checked"}, 0, "OK"),
        "a break": ({"ok"}, 1, "MISMATCH"),
        "an overdue source": ({"ok", "overdue"}, 1, "DEGRADED"),
        "an unreachable one": ({"ok", "unreachable"}, 0, "DEGRADED"),
        "none at all": ({"not_checked"}, 0, "DEGRADED"),
    }
)
def test_a_runs_verdict(sources, breaks, expected):
    assert verdict(sources, breaks) == expected


def test_a_finding_shows_its_largest_difference_and_tells_of_all():
    sizeless, largest = difference("stuck", detail="one"), difference("stuck", 9, 8, detail="two")
    assert finding("subject", [sizeless, largest], USUAL, "pi") == ObservedFinding(
        "subject",
        "stuck",
        "pi",
        None,
        None,
        "break",
        True,
        "EUR",
        9,
        8,
        "local_ahead",
        "one; two",
        False,
    )


def test_a_finding_with_no_payment_holds_nothing_and_its_detail_has_a_limit():
    seen = finding("subject", [difference("source_gap", currency="", detail="x" * 2001)], USUAL)
    assert (seen.severity, seen.currency, len(seen.detail)) == ("warn", None, 2000)
    assert finding("subject", [difference("stuck")], USUAL).holds is False
    assert finding("subject", [difference("source_gap")], USUAL, "pi").holds is False
