"""While a cell is down, the others match and find what it could not change, and no more."""

import pytest

from cells import bank
from cells.group import runtimes_of
from cells.peers import Peers
from db.delivery import connections, inbox
from db.postgres.pool import alongside
from domain.evidence.reports import Source
from services.delivery.apply import apply
from services.delivery.catch_up import apply_waiting
from services.orders import reconciling as orders
from simulator import StripeAccount, send
from tests.cells import scene
from tests.support.bank_files import camt, detail, entry, statement
from tests.support.closing import noon
from tests.support.ordering import HEADER, iso
from tests.support.site import connection, eventually, section
from tests.support.traffic import OLD, Processor

LINES = """SELECT reference, payout FROM bank_lines
           WHERE decided_by IS DISTINCT FROM '(another cell)' ORDER BY id"""


async def open_with_folder(open_cells, tmp_path, **how):
    """Each of east and west has a payout of 50.00, on the same day."""
    (incoming := tmp_path / "in").mkdir()
    folders = section("bank", outgoing=str(tmp_path), incoming=str(incoming))
    site = await open_cells(scene.settings(in_cells=True) + folders, **how)
    await scene.sell(site)
    return site, incoming


def statement_of(*references):
    lines = [entry(5000, "2026-03-12", detail(5000, reference=each)) for each in references]
    return camt(statement("2026-03-01", 0, *lines, until="2026-03-31"))


async def lines(site, *cells):
    return [[tuple(row) for row in await site.pools[each].fetch(LINES)] for each in cells]


async def open_findings(site, cell, like="%"):
    query = """SELECT kind, provider_ref FROM findings
               WHERE state = 'open' AND (connection LIKE $1 OR subject LIKE $1) ORDER BY 1, 2"""
    return [tuple(row) for row in await site.pools[cell].fetch(query, like)]


@pytest.mark.parametrize(
    ("references", "meanwhile"),
    [
        (
            ("po_of_europe", "po_of_shop"),
            [[("po_of_europe", None)], [("po_of_shop", "po_of_shop")]],
        ),
        # By its amount and day it is east's, but it is west's too.
        pytest.param(("",), [[], [("", None)]], marks=pytest.mark.slow),
    ],
)
async def test_only_lines_that_name_a_payout_are_matched(
    open_cells, tmp_path, references, meanwhile
):
    site, incoming = await open_with_folder(open_cells, tmp_path)
    home, east, west = runtimes_of(site.runtime)
    (file := incoming / "march.xml").write_text(statement_of(*references))
    async with site.to_west.away():
        checks = await bank.reconcile(east) + await bank.reconcile(home)
        assert {(each.source, each.status) for each in checks} == {(Source.BANK, "unreachable")}
        assert "The cell west is down" in checks[0].detail
        assert await lines(site, 0, 1) == meanwhile
        assert [await open_findings(site, each, "(bank)") for each in (0, 1)] == [[], []]
    imports = "SELECT count(*) FROM audit WHERE action = 'import' AND detail ->> 'source' = 'C'"
    assert await site.pools[1].fetchval(imports) == 1

    # West is back, and has not seen the file.
    aside = file.rename(tmp_path / "aside")
    assert "march.xml came while a cell was down" in (await bank.reconcile(east))[0].detail
    assert await lines(site, 0, 1) == meanwhile
    aside.rename(file)
    assert [(await bank.reconcile(each))[0].status for each in (west, east)] == ["ok", "ok"]
    named = [[], *([(each, each)] for each in scene.PAYOUTS.values())]
    assert await lines(site, 0, 1, 2) == (named if any(references) else [[("", None)], [], []])
    assert [each.name for each in incoming.rglob("*.xml")] == ["march.xml"]
    assert not file.exists()


@pytest.mark.slow
async def test_a_line_that_two_cells_matched_apart_counts_once(open_cells, tmp_path, monkeypatch):
    monkeypatch.setattr(scene, "PAYOUTS", dict.fromkeys(scene.CELLS, "po_of_both"))
    site, incoming = await open_with_folder(open_cells, tmp_path)
    home, east, west = runtimes_of(site.runtime)
    (incoming / "march.xml").write_text(statement_of("po_of_both"))
    async with site.to_west.away():
        await bank.read_incoming(east)
    with monkeypatch.context() as patch:  # as if west could reach no other
        alone = site.runtime.named["west"]
        patch.setattr(west, "other_cells", Peers(alone, [alone]))
        await bank.read_incoming(west)
    assert await lines(site, 1, 2) == [[("po_of_both", "po_of_both")]] * 2
    (incoming / "imported" / "march.xml").rename(incoming / "march.xml")
    for each in (home, east, west):
        await bank.reconcile(each)
    assert await lines(site, 0, 1, 2) == [[], [("po_of_both", "po_of_both")], []]
    assert (await site.balances())["bank", "EUR"] == 5000
    (found,) = await site.json("findings", "list", "--cell", "west", "--connection", "(bank)")
    assert (found["merchant_reference"], found["ours"]) == ("po_of_both", 5000)


