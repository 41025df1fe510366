"""Shoppers who pay and are refunded while the providers' calls fail in every way."""

from tests.support.checkout import ENDED

CALL_FAULTS = {
    "hang": 0.02,
    "execute_then_hang": 0.02,
    "hang_then_execute": 0.02,
    "drop_before": 0.02,
    "drop_after": 0.03,
    "error_then_complete": 0.03,
    "surface_late": 0.01,
    "throttle": 0.02,
    "unavailable": 0.01,
    "webhook_first": 0.15,
    "delay_webhook": 0.05,
}


async def shop(checkout, index):
    """Returns the payment's id, and those of its refunds. They may still be under way."""
    token = "declined" if index % 10 == 9 else "approved"
    payment_id = await checkout.ask(("shop", "eu")[index % 2], 1000 + index, token)
    while True:
        _, seen = await checkout.call("GET", f"/v1/payments/{payment_id}?wait=10s")
        if seen["state"] in ENDED:
            break
    if seen["state"] != "approved" or index % 5 >= 3:
        return payment_id, []
    path = f"/v1/payments/{payment_id}/refunds"
    status, refund = await checkout.call("POST", path, {"amount": 300})
    assert status == 202, refund
    return payment_id, [refund["id"]]


async def assert_each_paid_once(checkout, orders):
    """By the providers' books, nothing is doubled, or left standing on a failure."""
    books = checkout.books
    assert not books.doubled()
    assert books.overlaps == 0
    asked = {each for payment_id, refund_ids in orders for each in (payment_id, *refund_ids)}
    query = "SELECT id FROM requests WHERE kind <> 'reversal'"
    assert {row["id"] for pool in checkout.site.pools for row in await pool.fetch(query)} == asked
    for payment_id, _ in orders:
        _, seen = await checkout.call("GET", f"/v1/payments/{payment_id}")
        approved = [each for each in seen["modifications"] if each["state"] == "approved"]
        refunded = sum(each["amount"] for each in approved if each["kind"] == "refund")
        owed = seen["amount"] - refunded if seen["state"] == "approved" else 0
        assert books.standing(payment_id) == owed, seen
        assert seen["captured"] - seen["refunded"] == owed, seen
