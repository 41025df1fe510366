"""Each of a merchant's days is settled once, whatever its clocks do."""

from datetime import date, datetime, time, timedelta

import pytest

from domain.settlement.batches import Cutoff
from services.settlement.batches import settle_next_day
from tests.support.settling import Seller
from tests.support.site import eventually
from tests.support.traffic import tell


@pytest.mark.parametrize(
    ("zone", "cutoff", "day", "ends"),
    [
        ("UTC", "00:00", "2030-01-31", "2030-02-01T00:00Z"),
        ("Asia/Tokyo", "17:00", "2030-01-31", "2030-01-31T08:00Z"),
        ("America/New_York", "02:30", "2030-03-10", "2030-03-10T07:30Z"),  # skipped
        ("America/New_York", "01:30", "2030-11-03", "2030-11-03T05:30Z"),  # repeated
        ("America/Sao_Paulo", "00:00", "2018-11-03", "2018-11-04T03:00Z"),  # no midnight
    ],
)
def test_a_day_ends_at_one_instant(zone, cutoff, day, ends):
    clock, day = Cutoff(zone, time.fromisoformat(cutoff)), date.fromisoformat(day)
    end = datetime.fromisoformat(ends)
    assert clock.end_of(day) == end
    assert clock.last_ended(end - timedelta(seconds=1)) == day - timedelta(days=1)
    assert {clock.last_ended(end + timedelta(minutes=10 * n)) for n in range(130)} == {day}


async def settle(seller, now):
    """The days that are settled by then."""
    days = []
    async with seller.site.pool.acquire() as db, db.transaction():
        settings = seller.site.runtime.settings
        while (cut := await settle_next_day(db, settings, "default", now)) is not None:
            days += [str(batch.day) for batch in cut]
    return days


@pytest.mark.parametrize(
    ("cutoff", "day", "hour"), [("02:30", "2090-03-12", 8), ("01:30", "2090-11-05", 6)]
)
async def test_a_skipped_or_repeated_cutoff_settles_once(open_site, tmp_path, cutoff, day, hour):
    clock = ("--timezone", "America/New_York", "--cutoff", cutoff)
    seller = await Seller().open(open_site, tmp_path, *clock)
    settled = {}
    for at in range(4, 11):
        seller.pay(1000)
        await tell(seller.site, seller.eu)
        if days := await settle(seller, datetime.fromisoformat(f"{day}T{at:02}:00Z")):
            settled[at] = days
    assert settled == {hour: [day]}


async def test_the_worker_catches_up_on_missed_days(open_site, tmp_path):
    seller = await Seller().open(open_site, tmp_path)
    pool, today = seller.site.pool, seller.now.date()
    await pool.execute("INSERT INTO settlement_days VALUES ('default', $1::date - 5)", today)
    for days_ago, amount in ((4, 1000), (2, 2000), (1, 4000)):
        posted = f"ALTER posted_at SET DEFAULT '{today - timedelta(days=days_ago)} 12:00Z'"
        await pool.execute(f"ALTER TABLE journals {posted}")
        seller.pay(amount)
        await tell(seller.site, seller.eu)
    await seller.prove()

    await seller.site.start_worker()

    async def all_sent():
        return await seller.states() == ["sent"] * 3

    await eventually(all_sent)
    batches = (await seller.site.json("settlements", "list"))[::-1]
    assert [((today - date.fromisoformat(b["date"])).days, b["net"]) for b in batches] == [
        (4, 1000),
        (2, 2000),
        (1, 4000),
    ]
    assert await settle(seller, seller.now) == []