@pytest.mark.slow
async def test_no_rule_books_a_line_that_may_be_the_missing_cells(open_cells, tmp_path):
    site, incoming = await open_with_folder(open_cells, tmp_path)
    rule = ("--text", "paid", "--account", "adjustments", "--by", "ann", "--note", "seen")
    await site.json("bank", "rules", "add", *rule)
    paid = [
        entry(amount, "2026-03-12", detail(amount, reference=reference, text="paid"))
        for reference, amount in (("po_of_europe", 5000), ("po_of_shop", 4900), ("other", 7))
    ]
    (incoming / "march.xml").write_text(camt(statement("2026-03-01", 0, *paid, until="2026-03-31")))
    booked = "SELECT array_agg(amount) FROM bank_bookings"
    async with site.to_west.away():
        fetched = await site.json("bank", "fetch", exits=(3,))
        assert (fetched["missing_cells"], await site.pool.fetchval(booked)) == (["west"], None)
        await bank.reconcile(runtimes_of(site.runtime)[1])
        assert await open_findings(site, 1, "(bank)") == [("bank_mismatch", None)]  # 1.00 short
    await site.json("bank", "fetch")
    assert await site.pool.fetchval(booked) == [7]
    assert await lines(site, 2) == [[("po_of_europe", "po_of_europe")]]


async def test_too_much_paid_is_found_and_too_little_waits(open_cells):
    site = await open_cells(scene.settings(in_cells=True), relayed="main")
    sales = {
        "shop": {"twice": 700, "halves": 300, "stray": 100, "over": 600},
        "eu": {"twice": 700, "halves": 200},
    }
    for day, (name, sold) in enumerate(sales.items(), 2):
        for order, amount in sold.items():
            tell = Processor(site, name).tell
            await tell("succeeded", f"{name}-{order}", amount, noon(3, day), reference=order)
    await site.settle()
    stated = {"twice": 7, "halves": 9, "over": 5}
    rows = [f"{name},{amount},EUR,paid,{iso(noon(3, 2))}" for name, amount in stated.items()]
    file = site.file("orders.csv", "\n".join([HEADER, *rows]))
    await site.json("orders", "import", file, *scene.PERIOD)
    _, east, west = runtimes_of(site.runtime)
    async with site.to_main.away():
        for each in (east, west):
            (check,) = await orders.reconcile(each, full=False)
            assert (check.status, "The cell main is down" in check.detail) == ("unreachable", True)
    too_much = [("order_mismatch", "shop-over"), ("order_missing", "shop-stray")]
    assert await open_findings(site, 1) == too_much
    assert await open_findings(site, 2) == [("order_paid_twice", "eu-twice")]
    await orders.reconcile(west, full=False)
    assert ("order_mismatch", "eu-halves") in await open_findings(site, 2)


async def test_a_batch_that_waits_for_the_connection_has_noted_no_route(open_cells):
    """Or it would deadlock with the batch that has the lock, and notes the same route."""
    stripe = StripeAccount()
    site = await open_cells(connection("shop", stripe, cell="east"))
    stripe.pay(1000, "USD", at=OLD, metadata={"merchant": "nobody"})
    await send(f"{site.url}/webhooks/shop", stripe.webhooks[-2:])  # each has the route
    east = runtimes_of(site.runtime)[1]
    shop = east.connection("shop")
    is_waiting = """SELECT true FROM pg_stat_activity
                    WHERE datname = current_database() AND wait_event_type = 'Lock'"""
    async with east.pool.acquire() as db:
        await db.execute("BEGIN; SET LOCAL lock_timeout = '300ms'")
        first = await inbox.lock_waiting(db, "shop", 1, None)
        await connections.lock(db, "shop")
        async with alongside(apply_waiting(east, shop)) as second:
            await eventually(lambda: site.pools[1].fetchval(is_waiting))
            await apply(db, shop, first)
            await db.execute("COMMIT")
            assert await second
    assert await site.pools[1].fetchval("SELECT count(*) FROM unknown_routes") == 1
