"""A run judges only the orders that have changed in some cell, and misses no fault for it."""

import os
from datetime import UTC, datetime
from random import Random

import pytest

from cells.group import runtimes_of
from db.access import audit
from services.orders import receiving, reconciling
from tests.cells import scene
from tests.support.closing import noon
from tests.support.traffic import Processor

SEEDS = range(int(os.environ.get("CELL_ORDER_SEEDS", "1")))
_OPEN = "SELECT kind, merchant_reference, provider_ref FROM findings WHERE state = 'open'"


def order(name, amount, status="paid", reference=None, payments=()):
    at = datetime.fromtimestamp(noon(3, 2), UTC)
    return receiving.StatedOrder(name, amount, "EUR", status, at, None, 0, reference, payments)


async def pay(site, connection, ref, amount, name, second=0):
    tell = Processor(site, connection).tell
    await tell("succeeded", ref, amount, noon(3, 2) + second, reference=name)
    await site.settle()


async def compare(*cells, full=False):
    for each in cells:
        async with each.pool.acquire() as db:  # as a run does before it comes to the orders
            await db.execute("UPDATE connections SET epoch = epoch + 1")
        await reconciling.reconcile(each, full=full)


async def faults(site):
    return {tuple(row) for pool in site.pools for row in await pool.fetch(_OPEN)}


async def test_only_what_changed_in_some_cell_is_judged(open_cells, monkeypatch):
    site = await open_cells(scene.settings(in_cells=True))
    home, east, west = cells = runtimes_of(site.runtime)
    for name in "abc":
        await pay(site, "shop", f"east-{name}", 500, name, second=9)
    for each in cells:
        await receiving.put(each, [order(name, 500) for name in "abc"])
    await compare(*cells, home)  # which ran before east began a new epoch
    judged, judge = set(), reconciling.judge

    def noting(group, rules):
        judged.update(each.id for each in group.orders)
        return judge(group, rules)

    monkeypatch.setattr(reconciling, "judge", noting)
    await compare(*cells)
    assert (judged, await faults(site)) == (set(), set())

    # West's payment is the earlier, so the fault is on east's, which has not changed.
    await pay(site, "eu", "west-a", 500, "a")
    await compare(east)
    assert (judged, await faults(site)) == ({"a"}, {("order_paid_twice", "a", "east-a")})

    # An order reaches east and is judged there, before west has it to match its payment to.
    await pay(site, "eu", "west-d", 500, "d")
    await pay(site, "shop", "east-d", 500, "d", second=9)
    await compare(*cells, *cells)
    for each in (home, east, west):
        await receiving.put(each, [order("d", 500)])
        await compare(each)
    await compare(east)
    assert ("order_paid_twice", "d", "east-d") in await faults(site)
    assert judged == {"a", "d"}


@pytest.mark.slow
async def test_a_payment_that_a_restore_lost_is_missed_by_the_other_cells(open_cells):
    site = await open_cells(scene.settings(in_cells=True))
    cells = runtimes_of(site.runtime)
    await pay(site, "shop", "half", 300, "a")
    await pay(site, "eu", "other-half", 200, "a")
    for each in cells:
        await receiving.put(each, [order("a", 500)])
    await compare(*cells, *cells)
    assert await faults(site) == set()
    async with site.pools[2].acquire() as db:  # no epoch shows this
        await db.execute("UPDATE payments SET captured = 0")
        await audit.write(db, "ann", "restore.accept", {})
    await compare(*cells)
    assert await faults(site) == {("order_mismatch", "a", "half")}


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
async def test_cells_find_what_a_full_run_in_one_database_does(open_cells, open_site, seed):
    split = await open_cells(scene.settings(in_cells=True))
    whole = await open_site(scene.settings(in_cells=False))
    cells, chance, kinds = runtimes_of(split.runtime), Random(seed), set()
    names, paid = [f"o{n}" for n in range(24)], []
    for round_ in range(8):
        for _ in range(5):
            connection, ref = chance.choice(list(scene.CELLS)), f"p{len(paid)}"
            sale = (ref, chance.choice([500, 500, 250]), chance.choice(names), chance.randrange(99))
            paid.append((connection, ref))
            for site in (split, whole):
                await pay(site, connection, *sale)
        connection, ref = chance.choice(paid)
        for site in (split, whole):
            tell = Processor(site, connection).tell
            await tell("refunded", ref, 250, noon(3, 3), movement_id=f"refund-{ref}")
            await site.settle()
        stated = [
            order(
                name,
                500,
                chance.choice(["paid", "paid", "paid", "cancelled"]),
                chance.choice([None] * 7 + [chance.choice(names)]),
                chance.choice([()] * 5 + [(f"p{chance.randrange(len(paid) + 5)}",)]),
            )
            for name in chance.sample(names, 6)
        ]
        for each in (*cells, whole.runtime):
            await receiving.put(each, stated)
        if round_ % 3 == 2:
            async with split.to_west.away():
                await compare(*cells[:2])
        await compare(*chance.sample(cells, len(cells)))
        await compare(whole.runtime, full=True)
        found = await faults(split)
        assert found == await faults(whole), round_
        kinds |= {kind for kind, *_ in found}
    assert kinds >= {"order_missing", "order_unpaid", "order_mismatch"}
