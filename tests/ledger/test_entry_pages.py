"""Pages of entries are those of a plain query, and are found without reading the ledger."""

from datetime import date, timedelta
from random import Random

from db.ledger import entries, journals
from db.ledger.entries import EntryFilter
from domain.ledger.journals import Journal, Posting
from services.ledger.day_totals import sum_days

FIRST = date(2026, 1, 1)
EVER = (date.min, date.max)
READ = """SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables
          WHERE relname = 'entries'"""


def sale(merchant, day, account):
    sides = (("processor_receivable", 1), (account, -1))
    postings = [Posting("capture", name, "", "EUR", amount) for name, amount in sides]
    return Journal(merchant, FIRST + timedelta(day), postings)


async def ledger(open_site):
    """Fifty days in order, but for a few late journals. The last are not yet in the day totals."""
    site, random = await open_site(), Random(1)
    await site.json("merchants", "add", "bakery")
    for start in (0, 20, 40):
        await sum_days(site.runtime, always=True)
        days = [day for day in range(start, min(start + 20, 50)) for _ in range(20)] + [3, 7]
        owners = [random.choice(("default", "bakery")) for _ in days]
        posted = [sale(*each, "merchant_payable") for each in zip(owners, days, strict=True)]
        async with site.runtime.transaction() as db:
            await journals.post(db, [*posted, sale("default", start, "suspense")])
    return site


async def page_of(site, which, after, limit):
    """Its ids, and how many entries Postgres read for them."""
    async with site.runtime.transaction() as db:
        before = await db.fetchval(READ)
        ids = [row["id"] async for row in entries.listing(db, which, None, after, limit)]
        return ids, await db.fetchval(READ) - before


async def test_every_filter_pages_exactly_and_reads_little(open_site):
    site = await ledger(open_site)

    def days(first, last):
        return FIRST + timedelta(first), FIRST + timedelta(last)

    filters = [
        EntryFilter(*span, merchant, account)
        for span in (EVER, days(3, 3), days(19, 21), days(45, 60), days(70, 80))
        for merchant, account in ((None, None), ("default", None), (None, "suspense"))
    ]
    for which in filters:
        expected = await site.pool.fetch(
            f"""SELECT e.account_id || '-' || e.seq FROM {journals.DATED_ENTRIES}
                WHERE effective_on BETWEEN $1 AND $2 AND e.merchant = coalesce($3, e.merchant)
                  AND a.name = coalesce($4, a.name) ORDER BY e.merchant, e.account_id, e.seq""",
            *which,
        )
        found, size = [], len(expected) // 3 + 1
        while page := (await page_of(site, which, found[-1] if found else None, size))[0]:
            assert len(page) <= size
            found += page
        assert found == [row[0] for row in expected], which

    await sum_days(site.runtime, always=True)
    await site.pool.execute("ANALYZE entries")
    for which in filters:
        assert (await page_of(site, which, None, 10))[1] < 200, which  # of 2,018
