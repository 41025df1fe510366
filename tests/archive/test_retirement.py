"""What may retire, what must stay, and that nothing is lost on the way."""

import asyncio
from datetime import date

import asyncpg
import pyarrow.parquet as pq
import pytest

from db.archive import retiring as retiring_db
from db.postgres.pool import session
from providers.archive.folder import Folder
from services.accounting.audit_pack import audit_pack
from services.archive import retiring
from services.archive.nightly import run_archive
from services.archive.retired import recall_all
from services.delivery.attempts import Attempt
from services.ledger.entries import journal
from services.search import find
from simulator import DAY, AdyenAccount, Server, StripeAccount, send
from simulator.adyen import reports
from tests.ledger.test_ledger import tamper
from tests.support.retiring import (
    FEBRUARY,
    accounts_of,
    close_spring,
    compare,
    import_reports,
    in_database,
    keep_payments_for,
    open_books,
)
from tests.support.settling import WHY, Seller, lines
from tests.support.site import connection
from tests.support.stopped_clock import NOW
from tests.support.traffic import QUICK, outcomes, tell


class Shop:
    """February's sales of 10.00, 20.00 and 30.00, of which the last is misreported, and one of
    April's and of June's."""

    async def open(self, open_site):
        self.eu = eu = AdyenAccount()
        self.old = [eu.pay(each, "EUR", at=FEBRUARY + 3 * DAY) for each in (1000, 2000, 3000)]
        eu.announce("OFFER_CLOSED", at=FEBRUARY)
        eu.settle(until=FEBRUARY + 20 * DAY)
        self.young = {eu.pay(4000, "EUR", at=NOW - days * DAY) for days in (65, 12)}
        eu.settle(until=NOW)
        self.sent = [each for each in eu.webhooks if b"REPORT_AVAILABLE" not in each.signed()[0]]
        eu.webhooks.clear()
        self.settings = QUICK + connection("shop", eu)
        self.site = site = await open_site(self.settings)
        await keep_payments_for(site, self.settings, "60d")
        await site.deliver("shop", self.sent, concurrency=1)
        report = reports.settlement_details(eu)
        assert report.count(b",30.00,") == 1
        await import_reports(site, "shop", [report.replace(b",30.00,", b",30.01,")])
        await compare(site)
        await close_spring(site)
        return self

    async def gone(self):
        return set(self.eu.payments) - await in_database(self.site)


@pytest.fixture
async def shop(open_site):
    return await Shop().open(open_site)


async def test_settled_payments_leave_whole_and_only_as_the_owner_allows(shop):
    site, (first, second, _) = shop.site, shop.old
    await site.pool.execute("UPDATE retirement SET keep_for = NULL")
    refused = await site.run("archive", "run")
    assert (refused.exit_code, "tallygate migrate" in refused.stderr) == (2, True)

    async def as_service(statement, *arguments):
        async with session(site.runtime.url) as db:
            await db.execute("SET tallygate.moving_retired = on")
            await db.execute(statement, *arguments)

    retire = "SELECT retire_journals($1, $2)"
    permit = await retiring_db.permit(site.pool, site.runtime.keyring)
    with pytest.raises(asyncpg.IntegrityConstraintViolationError, match="only old"):
        await as_service(retire, [1], permit)
    for statement in ("DELETE FROM entries", "UPDATE retirement SET keep_for = '0'"):
        with pytest.raises(asyncpg.InsufficientPrivilegeError):
            await as_service(statement)
    await site.pool.execute("UPDATE retirement SET keep_for = '60 days'")
    with pytest.raises(asyncpg.IntegrityConstraintViolationError, match="only old"):
        await as_service(retire, [1, 5], permit)  # the fifth is June's
    with pytest.raises(asyncpg.IntegrityConstraintViolationError):
        await site.pool.execute("DELETE FROM entries")

    await site.pool.execute("UPDATE deliveries SET received_at = '2026-02-04'")
    assert (await site.json("archive", "run"))["payments"] == 2
    assert await shop.gone() == {first, second}
    (file,) = (site.folder / "archive" / "payments").iterdir()
    tables = [row["table"] for row in pq.read_table(file).to_pylist() if row["payment"] == 1]
    assert tables == [
        *("archived_bodies", "archived_bodies", "deliveries", "deliveries"),  # one was ignored
        *("entries", "entries", "journals", "payments", "report_rows"),
    ]
    assert await site.pool.fetchval("SELECT count(*) FROM deliveries") == 3
    assert await site.pool.fetchval("SELECT count(*) FROM late_rows") == 0

    assert [each["key"] for each in (await find(site.runtime, "journal 1", 9)).others] == ["1"]
    reference = shop.eu.attempts[first].merchant_reference
    (found,) = (await find(site.runtime, reference, 10)).positions
    assert (found["provider_ref"], await shop.gone()) == (first, {second})
    await tamper(site, "UPDATE retired_files SET payments = '[1,99)'")
    await tamper(site, "UPDATE retired_payments SET id = 50")
    assert "lacks a payment" in (await site.json("ledger", "verify", exits=(1,)))["faults"][0]
    await tamper(site, "DELETE FROM retired_payments")
    assert "is missing" in (await site.json("ledger", "verify", exits=(1,)))["faults"][0]


