"""Every page and form of the console."""

from benchmarks.growth.scene import PASSWORD
from benchmarks.growth.steps import Script, flat, linear

_NOTE, _WHY = {"note": "checked"}, {"reason": "checked"}
_MONTH = "from={from}&to={to}"
_ACCOUNT = {"holder": "Shop", "iban": "GB29NWBK60161331926819", "town": "London", "country": "GB"}
_LINES = {"account1": "fees", "debit1": "3", "account2": "bank", "credit2": "3"}
_MAPPED = {
    "kind": "bank",
    "account": "4711",
    "currency": "EUR",
    "column_date": 1,
    "column_amount": 3,
}
_UPLOAD = {"upload": "{shown.upload}"}

PAGES: Script = (
    flat("GET /console"),
    flat("GET /console/"),
    flat("GET /console/account"),
    flat("GET /console/findings"),
    flat("GET /console/findings?sort=largest"),
    flat("GET /console/findings?state=any"),
    flat("GET /console/findings?kind=order_unpaid"),
    flat("GET /console/findings?payment={held}"),
    linear("GET /console/findings.csv"),
    flat("GET /console/findings/{finding}"),
    flat("GET /console/payments"),
    flat("GET /console/payments?q=unheard-of"),
    flat("GET /console/payments?q={stripe}"),
    flat("GET /console/payments?q=1"),
    flat("GET /console/payment?ref={stripe}"),
    flat("GET /console/payment?ref={held}"),
    flat("GET /console/payment?ref={connect}"),
    flat("GET /console/payment?ref={split}"),
    flat("GET /console/orders"),
    linear(f"GET /console/orders?{_MONTH}"),
    flat("GET /console/order?id={order}"),
    flat("GET /console/disputes"),
    linear("GET /console/disputes/rate"),
    flat("GET /console/gate"),
    flat("GET /console/deliveries"),
    flat("GET /console/deliveries?queue=parked"),
    flat("GET /console/deliveries?queue=stuck"),
    flat("GET /console/deliveries?queue=ignored"),
    flat("GET /console/deliveries/outgoing"),
    flat("GET /console/deliveries/unknown"),
    linear("GET /console/money"),  # of every merchant's accounts
    linear("GET /console/money?day={to}"),
    flat("GET /console/money?merchant=bakery"),
    flat("GET /console/money/merchants"),
    flat("GET /console/money/merchant?id={house}"),
    flat("GET /console/money/settlements"),
    flat("GET /console/money/settlements/{batch}"),
    flat("GET /console/money/settlements/{batch}?kind=withheld"),
    linear("GET /console/money/settlements/{batch}/items.csv"),
    linear("GET /console/money/settle"),
    flat("GET /console/money/bank"),
    flat("GET /console/money/bank?state=matched"),
    linear("GET /console/money/bank?q=unheard-of"),  # a search that finds nothing
    flat("GET /console/money/bank/rules"),
    linear("GET /console/money/bank/lines/{open_line}"),  # it ranks every payout
    linear("GET /console/money/bank/reconciliation"),
    flat("GET /console/money/journals"),
    flat("GET /console/money/ledger/{journal}"),
    flat("GET /console/money/cash"),
    linear(f"GET /console/money/cash?{_MONTH}"),
    flat("GET /console/money/fees"),
    linear(f"GET /console/money/fees?{_MONTH}"),
    linear(f"GET /console/money/fees/overcharges.csv?{_MONTH}"),
    linear("GET /console/money/months"),  # on small books it has the month's report
    linear("GET /console/money/months/{first_month}/audit-pack.xlsx"),
    linear("GET /console/money/months/{first_month}/export"),
    flat("GET /console/money/runs"),
    flat("GET /console/money/approvals"),
    flat("GET /console/money/audit"),
    flat("GET /console/operators"),
)

