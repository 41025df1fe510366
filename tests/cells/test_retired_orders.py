"""Every cell has a copy of an order, and only the one with its payment retires it."""

import pytest

from cells.group import runtimes_of
from db.archive import retiring
from services.archive.nightly import run_archive
from services.orders import reconciling as orders
from tests.cells import scene
from tests.support.archiving import UNPROVED
from tests.support.closing import noon
from tests.support.site import section
from tests.support.traffic import Processor, neutral_file, row


@pytest.mark.slow
async def test_an_order_that_retired_in_one_cell_is_paid_again_in_another(open_cells, tmp_path):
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

    async def state():
        await scene.run(site)
        found = {(f["kind"], f["merchant_reference"]) for f in await site.json("findings", "list")}
        refs = {r[0] for pool in site.pools for r in await pool.fetch("SELECT ref FROM payments")}
        return found, refs

    found, refs = await state()
    for pool in site.pools:
        await pool.execute("UPDATE deliveries SET workflow_due_at = NULL")
        await retiring.allow(pool, site.runtime.settings.archive.keep_payments_for)
    for month in ("2026-03", "2026-04"):
        await site.json("close", month, *UNPROVED)
    east = runtimes_of(site.runtime)[1]
    async with site.to_west.away():
        await orders.reconcile(east, full=False)
    assert (await run_archive(east)).payments == 0  # its orders may be short of what west has
    await state()
    for runtime in runtimes_of(site.runtime):
        await run_archive(runtime)
    found_after, refs_after = await state()
    assert (found_after, {"s1", "e1"} & refs_after) == (found, set())
    assert {"s2", "e2"} <= refs_after < refs  # those of an order that was paid twice

    await Processor(site, "eu").tell("succeeded", "again", 10_000, noon(6, 10), reference="a")
    await site.settle()
    found_after, refs_after = await state()
    assert ("order_paid_twice", "a") in found_after - found
    assert {"s1", "e1"} & refs_after == {"s1"}