async def test_a_run_that_dies_or_is_overtaken_loses_nothing(shop, monkeypatch):
    site, (first, second, _) = shop.site, shop.old
    add, remove, before = Folder.add, retiring_db.remove, await site.positions()

    def add_half(self, name, source):
        if name.startswith("payments/"):
            source.write_bytes(source.read_bytes()[:100])
        add(self, name, source)

    async def die_before_the_commit(*arguments):
        await remove(*arguments)
        raise SystemError

    async def overtaken(db, connection):
        await site.pool.execute("UPDATE report_rows SET method = 'x' WHERE payment_ref = $1", first)
        await lock(db, connection)

    with monkeypatch.context() as patch:
        patch.setattr(Folder, "add", add_half)
        assert "does not read back" in (await site.run("archive", "run")).stderr
    next((site.folder / "archive" / "payments").iterdir()).unlink()
    with monkeypatch.context() as patch, pytest.raises(SystemError):  # noqa: PT012
        patch.setattr(retiring_db, "remove", die_before_the_commit)
        await run_archive(site.runtime)
    assert await shop.gone() == set()
    with monkeypatch.context() as patch:
        lock = retiring_db.lock
        patch.setattr(retiring_db, "lock", overtaken)
        patch.setattr(retiring, "_MOST_IN_A_FILE", 1)
        await run_archive(site.runtime)
    assert await shop.gone() == {second}
    await run_archive(site.runtime)

    # Without the store, a redelivery waits, and is not taken for a new payment.
    store = site.folder / "archive"
    aside = store.rename(site.folder / "aside")
    await send(f"{site.url}/webhooks/shop", shop.sent)
    assert (await site.run("payments", "show", first)).exit_code == 3
    await site.settle()
    assert await shop.gone() == {first, second}
    aside.rename(store)
    await asyncio.gather(*(find(site.runtime, first, 1) for _ in range(3)))
    assert await site.positions() == before
    assert (await site.json("ledger", "verify"))["ok"]


@pytest.mark.slow
async def test_repeats_of_one_retired_payment_that_are_applied_at_once_are_dropped(open_site):
    site = await open_books(open_site, accounts := accounts_of(30, 12), "60d")
    before = await site.positions(), await site.balances(), await outcomes(site)
    assert (await run_archive(site.runtime)).payments
    await send(f"{site.url}/webhooks/us", accounts["us"].webhooks, concurrency=1)
    waiting = await site.pool.fetch("SELECT id FROM deliveries WHERE state = 'received' ORDER BY 1")
    attempts = [Attempt(site.runtime, row[0], "test", 3) for row in waiting[:6]]
    done = await asyncio.gather(*(each.run(Attempt.apply) for each in attempts))
    assert [each.state for each in done] == ["duplicate"] * 6
    await site.settle()
    async with site.runtime.transaction() as db:
        await recall_all(db, site.runtime.settings.archive)
    assert (await site.positions(), await site.balances(), await outcomes(site)) == before


