"""Bodies that leave by dropping a partition."""

from db.postgres.pool import session
from services.archive import bodies
from tests.support.archiving import JANUARY, Shop
from tests.support.scenes import booked, books


async def test_a_partition_is_dropped_once_archived_and_what_is_unfinished_stays(
    open_site, tmp_path, monkeypatch
):
    monkeypatch.setattr(bodies, "_SMALLEST_PARTITION", 4)
    shop = await Shop().open(open_site, store=str(tmp_path))
    site, eu = shop.site, shop.eu

    async def partitions():
        rows = await site.pool.fetch("SELECT first, beyond FROM body_partitions ORDER BY 1")
        return [tuple(row) for row in rows]

    await shop.archive()
    assert await partitions() == [(5, 9)]
    eu.refund(eu.pay(40, "EUR", at=JANUARY), 5, at=JANUARY)
    late, refund = eu.webhooks
    eu.webhooks.clear()
    await site.deliver("shop", [refund])
    for amount in (10, 20, 30, 40):
        await shop.pay(amount)
    await shop.age(91)
    await site.pool.execute("UPDATE deliveries SET workflow_due_at = NULL")

    async with session(site.database_url) as dump:
        await dump.execute("BEGIN; LOCK delivery_bodies IN ACCESS SHARE MODE")
        assert (await shop.archive())["bodies"] == 8
    assert (await shop.bodies()).keys() == {5, 6, 7, 8}
    assert (await shop.archive())["bodies"] == 0
    assert (await partitions(), (await shop.bodies()).keys()) == ([], {5})

    await site.deliver("shop", [late])
    assert await booked(site) == books(eu)
    assert (await site.json("replay"))["deliveries"] == 10
