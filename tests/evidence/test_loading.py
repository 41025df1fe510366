"""A file that is loaded in several sorted runs is stored and booked as if it were one."""

from datetime import UTC, datetime

import pytest

from db.evidence.bulk import Loader
from db.postgres.pool import session
from providers.files import limits
from services.evidence import loading
from simulator import DAY, AdyenAccount
from simulator.adyen import reports as adyen_reports
from tests.connect.support import run
from tests.support.site import section
from tests.support.stopped_clock import NOW, OLD
from tests.support.traffic import Processor, load, neutral_file, open_shop, row

MIDNIGHT_IN_NEPAL = OLD - OLD % DAY + 18 * 3600 + 15 * 60


@pytest.fixture(autouse=True)
def _runs_of_a_few_rows(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_CHARS", 500)
    monkeypatch.setattr(loading, "_FIRST_RUN_BYTES", 1000)


async def test_every_value_is_stored_and_each_fee_is_booked_on_its_own_day(open_site):
    nepal = section("books", timezone="Asia/Kathmandu")
    processor, site = await Processor.open(open_site, nepal, worker=False)
    names = ("", 'a "b", \\N', "größe €", "x" * 255)
    amounts = {n: (-1) ** n * 7 ** (n % 15) for n in range(40)}
    rows = [
        row("adjustment", "", amount, MIDNIGHT_IN_NEPAL + n - 10, fee=n, reference=names[n % 4])
        | {"id": f"r{99 - n}"}
        for n, amount in amounts.items()
    ]
    assert (await processor.settles(*rows))["new"] == 40
    query = "SELECT key, at, merchant_reference, gross, fee, net FROM report_rows ORDER BY at"
    assert [tuple(each) for each in await site.pool.fetch(query)] == [
        (
            f"r{99 - n}",
            datetime.fromtimestamp(MIDNIGHT_IN_NEPAL + n - 10, UTC),
            *(names[n % 4] or None, amount, n, amount - n),
        )
        for n, amount in amounts.items()
    ]
    fees = """SELECT sum(amount) FROM entries JOIN journals j ON j.id = journal_id
              JOIN accounts a ON a.id = account_id WHERE a.name = 'processor_fees'
              GROUP BY effective_on ORDER BY effective_on"""
    assert [each[0] for each in await site.pool.fetch(fees)] == [sum(range(10)), sum(range(10, 40))]


async def test_a_row_that_a_later_run_states_again_takes_the_later_figures(open_site):
    processor, site = await Processor.open(open_site, worker=False)
    rows = [row("capture", f"p{n}", 1000, fee=10) for n in range(30)]
    imported = await processor.settles(*rows, row("capture", "p0", 1000, fee=25))
    assert (imported["rows"], imported["new"]) == (31, 30)
    assert (await site.balances())["processor_fees", "EUR"] == 29 * 10 + 25


async def test_one_id_on_two_movements_is_refused_since_one_would_be_lost(open_site):
    _, site = await Processor.open(open_site, worker=False)
    refund = row("refund", "p1", -300, id="r1")
    others = [
        row("capture", "p1", 1000, id="r1"),
        row("refund", "p2", -300, id="r1"),
        row("refund", "p1", -300, OLD + DAY, id="r1"),
    ]
    for other, without in zip(others, [(), ("fee", "net"), ()], strict=True):
        path = site.file("twice.csv", neutral_file([refund, other], without))
        result = await site.run("import", path)
        assert (result.exit_code, "twice.csv: the id 'r1'" in result.output) == (2, True)
    assert await site.pool.fetchval("SELECT count(*) FROM imports") == 0


async def test_adyens_identical_rows_are_two_movements_however_far_apart(open_site):
    adyen = AdyenAccount()
    for number in range(12):
        adyen.pay(1000 + number, "EUR", at=OLD)
    adyen.settle(until=NOW)
    site = await open_shop(open_site, adyen)
    lines = adyen_reports.settlement_details(adyen).splitlines()
    content = b"\n".join([*lines, lines[1]])
    assert (await load(site, content))["new"] == len(lines)
    again = await load(site, content)
    assert (again["new"], again["restated"]) == (0, 0)


async def test_a_run_compares_a_files_rows_however_many_payments_came_while_it_loaded(
    open_site, monkeypatch
):
    processor, site = await Processor.open(open_site, worker=False)
    await processor.settles(row("fee", "", -100))
    await run(site)
    finish = Loader.finish

    async def finish_after_a_burst(loader):
        async with session(site.database_url) as owner:
            await owner.execute("SELECT setval('payments_id_seq', 1000)")
        return await finish(loader)

    monkeypatch.setattr(Loader, "finish", finish_after_a_burst)
    await processor.settles(row("capture", "theirs", 1000))
    found = {(each["provider_ref"], each["kind"]) for each in (await run(site))["findings"]}
    assert ("theirs", "missing_locally") in found


async def test_a_connections_first_list_keeps_no_reader_waiting(open_site, monkeypatch):
    processor, site = await Processor.open(open_site, worker=False)
    copy, seen = Loader.copy, []

    async def copy_and_read(loader, rows):
        await copy(loader, rows)
        async with session(site.database_url) as reader:
            seen.append(await reader.fetchval("SELECT count(*) FROM listed_rows", timeout=10))

    monkeypatch.setattr(Loader, "copy", copy_and_read)
    await processor.lists(*(row("capture", f"p{n}", 1000) for n in range(30)))
    assert set(seen) == {0}
    assert await site.pool.fetchval("SELECT sum(amount) FROM listed_rows") == 30_000


async def test_a_listed_row_counts_once_for_its_connection_from_the_first_file_on(open_site):
    other = section("connections.other", provider="adyen", hmac_keys=["AB"], livemode=False)
    processor, site = await Processor.open(open_site, other + 'capture = "manual"\n', worker=False)
    rows = [row("capture", f"p{n}", 1000) for n in range(30)]
    assert (await processor.lists(*rows, row("capture", "p0", 700)))["new"] == 30
    assert (await processor.lists(rows[1], row("capture", "p30", 5)))["new"] == 1
    adyen = AdyenAccount()
    adyen.pay(4000, "EUR", at=OLD)
    for _ in range(2):
        await load(site, adyen_reports.payment_accounting(adyen), "--connection", "other")
    query = "SELECT connection, sum(amount) FROM listed_rows WHERE kind = 'capture' GROUP BY 1"
    assert dict(await site.pool.fetch(query)) == {"shop": 29_705, "other": 4000}


async def test_a_repeated_row_counts_once_towards_its_payout(open_site):
    processor, site = await Processor.open(open_site, worker=False)
    whole, half = (row("topup", "", 500, id=name, payout_id=name) for name in ("whole", "half"))
    payouts = [
        row("payout", "", -amount, id=f"out-{name}", payout_id=name)
        for name, amount in (("whole", 500), ("half", 1000))
    ]
    await processor.settles(whole, half, whole, half, *payouts)
    (finding,) = (await run(site))["findings"]
    assert ("payout half" in finding["detail"], finding["delta"]) == (True, -500)
