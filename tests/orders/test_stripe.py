"""Orders on a Stripe account: its payouts by key, its sellers and its invoices."""

from services.reconciliation.running import read_provider
from simulator import DAY, Connect, Server
from tests.support.ordering import HEADER, Shop
from tests.support.site import connection, section
from tests.support.stopped_clock import NOW, OLD


async def test_a_key_alone_follows_an_order_to_its_payout(open_site):
    shop = Shop()
    shop.pay("early", 1000)
    shop.pay("late", 2000, at=NOW - 60)
    (payout,) = shop.stripe.pay_out(at=NOW - DAY)
    async with Server(shop.stripe) as url:
        shop.connections = connection("shop", shop.stripe, url)
        site = (await shop.open(open_site)).site
        await site.deliver("shop", shop.stripe.webhooks)
        await shop.state(("early", "10", "USD", "paid", OLD), ("late", "20", "USD", "paid", NOW))
        assert (await read_provider(site.runtime, "shop")).error is None
    early, late = [await site.json("orders", "show", name) for name in ("early", "late")]
    paid_out = [(each["payout"], each["amount"]) for each in early["provider_payouts"]]
    assert (paid_out, late["provider_payouts"]) == ([(payout, 1000 - 29 - 30)], [])
    (stages,) = await site.json("orders", "stages")
    assert (stages["settled"], stages["paid_out"]) == (3000, 1000)


async def test_a_sellers_direct_charge_needs_no_order_unless_the_settings_say_so(open_site):
    shop = await Shop().open(open_site)
    direct = shop.stripe.connect("acct_ann").pay(700, "USD", at=OLD)
    platforms = shop.stripe.pay(300, "USD", at=OLD, terms=Connect("acct_ann", fee=30))
    at_adyen = shop.adyen.authorize(500, "USD", at=OLD, order="x")
    await shop.state(("a", "1", "USD", "unpaid", OLD))
    ours = {("order_missing", "x", at_adyen), ("order_missing", None, platforms)}
    assert await shop.check() == ours
    assert [each["captured"] for each in await shop.site.json("orders", "stages")] == [800]
    await shop.site.configure(shop.connections + section("orders", include_direct_charges=True))
    assert await shop.check() == ours | {("order_missing", None, direct)}


async def test_an_order_loses_its_payment_when_the_invoice_names_another(open_site):
    shop = await Shop().open(open_site)
    invoice = shop.stripe.invoice(1000, "USD", at=OLD, metadata={"order_id": "a"})
    shop.stripe.pay_invoice(invoice, at=OLD)
    await shop.state(*((name, "10", "USD", "paid", OLD) for name in "ab"))
    assert await shop.check() == {("order_unpaid", "b", None)}
    invoice.metadata = {"order_id": "b"}
    shop.stripe._emit("invoice.updated", invoice, OLD + DAY)
    assert await shop.check() == {("order_unpaid", "a", None)}


async def test_a_payment_loses_its_order_when_that_takes_another_reference(open_site):
    shop = await Shop().open(open_site)
    first, second = shop.pay("first"), shop.pay("second")
    invoice = shop.stripe.invoice(1000, "USD", at=OLD, metadata={"order_id": "billed"})
    shop.stripe.pay_invoice(invoice, at=OLD)
    billed = next(reversed(shop.stripe.payments))

    async def without_order(reference):
        await shop.state(("1", "10", "USD", "paid", OLD, reference), header=f"{HEADER},reference")
        return {ref for _, _, ref in await shop.check()}

    assert await without_order("first") == {second, billed}
    assert await without_order(invoice.id) == {first, second}
    assert await without_order("second") == {first, billed}
