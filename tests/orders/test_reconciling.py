"""Orders against payments, on Postgres."""

from datetime import UTC, date, datetime
from pathlib import Path
from unittest.mock import ANY

import db
from db.accounting import month_end
from db.postgres.pool import session
from services.orders import receiving
from services.orders.receiving import StatedOrder
from simulator import DAY, HOUR, Period
from simulator.adyen import reports
from simulator.bank import Bank
from tests.support.ordering import HEADER, Shop, iso
from tests.support.site import section
from tests.support.stopped_clock import NOW, OLD


async def test_each_fault_is_named_and_holds_only_its_payment_until_it_is_put_right(open_site):
    shop = await Shop().open(open_site)
    shop.pay("fine")
    shop.stripe.decline(1000, "USD", at=OLD, metadata={"order_id": "parts"})
    shop.pay("parts", 400)
    shop.adyen.authorize(600, "USD", at=OLD, order="parts")
    shop.pay("twice")
    again = shop.adyen.authorize(1000, "USD", at=OLD + 60, order="twice")
    short, cancelled, stray = shop.pay("short", 999), shop.pay("cancelled"), shop.pay("stray")
    shop.pay("before", at=OLD - 2 * DAY)
    later = shop.pay("later", at=OLD + 2 * DAY)
    await shop.state(
        *(
            (name, "10.00", "USD", "paid", OLD)
            for name in ("fine", "parts", "twice", "short", "no")
        ),
        ("cancelled", "10.00", "USD", "cancelled", OLD),
        ("cart", "10.00", "USD", "unpaid", OLD),
    )

    faults = {
        ("order_paid_twice", "twice", again),
        ("order_mismatch", "short", short),
        ("order_mismatch", "cancelled", cancelled),
        ("order_missing", "stray", stray),
        ("order_unpaid", "no", None),
    }
    assert await shop.check() == faults == await shop.check() == await shop.check(full=True)
    assert await shop.held() == {again, short, cancelled, stray}
    assert (await shop.site.json("gate", "check", again, exits=(1,)))["reason"] == "held"
    async with shop.site.pool.acquire() as db:
        days = [date.fromisoformat(iso(at)[:10]) for at in (OLD, OLD + 5 * DAY)]
        counts = [await month_end.count_findings(db, day, day) for day in days]
    assert counts == [{"break": 5}, {}]
    assert await shop.site.pool.fetchval("SELECT max(version) FROM findings") == 1

    shop.adyen.refund(again, at=OLD + DAY)
    shop.stripe.refund(cancelled, at=OLD + DAY)
    shop.pay("no", at=OLD + DAY)
    done = await shop.state(
        ("short", "9.99", "USD", "paid", OLD),
        ("fine", "10.00", "USD", "paid", OLD),
        ("stray", "10.00", "USD", "paid", OLD),
        ("next", "1.00", "USD", "unpaid", OLD + 3 * DAY),
    )
    assert (done["rows"], done["new"], done["restated"]) == (4, 2, 1)
    assert await shop.check() == {("order_missing", "later", later)}
    assert await shop.held() == {later}


async def test_a_run_keeps_these_findings_and_their_resolutions_and_tells_the_story(open_site):
    shop = await Shop().open(open_site, worker=True)
    site, eu = shop.site, shop.adyen
    first, second = (eu.authorize(1000, "EUR", at=OLD + n, order="#7") for n in (0, 60))
    eu.settle(until=NOW)
    await shop.deliver()
    month, bank = Period(OLD - DAY, NOW), Bank(site.folder / "out", site.folder / "in")
    bank.receive_payouts(eu, until=NOW)
    bank.write_statement(at=NOW, since=month.start)
    listed = site.file("a.csv", reports.payment_accounting(eu, month))
    settled = site.file("b.csv", reports.settlement_details(eu, month))
    await site.json("import", listed, settled, *bank.incoming.iterdir())
    await shop.state(("#7", "10.00", "EUR", "paid", OLD))

    report = await site.reconcile()
    (finding,) = report["findings"]
    assert (report["verdict"], report["blocked"]) == ("MISMATCH", [second])
    assert (finding["kind"], finding["merchant_reference"]) == ("order_paid_twice", "#7")
    assert report["exposure"] == {"EUR": 1000}

    story = await site.json("orders", "show", "#7")
    assert [each["provider_ref"] for each in story["payments"]] == [first, second]
    assert [row["gross"] for row in story["settlement_rows"]] == [1000, 1000]
    (payout,), (line,) = story["provider_payouts"], story["bank_lines"]
    assert (line["payout"], line["amount"]) == (payout["payout"], payout["amount"])
    assert [each["id"] for each in story["findings"]] == [finding["id"]]
    assert await site.json("payments", "show", "#7") == story | {"findings": [ANY]}
    assert (await site.json("payments", "show", first))["orders"][0]["order_id"] == "#7"
    assert (await site.json("payments", "explain", first))["bank_lines"] == [line]
    assert second in (await site.run("orders", "show", "#7")).stdout
    assert (await site.run("orders", "stages")).stdout.count("20.00") == 5
    assert await site.json("orders", "stages") == [
        {"currency": "EUR", "ordered": 1000}
        | dict.fromkeys(("captured", "with_order", "settled", "paid_out", "in_bank"), 2000)
    ]

    await site.json(
        "findings", "resolve", finding["id"], "--by", "clerk", "--note", "kept as credit"
    )
    report = await site.reconcile()
    assert (report["verdict"], report["blocked"]) == ("OK", [])
    assert await site.pool.fetchval("SELECT array_agg(state) FROM findings") == ["resolved"]


