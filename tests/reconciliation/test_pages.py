"""Pages that other sessions read are as the run's own snapshot has them."""

from contextlib import aclosing

import pytest

from db.postgres.pool import session
from db.postgres.snapshots import read_pages


async def numbers(count):
    for number in range(count):
        yield number


async def read(db, page):
    if page == 7:
        raise ValueError("page 7")
    return page, *await db.fetchrow("SELECT max(n), pg_backend_pid() FROM figures")


async def test_pages_come_in_order_from_one_snapshot(open_site):
    site = await open_site(worker=False)
    url = site.runtime.url
    await site.pool.execute("CREATE TABLE figures AS SELECT 1 AS n; GRANT ALL ON figures TO PUBLIC")
    async with session(url) as db, db.transaction(isolation="repeatable_read"):
        own = await db.fetchval("SELECT pg_backend_pid()")
        await site.pool.execute("INSERT INTO figures VALUES (2)")

        async def pages(count):
            async with aclosing(read_pages(url, db, numbers(count), read)) as results:
                return [each async for each in results]

        assert (await pages(0), await pages(1)) == ([], [(0, 1, own)])
        five = await pages(5)
        assert [each[:2] for each in five] == [(page, 1) for page in range(5)]
        assert len({each[2] for each in five} - {own}) == 2
        with pytest.raises(ValueError, match="page 7"):
            await pages(20)
        # As when retired payments are shown, which no other session can see.
        await db.execute("CREATE TEMP VIEW figures AS SELECT 3 AS n")
        assert await pages(3) == [(page, 3, own) for page in range(3)]
