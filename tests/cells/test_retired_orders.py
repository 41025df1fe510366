"""Every cell has a copy of an order, and only the one with its payment retires it."""

import pytest

from cells.group import runtimes_of
from db.archive import retiring
from services.archive.nightly import run_archive
from services.orders import decisions, reconciling as orders
from tests.cells import scene
from tests.support.archiving import UNPROVED
from tests.support.closing import noon
from tests.support.ordering import HEADER, iso
from tests.support.site import section
from tests.support.traffic import Processor, neutral_file, row

BY_ANN = ("--by", "Ann", "--note", "Asked the customer")


async def spring(open_cells, tmp_path):
    """March may retire."""
    (store := tmp_path / "store").mkdir()
    archive = section("archive", store=str(store), keep_bodies_for="0s", keep_payments_for="60d")
    site = await open_cells(scene.settings(in_cells=True) + archive)
    await scene.march(site)
    for name in scene.CELLS:  # so that March has no account's last entry
        await Processor(site, name).tell("succeeded", f"{name}-last", 100, noon(4, 2))
        await site.settle()
        report = site.file(
            "april.csv", neutral_file([row("capture", f"{name}-last", 100, noon(4, 2))])
        )
        await site.json("import", report, "--connection", name)
    await scene.run(site)
    for pool in site.pools:
        await pool.execute("UPDATE deliveries SET workflow_due_at = NULL")
        await retiring.allow(pool, site.runtime.settings.archive.keep_payments_for)
    for month in ("2026-03", "2026-04"):
        await site.json("close", month, *UNPROVED)
    return site


async def in_database(site):
    return {r[0] for pool in site.pools for r in await pool.fetch("SELECT ref FROM payments")}


async def retire(site):
    for runtime in runtimes_of(site.runtime):
        await run_archive(runtime)


@pytest.mark.slow
async def test_what_retired_in_one_cell_is_paid_or_booked_again_in_another(
    open_cells, tmp_path, monkeypatch
):
    site = await spring(open_cells, tmp_path)

    async def state():
        await scene.run(site)
        found = {(f["kind"], f["merchant_reference"]) for f in await site.json("findings", "list")}
        return found, await in_database(site)

    found, refs = await state()
    east = runtimes_of(site.runtime)[1]
    async with site.to_west.away():
        await orders.reconcile(east, full=False)
    assert (await run_archive(east)).payments == 0  # its orders may be short of what west has
    await state()
    await retire(site)
    found_after, refs_after = await state()
    assert (found_after, {"s1", "e1"} & refs_after) == (found, set())
    assert {"s2", "e2"} <= refs_after < refs  # those of an order that was paid twice

    await Processor(site, "eu").tell("succeeded", "again", 10_000, noon(6, 10), reference="a")
    await site.settle()
    found_after, refs_after = await state()
    assert ("order_paid_twice", "a") in found_after - found
    assert {"s1", "e1"} & refs_after == {"s1"}
    await retire(site)  # the finding is on west's payment, and west's next run would need it
    assert "s1" in await in_database(site)

    # As for a provider whose ids are unique.
    monkeypatch.setattr("services.reconciliation.across_cells._IDS_MAY_COINCIDE", None)
    await Processor(site, "shop").tell("succeeded", "e1", 20_000, noon(6, 10))
    await site.settle()
    await scene.run(site)
    twice = await site.json("findings", "list", "--kind", "duplicate_local")
    assert [(f["connection"], f["provider_ref"]) for f in twice] == [("shop", "e1"), ("eu", "e1")]


@pytest.mark.slow
async def test_a_change_in_one_cell_faults_a_payment_that_retired_in_another(open_cells, tmp_path):
    """East runs first, so it cannot wait for west's run to bring its payments back."""
    site = await spring(open_cells, tmp_path)
    west = Processor(site, "eu")

    async def faults(ref):
        await scene.run(site)
        found = await site.json("findings", "list")
        return [(f["kind"], f["merchant_reference"]) for f in found if f["provider_ref"] == ref]

    async def decide(verb, order, ref):
        shown = await decisions.compare(runtimes_of(site.runtime)[2], order, ref)
        version = ("--version", shown["version"]) if verb == "match" else ()
        await site.json("orders", verb, order, ref, *version, *BY_ANN)

    await west.tell("succeeded", "spare", 10_000, noon(6, 9))
    await west.tell("succeeded", "other-half", 200, noon(6, 9))
    await site.settle()
    unrefunded = f"{HEADER},refunded\nhalves,5,EUR,paid,{iso(noon(3, 2))},0"
    await site.json("orders", "import", site.file("halves.csv", unrefunded))
    for _ in range(2):
        await scene.run(site)
    await retire(site)
    assert {"s1", "s3", "e3"}.isdisjoint(await in_database(site))

    await decide("match", "a", "spare")
    assert await faults("s1") == [("order_paid_twice", "a")]

    await west.tell("refunded", "e3", 200, noon(6, 10), movement_id="refund")
    await site.settle()
    assert await faults("s3") == [("order_mismatch", "halves")]

    await decide("match", "halves", "other-half")
    assert await faults("s3") == []
    await scene.run(site)
    await retire(site)
    assert "s3" not in await in_database(site)
    await decide("unmatch", "halves", "other-half")
    assert await faults("s3") == [("order_mismatch", "halves")]