async def test_an_order_may_name_its_payment_by_any_id_before_or_after_it_comes(open_site):
    shop = await Shop().open(open_site)
    cart, misnamed = shop.pay(None, 3000), shop.pay("b")
    header, charge = f"{HEADER},payment_id", shop.stripe.charge_of(cart).id
    await shop.state(
        ("c1", "10.00", "USD", "paid", OLD, charge),
        ("c2", "20.00", "USD", "paid", OLD, cart),
        ("a", "10.00", "USD", "paid", OLD, misnamed),
        ("b", "10.00", "USD", "paid", OLD, ""),
        header=header,
    )
    assert await shop.check() == {("order_unpaid", "b", None)}
    story = await shop.site.json("orders", "show", "c1")
    assert [each["order_id"] for each in story["other_orders"]] == ["c2"]
    assert story["payments"][0]["matched_on"] == "payment_id"

    await shop.state(("a", "10.00", "USD", "unpaid", OLD, ""), header=header)
    await shop.state(("c2", "20.00", "USD", "paid", OLD, ""), header=header)
    assert await shop.check() == {("order_unpaid", "c2", None), ("order_mismatch", "c1", cart)}


async def test_an_invoice_names_its_order_and_explains_what_no_payment_paid(open_site):
    shop = await Shop().open(open_site)
    stripe = shop.stripe
    bills = [stripe.invoice(1000, "USD", at=OLD, credit=credit) for credit in (0, 0, 300, 1000, 0)]
    by_number, by_id, in_part, from_credit, by_cheque = bills
    paid = [stripe.pay_invoice(each, at=OLD) for each in (by_number, by_id, in_part)]
    stripe.check_out(1000, "USD", at=OLD, reference="cart-1", mode="subscription")
    ids = [by_number.number, by_id.id, in_part.number, from_credit.id, by_cheque.number, "cart-1"]
    await shop.state(*((each, "10.00", "USD", "paid", OLD) for each in ids))
    assert await shop.check() == {("order_unpaid", by_cheque.number, None)}

    stripe.pay_out_of_band(by_cheque, at=OLD + DAY)
    assert await shop.check() == set() == await shop.check(full=True)
    (stages,) = await shop.site.json("orders", "stages")
    assert (stages["ordered"], stages["captured"], stages["with_order"]) == (6000, 3700, 3700)
    await shop.state((by_id.id, "10.00", "USD", "cancelled", OLD))
    cancelled = {("order_mismatch", by_id.id, paid[1])}
    assert await shop.check() == cancelled == await shop.check(full=True)


async def test_a_guess_is_only_suggested_and_a_person_confirms_what_they_saw(open_site):
    shop = await Shop().open(open_site)
    site, signed = shop.site, ("--by", "clerk", "--note", "same customer")
    near, far = shop.pay(None, at=OLD + 60), shop.pay(None, at=OLD + HOUR)
    other = shop.pay(None, 1001)
    await shop.state(("a", "10.00", "USD", "paid", OLD), ("b", "10.00", "USD", "paid", OLD))
    before = await shop.check()
    assert {kind for kind, _, _ in before} == {"order_unpaid", "order_missing"}
    assert len(before) == 5

    listed = await site.json("orders", "candidates")
    pairs = [(row["order_id"], row["provider_ref"]) for row in listed]
    assert pairs == [("a", near), ("a", far), ("b", near), ("b", far)]
    confirm = ("orders", "match", "a", near, *signed, "--version", listed[0]["version"])
    assert [(await site.json(*confirm))["repeated"] for _ in range(2)] == [False, True]
    stale = await site.run("orders", "match", "b", near, *signed, "--version", listed[2]["version"])
    assert (stale.exit_code, "has changed" in stale.stderr) == (2, True)
    unlike = await site.run("orders", "match", "b", other, *signed)
    assert (unlike.exit_code, "not of the order's amount" in unlike.stderr) == (2, True)
    assert [row["provider_ref"] for row in await site.json("orders", "candidates")] == [far]

    await shop.state(("a", "10.00", "USD", "paid", OLD + 1))  # a new statement keeps the match
    gone = {("order_unpaid", "a", None), ("order_missing", None, near)}
    assert await shop.check() == before - gone
    await site.json("orders", "unmatch", "a", near, *signed)
    assert await shop.check() == before
    actions = [row["action"] for row in await site.json("audit")]
    assert (actions.count("order.matched"), actions.count("order.unmatched")) == (1, 1)