@pytest.mark.slow
async def test_the_api_and_the_audit_pack_reach_a_retired_month(shop, monkeypatch):
    site, (first, second, _) = shop.site, shop.old
    key = {
        "Authorization": f"Bearer {(await site.json('keys', 'create', '--role', 'admin'))['key']}"
    }

    async def get(path):
        async with site.http.get(path, headers=key) as response:
            assert response.status == 200
            return await response.json()

    paths = ["/v1/ledger/entries?from=2026-02-01&to=2026-02-28", "/v1/ledger/entries"]
    before = [await get(path) for path in paths], await journal(site.runtime, 1)
    payment = await get(f"/v1/payments/{first}")
    await site.pool.execute("UPDATE retirement SET keep_for = NULL")
    with monkeypatch.context() as patch:
        patch.setenv("TALLYGATE_DATABASE_URL", site.database_url)
        await site.json("migrate")
    await run_archive(site.runtime)
    assert ([await get(path) for path in paths], await journal(site.runtime, 1)) == before
    pack = await audit_pack(site.runtime, date(2026, 2, 1), may_seal=False)
    assert (pack.is_damaged, pack.seal.name) == (False, "anchors/00000001.parquet")
    assert await shop.gone() == {first, second}
    assert await get(f"/v1/payments/{first}") == payment

    # A month's lost file is written again from the retired payments' own.
    next((site.folder / "archive" / "months").glob("2026-02*")).unlink()
    await site.json("restore", "accept", "--by", "Ann", "--reason", "A file was lost")
    assert (await run_archive(site.runtime)).months == ["2026-02"]
    assert (await site.json("ledger", "verify"))["ok"]


async def test_a_lost_file_can_be_accepted_while_the_months_have_its_entries(shop):
    site, (first, second, _) = shop.site, shop.old
    accept = ("restore", "accept", "--by", "Ann", "--reason", "A file was lost")
    await run_archive(site.runtime)
    entries, balances = (await site.json("ledger", "verify"))["entries"], await site.balances()
    next((site.folder / "archive" / "payments").iterdir()).unlink()
    (fault,) = (await site.json("ledger", "verify", exits=(1,)))["faults"]
    assert fault.startswith("payments/")

    month = next((site.folder / "archive" / "months").glob("2026-02*"))
    aside = month.rename(site.folder / "aside")
    assert "months/2026-02" in (await site.run(*accept)).stderr
    aside.rename(month)
    accepted = await site.json(*accept)
    assert (accepted["faults"], accepted["sets_aside"]) == ([fault], [])
    assert (await run_archive(site.runtime)).months == []
    verified = await site.json("ledger", "verify")
    assert (verified["entries"], verified["files_lost"]) == (entries, 1)

    # Its payments are still not taken for new ones, and the others are still checked.
    await site.deliver("shop", shop.sent)
    assert (await shop.gone(), await site.balances()) == ({first, second}, balances)
    await compare(site)
    await site.pool.execute("UPDATE payments SET captured = 1 WHERE id = 5")
    assert "its position is" in (await site.json("ledger", "verify", exits=(1,)))["faults"][0]