FORMS: Script = (
    flat("GET /console/gate?payment={held}"),
    flat(
        "POST /console/gate/override",
        {"payment": "{held}", "version": "{shown.version}", "for": "1h", **_WHY},
    ),
    flat("POST /console/gate/revoke", {"overridden": "{held}", "why": "checked"}),
    flat("POST /console/findings/resolve", {"finding": "{finding}@{finding_version}", **_NOTE}),
    flat("POST /console/findings/reopen", {"finding": "{resolved}@{resolved_version}", **_NOTE}),
    flat("GET /console/findings/{finding}/correction?version={finding_version}"),
    flat(
        "POST /console/findings/{finding}/correction",
        {"version": "{finding_version}", "token": "{shown.token}", **_NOTE},
    ),
    linear("POST /console/findings/{unheard}/heal"),  # no run has seen the latest import
    linear("GET /console/findings/resolve-matching?kind=unsettled_past_sla"),
    linear(
        "POST /console/findings/resolve-matching",
        {"kind": "unsettled_past_sla", "token": "{shown.token}", **_NOTE},
    ),
    flat("GET /console/order?id={unpaid_order}&payment={unordered}"),
    flat(
        "POST /console/order/match",
        {"order": "{unpaid_order}", "chosen": "{shown.chosen}", **_NOTE},
    ),
    flat(
        "POST /console/order/unmatch",
        {"order": "{unpaid_order}", "payment": "{unordered}", **_NOTE},
    ),
    flat("POST /console/deliveries/redrive", {"id": "{dead}"}),
    linear(
        "POST /console/deliveries/outgoing/replay", {"endpoint": "{endpoint}", "state": "pending"}
    ),
    flat(
        "POST /console/deliveries/unknown/resolve",
        {"request": "{unknown}", "never_happened": "yes", **_NOTE},
    ),
    flat("POST /console/money/runs"),
    flat("POST /console/money/merchant", {"id": "{house}", "name": "The house"}),
    linear("POST /console/money/settle"),
    linear("POST /console/money/settlements/{unreleased}/release", _WHY),
    flat("POST /console/money/approvals/{approval}/reject", _WHY, by="treasurer"),
    flat("POST /console/money/payouts/{sent_payout}/fail", _WHY),
    flat("POST /console/money/approvals/{approval}/withdraw"),
    flat("POST /console/money/merchants/bank-account", {"merchant": "merchant-1", **_ACCOUNT}),
    flat("POST /console/money/approvals/{approval}/approve", by="treasurer"),
    flat("POST /console/money/journals", {"date": "{today}", "currency": "EUR", **_LINES, **_WHY}),
    flat(
        "POST /console/money/journals/{manual_journal}/reverse",
        {"reversed_on": "{today}", "why": "checked"},
    ),
    flat(
        "POST /console/money/cash/classify",
        {"connection": "adyen", "label": "NeverSeen", "kind": "fee", **_NOTE},
    ),
    flat(
        "POST /console/money/bank/decide", {"id": "{open_line}", "decision": "unrelated", **_NOTE}
    ),
    flat("POST /console/money/bank/lines/{payout_line}/unmatch", {"matched": "{payout}", **_NOTE}),
    flat("GET /console/money/bank/lines/{payout_line}?payout={payout}"),
    flat(
        "POST /console/money/bank/lines/{payout_line}/match",
        {"chosen": "{shown.chosen}", "version": "{shown.version}", **_NOTE},
    ),
    linear("POST /console/money/bank/rules", {"text": "rent", **_NOTE}),
    linear("POST /console/money/bank/rules/remove", {"rule": "{rule}"}),
    linear("POST /console/money/rates", {"file": "{files}/reference-rates.csv"}),
    linear("GET /console/money/months?month={second_month}"),
    linear(
        "POST /console/money/months/close",
        {"month": "{second_month}", "version": "{shown.version}", **_NOTE},
    ),
    flat("POST /console/money/files/mappings/remove", {"name": "kept"}),
    linear("POST /console/money/files", {"file": "{files}/settlement.csv"}),
    flat("GET /console/money/files"),
    linear("POST /console/money/files/import", _UPLOAD),
    linear("POST /console/money/files", {"file": "{files}/bank.csv"}),
    flat("GET /console/money/files"),
    linear("POST /console/money/files/mapping", _UPLOAD | _MAPPED),
    flat("POST /console/money/files/discard", _UPLOAD),
    flat("POST /console/operators/change", {"operator": "auditor", "change": "disable"}),
    flat("POST /console/operators", {"name": "newcomer", "role": "admin"}),
    flat("GET /console/link/{link}"),
    flat("GET /console/sign-in"),
    flat("POST /console/link/{link}", {"name": "newcomer", "again": PASSWORD}),
    flat("POST /console/sign-in", {"name": "clerk"}),
    flat("POST /console/sign-out", by="treasurer"),
)