async def test_money_in_a_gap_or_after_the_last_import_is_never_passed_over_in_silence(open_site):
    shop = await Shop().open(open_site)
    between = shop.pay("between", at=OLD + 2 * DAY)
    await shop.state(("a", "1", "USD", "unpaid", OLD))
    await shop.state(("b", "1", "USD", "unpaid", OLD + 4 * DAY))
    assert await shop.check() == {("source_gap", None, None)}
    await shop.state(more=("--from", iso(OLD)[:10], "--to", iso(OLD + 4 * DAY)[:10]))
    assert await shop.check() == {("order_missing", "between", between)}

    await shop.site.pool.execute(
        """UPDATE order_periods SET received_at = received_at - interval '9d',
                                    extended_at = extended_at - interval '9d'"""
    )
    await shop.check()
    assert shop.source.status == "ok"  # nothing has been sold since
    shop.pay("recent", at=NOW - 5 * DAY)
    await shop.check()
    assert shop.source.status == "overdue"
    await shop.state(("a", "1", "USD", "cancelled", OLD))  # news of an old order is not enough
    await shop.check()
    assert shop.source.status == "overdue"

    await shop.site.configure(
        shop.connections + section("orders", check_from=iso(OLD + 3 * DAY)[:10])
    )
    assert await shop.check() == set()


async def test_the_api_takes_orders_and_finds_their_payments(open_site):
    shop = await Shop().open(open_site)
    site, ref = shop.site, shop.pay("#1 / a")
    shop.pay("other", at=OLD - 100 * DAY)
    await shop.deliver()
    keys = [await site.json("keys", "create", "--role", role) for role in ("operator", "viewer")]
    operator, viewer = ({"Authorization": f"Bearer {each['key']}"} for each in keys)

    async def call(method, path, body=None, headers=operator):
        async with site.http.request(method, path, json=body, headers=headers) as response:
            return response.status, await response.json()

    path = "/v1/orders/%231%20%2F%20a"
    order = {"amount": 1000, "currency": "usd", "status": "paid", "created_at": iso(OLD)}
    newer, older = order | {"updated_at": iso(OLD + 9)}, order | {"updated_at": iso(OLD + 8)}
    assert await call("PUT", path, newer) == (200, {"new": 1, "restated": 0})
    for repeat in (newer, older | {"status": "unpaid"}):
        assert await call("PUT", path, repeat) == (200, {"new": 0, "restated": 0})
    assert (await call("PUT", path, order, viewer))[0] == 403
    assert (await call("PUT", path, order | {"email": "a@example.com"}))[0] == 400
    assert (await call("PUT", path, order | {"refunded": 1001}))[0] == 422
    old = order | {"amount": 0, "created_at": iso(OLD - 200 * DAY)}
    await call("PUT", "/v1/orders/old", old)  # it does not make the months since then covered
    assert await shop.check() == set()

    batch = [order | {"order_id": f"n{n}", "status": "unpaid"} for n in range(999)]
    batch.append(order | {"order_id": "n0"})
    assert await call("PUT", "/v1/orders", {"orders": batch}) == (200, {"new": 999, "restated": 0})
    stray = shop.pay("stray", at=OLD - DAY)
    assert await shop.check() == {("order_unpaid", "n0", None)}
    await call("PUT", "/v1/orders/history", old | {"created_at": iso(OLD - 3 * DAY)})
    assert await shop.check() == {("order_unpaid", "n0", None), ("order_missing", "stray", stray)}

    _, story = await call("GET", path, headers=viewer)
    _, found = await call("GET", "/v1/payments?reference=%231%20%2F%20a", headers=viewer)
    assert [each["provider_ref"] for each in story["payments"] + found["payments"]] == [ref, ref]
    assert (await call("GET", "/v1/payments?reference=other&amount=1"))[1]["payments"] == []
    assert len((await call("GET", "/v1/payments?reference=other"))[1]["payments"]) == 1
    assert (await call("GET", "/v1/orders/none"))[0] == 404
    persian = "پیش\u200cخرید"
    assert (await call("PUT", f"/v1/orders/{persian}", order))[0] == 200
    assert (await call("GET", f"/v1/orders/{persian}"))[1]["order_id"] == persian
    for hidden in ({"order_id": "10\u200b42"}, {"order_id": "1", "reference": "\u202e1"}):
        assert (await call("PUT", "/v1/orders", {"orders": [order | hidden]}))[0] == 422
    assert persian in (await shop.site.run("orders", "show", persian)).stdout


