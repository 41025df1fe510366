"""What steps name. Each is looked up just before the step, so it is the books' state by then."""

_UNHELD = "NOT troubled AND ref NOT IN (SELECT provider_ref FROM holds WHERE provider_ref > '')"
_MISSTATED = """FROM findings WHERE state = 'open' AND kind = 'amount_mismatch'
                AND connection = 'adyen' ORDER BY id LIMIT 1"""


def _payment(condition: str) -> str:
    return f"SELECT ref FROM payments WHERE {condition} AND {_UNHELD} ORDER BY id DESC LIMIT 1"


LOOKUPS = {
    "stripe": _payment("connection = 'shop' AND refunded BETWEEN 1 AND captured - 100"),
    "adyen": _payment("connection = 'adyen' AND refunded BETWEEN 1 AND captured - 100"),
    "connect": _payment("connection = 'platform' AND account = '' AND refunded > 0"),
    "unrefunded": _payment("connection = 'shop' AND status = 'captured' AND refunded = 0"),
    "uncaptured": _payment(
        """connection = 'shop' AND status = 'authorized'
           AND ref NOT IN (SELECT payment_ref FROM requests WHERE payment_ref > '')"""
    ),
    "split": "SELECT max(ref) FROM splits WHERE connection = 'adyen' AND state = 'verified'",
    "held": f"SELECT provider_ref {_MISSTATED}",
    "finding": f"SELECT id {_MISSTATED}",
    "finding_version": f"SELECT version {_MISSTATED}",
    "resolved": "SELECT max(id) FROM findings WHERE state = 'resolved'",
    "resolved_version": """SELECT version FROM findings WHERE state = 'resolved'
                           ORDER BY id DESC LIMIT 1""",
    "unheard": """SELECT min(id) FROM findings WHERE kind = 'missing_locally' AND healable
                  AND connection = 'shop' AND state = 'open'""",
    "unheard_payment": """SELECT max(provider_ref) FROM findings WHERE kind = 'missing_locally'
                          AND healable AND connection = 'shop' AND state = 'open'
                          AND provider_ref NOT IN (SELECT ref FROM payments)""",
    "order": "SELECT max(id) FROM orders WHERE id LIKE 'web-%' AND status = 'paid'",
    "unpaid_order": """SELECT min(merchant_reference) FROM findings
                       WHERE kind = 'order_unpaid' AND state = 'open'""",
    "unordered": """SELECT min(provider_ref) FROM findings
                    WHERE kind = 'order_missing' AND connection = 'adyen'""",
    "dead": "SELECT max(id) FROM deliveries WHERE state = 'dead'",
    "journal": "SELECT max(id) FROM journals WHERE payment_id IS NOT NULL",
    "batch": "SELECT id FROM settlements ORDER BY to_seq - from_seq DESC LIMIT 1",
    "batch_day": "SELECT max(day) FROM settlements",
    "unreleased": "SELECT max(id) FROM settlements WHERE state = 'needs_release'",
    "sent_payout": "SELECT max(id) FROM payouts WHERE state = 'sent'",
    "approval": "SELECT max(id) FROM approvals",
    "manual_journal": """SELECT max(id) FROM approvals
                         WHERE action = 'manual_journal' AND approved_by IS NOT NULL""",
    "open_line": """SELECT max(id) FROM bank_lines WHERE party LIKE 'Supplier%'
                    AND decided_by IS NULL AND payout IS NULL""",
    "decided_line": """SELECT min(id) FROM bank_lines
                       WHERE party LIKE 'Supplier%' AND decided_by IS NOT NULL""",
    "payout_line": "SELECT max(id) FROM bank_lines WHERE party = 'Adyen'",
    "payout": """SELECT coalesce(payout, not_payout) FROM bank_lines WHERE party = 'Adyen'
                 ORDER BY id DESC LIMIT 1""",
    "rule": "SELECT max(id) FROM bank_rules",
    "endpoint": "SELECT 'whe_' || min(id) FROM webhook_endpoints",
    "new_endpoint": "SELECT 'whe_' || max(id) FROM webhook_endpoints",
    "key": "SELECT max(id) FROM api_keys",
    "request": "SELECT id FROM requests WHERE kind = 'payment' ORDER BY number DESC LIMIT 1",
    "refund": "SELECT max(id) FROM requests WHERE kind = 'refund'",
    "unknown": "SELECT min(id) FROM requests WHERE state = 'unknown'",
    "challenged": "SELECT min(id) FROM requests WHERE state = 'requires_action'",
    "run_request": "SELECT max(id) FROM run_requests",
}