async def test_new_prices_and_first_orders_are_held_against_retired_payments(shop):
    site, (first, second, _) = shop.site, shop.old
    await run_archive(site.runtime)
    priced = QUICK + connection("shop", shop.eu, max_fee={"fixed": 0, "basis_points": 1})
    await keep_payments_for(site, priced, "60d")
    _, findings = await compare(site)
    (claim,) = [each for each in findings if each[0] == "fees:2026-02:EUR"]
    assert claim[2] == 3  # a cent for each of February's three
    await run_archive(site.runtime)
    assert await shop.gone() == set()

    await keep_payments_for(site, shop.settings, "60d")
    await compare(site)
    await run_archive(site.runtime)
    assert await shop.gone() == {first, second}
    order = shop.eu.attempts[first].merchant_reference
    listed = f"order_id,amount,currency,status,created_at\n{order},10.00,EUR,paid,2026-02-04T00:00Z"
    await site.json("orders", "import", site.file("orders.csv", listed))
    story = await site.json("orders", "show", order)
    assert [each["provider_ref"] for each in story["payments"]] == [first]
    await run_archive(site.runtime)
    assert await shop.gone() == {second}  # no run has judged the order yet
    _, findings = await compare(site)  # the orders cover that day, and lack the other two
    assert {each[2] for each in findings if each[1] == "order_missing"} == {2000, 3000}
    await run_archive(site.runtime)
    assert await shop.gone() == {first}
    assert await site.pool.fetchval("SELECT count(*) FROM orders") == 0


async def test_money_that_we_owe_stays_until_its_batch_is_paid(open_site, tmp_path):
    seller, old = await old_seller(open_site, tmp_path)
    site = seller.site
    await sell_again(seller)
    batch = await seller.cut()
    await close_spring(site)
    assert (await run_archive(site.runtime)).payments == 0

    await seller.send(batch)
    await seller.hear_bank()
    before = await seller.batch(batch["id"])
    await tell(site, seller.eu)
    assert (await run_archive(site.runtime)).payments == 1
    assert await seller.batch(batch["id"]) == before
    assert old not in await in_database(site)

    # The bank returns it. The gate is asked about every payment again, retired or not.
    seller.bank.return_payment(seller.bank.payments[0].id, at=NOW)
    seller.bank.write_statement(at=NOW + 1)
    await seller.hear_bank()
    await seller.agreed("payouts", "release", batch["id"], *WHY)
    await site.pool.execute("UPDATE connections SET complete_run_at = NULL")
    await seller.send(batch)
    await seller.hear_bank()
    await seller.assert_books(paid=0, owed=3000)


async def test_a_backfill_of_retired_days_loads_nothing(open_site):
    us = StripeAccount()
    for days in (3, 4, 70):
        us.pay(1000, "USD", at=FEBRUARY + days * DAY)
    async with Server(us) as base_url:
        site = await open_site(settings := QUICK + connection("shop", us, base_url))
        await keep_payments_for(site, settings, "60d")
        await site.json("backfill")
        await compare(site)
        await close_spring(site)
        before = await site.positions(), await site.balances()
        assert (await run_archive(site.runtime)).payments
        assert await site.json("backfill") == {"loaded": 0}
    assert (await site.positions(), await site.balances()) == before


async def old_seller(open_site, tmp_path):
    """It has sold for 10.00 in March, and its payments may retire."""
    seller = await Seller().open(open_site, tmp_path)
    settings = seller.site.config.read_text().partition("[deliveries]")
    await keep_payments_for(seller.site, "".join(settings[1:]), "60d")
    return seller, seller.pay(1000)


async def sell_again(seller, **how):
    await seller.prove(**how)
    seller.at += 14 * DAY
    seller.pay(2000)
    await seller.prove(**how)


async def test_money_that_was_withheld_stays_until_the_batch_that_frees_it_is_paid(
    open_site, tmp_path
):
    seller, old = await old_seller(open_site, tmp_path)
    await sell_again(seller, misstating="10.00")
    await seller.send(await seller.cut())
    await seller.hear_bank()
    await seller.prove()
    freeing = await seller.cut()
    assert lines(freeing) == [("released", old, 1000)]
    await close_spring(seller.site)
    retired = (await run_archive(seller.site.runtime)).payments
    await seller.send(freeing)
    await seller.hear_bank()
    await seller.assert_books(paid=3000)
    assert (retired, (await run_archive(seller.site.runtime)).payments) == (0, 1)
