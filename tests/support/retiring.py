"""Four months of both providers' traffic, of which the first two are old enough to retire."""

from datetime import UTC, datetime

from db.archive import retiring
from services.reconciliation import running
from simulator import DAY, AdyenAccount, Period, StripeAccount, traffic
from simulator.adyen import reports as adyen_reports
from simulator.stripe import reports as stripe_reports
from tests.support.archiving import UNPROVED
from tests.support.site import connection, section
from tests.support.stopped_clock import NOW
from tests.support.traffic import QUICK

FEBRUARY = int(datetime(2026, 2, 1, tzinfo=UTC).timestamp())
ALL_DAYS = ("--from", "2026-02-01", "--to", "2026-06-17")


def accounts_of(seed, payments):
    accounts = {"eu": AdyenAccount(seed, capture="manual"), "us": StripeAccount(seed + 1)}
    for each in accounts.values():
        traffic.generate(each, payments, now=NOW - 8 * DAY, days=125, order_prefix="order-")
    eu = accounts["eu"]
    eu.webhooks[:] = [w for w in eu.webhooks if b"REPORT_AVAILABLE" not in w.signed()[0]]
    return accounts


def reports_of(account, start=FEBRUARY, end=NOW):
    if isinstance(account, AdyenAccount):
        writers = (adyen_reports.payment_accounting, adyen_reports.settlement_details)
    else:
        writers = (stripe_reports.balance_history,)
    return [write(account, Period(start, end)) for write in writers]


async def import_reports(site, name, contents):
    files = [site.file(f"{name}-{n}.csv", content) for n, content in enumerate(contents)]
    return await site.json("import", *files, "--connection", name)


async def compare(site, *names, full=False):
    """A run, without the wait for a worker. Returns its checks and the open findings."""
    checks = []
    for name in names or site.runtime.connections:
        checks += await running.compare(site.runtime, running.ProviderReading(name), full=full)
    run_id = await running.begin(site.runtime, str(await site.pool.fetchval("SELECT now()")))
    await running.finish(site.runtime, run_id, checks)
    query = "SELECT subject, kind, ours, theirs FROM findings WHERE state = 'open' ORDER BY 1, 2"
    return checks, [tuple(row) for row in await site.pool.fetch(query)]


async def keep_payments_for(site, settings, period):
    """As the owner's `migrate` would, this also lets the ledger's rows leave."""
    (store := site.folder / "archive").mkdir(exist_ok=True)
    kept = {"keep_payments_for": period} if period else {}
    await site.configure(
        settings + section("archive", store=str(store), keep_bodies_for="0s", **kept)
    )
    await retiring.allow(site.pool, site.runtime.settings.archive.keep_payments_for)


async def close_spring(site):
    await site.pool.execute("UPDATE deliveries SET workflow_due_at = NULL")
    for month in ("2026-03", "2026-04"):
        await site.json("close", month, *UNPROVED)


def settings_of(accounts):
    return QUICK + "".join(connection(name, each) for name, each in accounts.items())


async def open_books(open_site, accounts, period):
    """All is booked, reported and compared, and the months up to April are closed."""
    site = await open_site(settings_of(accounts))
    await keep_payments_for(site, settings_of(accounts), period)
    for name, account in accounts.items():
        assert set(await site.deliver(name, account.webhooks, concurrency=1)) == {200}
        await import_reports(site, name, reports_of(account))
    await compare(site)
    await close_spring(site)
    return site


async def in_database(site):
    return {row[0] for row in await site.pool.fetch("SELECT ref FROM payments")}