async def test_a_query_reads_what_changed_and_can_change_nothing(open_site):
    shop = await Shop().open(open_site)
    site, ref = shop.site, shop.pay("1")
    await site.pool.execute(
        f"""CREATE SCHEMA app; CREATE SEQUENCE app.counter;
            CREATE TABLE app.sales (id int, cents int, state text, email text, made timestamp,
                                    changed timestamptz);
            INSERT INTO app.sales VALUES
                (1, 1000, 'done', 'a@example.com', '{iso(OLD)}', '{iso(OLD)}'),
                (2, 550, 'done', 'b@example.com', '{iso(OLD)}', '{iso(OLD + DAY)}'),
                (3, 550, 'unpaid', NULL, '{iso(OLD)}', NULL)"""
    )
    query = """SELECT id AS order_id, cents / 100.0 AS amount, 'usd' AS currency, state AS status,
               made AS created_at, changed AS updated_at, email FROM app.sales;"""

    async def configure(**changed):
        given = {"database_url": site.database_url, "query": query, "statuses": {"done": "paid"}}
        await site.configure(shop.connections + section("orders", **given | changed))

    await configure()
    unpaid = {("order_unpaid", "2", None)}
    assert (await shop.check(), shop.source.status) == (unpaid, "ok")
    await site.pool.execute("UPDATE app.sales SET cents = 900 WHERE id = 1")  # and not its time
    assert await shop.check() == unpaid
    both = unpaid | {("order_mismatch", "1", ref)}
    assert await shop.check(full=True) == both

    await site.pool.execute(
        f"UPDATE app.sales SET cents = 1000, changed = '{iso(NOW)}' WHERE id = 1"
    )
    for changed, why in (
        ({"database_url": site.database_url.replace(site.name, "absent")}, "cannot be read"),
        ({"query": query.replace("email", "nextval('app.counter') AS refunded")}, "read-only"),
        ({"query": "SELECT 1 AS order_id"}, "must return the column amount"),
        ({"statuses": {}}, "'done' is a word that the mapping lacks; under [orders.statuses]"),
        (
            {"query": query.replace("cents /", "(cents - 600) /").replace(";", " ORDER BY id")},
            "orders.query, order '2', column 'amount': '-0.5' is below zero",
        ),
    ):
        await configure(**changed)
        assert (await shop.check(), shop.source.status) == (both, "unreachable")
        assert why in shop.source.detail
    await configure()
    assert await shop.check() == unpaid


async def test_an_id_with_an_accent_is_the_same_however_each_road_spells_it(open_site):
    shop = await Shop().open(open_site)
    site, composed, decomposed = shop.site, "caf\u00e9 {}", "cafe\u0301\u00a0{}"
    refs = [shop.pay(spelling.format(n)) for n, spelling in enumerate([decomposed, composed] * 2)]
    await shop.state(*((decomposed.format(n), "10.00", "USD", "paid", OLD) for n in (0, 1)))
    at = datetime.fromtimestamp(OLD, UTC)
    sent = [
        StatedOrder(decomposed.format(n), 1000, "USD", "paid", at, None, None, None, [])
        for n in (2, 3)
    ]
    await receiving.put(site.runtime, sent)
    assert await shop.check() == set()
    for spelling in (composed, decomposed):
        shown = await site.json("orders", "show", spelling.format(0))
        assert [each["provider_ref"] for each in shown["payments"]] == refs[:1]

    # As an earlier release stored them.
    untidy = "replace(normalize({0}, NFD), ' ', chr(160))"
    async with session(site.database_url) as owner:
        await owner.execute(f"UPDATE orders SET id = {untidy.format('id')} WHERE id ~ '[23]'")
        await owner.execute(
            f"UPDATE payments SET reference = {untidy.format('reference')} WHERE reference ~ '[02]'"
        )
        assert len(await shop.check(full=True)) == 4
        await owner.execute(next(Path(db.__file__).parent.glob("migrations/105_*")).read_text())
    assert await shop.check() == set()
