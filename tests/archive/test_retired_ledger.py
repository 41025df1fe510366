"""With retirement on, the service role still cannot remove or replace an entry."""

from hashlib import sha256

import asyncpg
import pyarrow.parquet as pq
import pytest

from db.postgres.pool import session
from services.archive.nightly import run_archive
from services.search import find
from tests.archive.test_retirement import Shop

LEDGER = """SELECT ARRAY(SELECT e::text FROM entries e UNION ALL SELECT j::text FROM journals j
                         ORDER BY 1)"""
RECALL = "SELECT recall_journals($1, $2, $3)"
INSERT = """INSERT INTO {0}
            SELECT t.* FROM unnest($1::text[]) r, json_populate_record(NULL::{0}, r::json) t"""


async def test_the_role_removes_nothing_and_puts_back_only_what_left(open_site):
    shop = await Shop().open(open_site)
    site, before = shop.site, await shop.site.pool.fetchval(LEDGER)
    async with session(site.runtime.url) as db:
        await db.execute("SET tallygate.moving_retired = on")

        async def refused(why, statement, *arguments):
            with pytest.raises(asyncpg.PostgresError, match=why):
                await db.execute(statement, *arguments)

        await db.execute("SELECT register_permit($1)", sha256(b"mine").digest())
        for permit in (b"mine", None, await db.fetchval("SELECT permit_digest FROM retirement")):
            await refused("encryption key", "SELECT retire_journals('{1}', $1)", permit)
        await refused("permission denied", "UPDATE retirement SET permit_digest = NULL")
        await refused("permission denied", "INSERT INTO retired_digests VALUES ('')")

        await site.json("encryption", "rotate")
        assert (await run_archive(site.runtime)).payments == 2
        (file,) = (site.folder / "archive" / "payments").iterdir()
        journals, entries = (
            [each["row"] for each in pq.read_table(file).to_pylist() if each["table"] == table]
            for table in ("journals", "entries")
        )
        larger = [row.replace("1000,", "9000,") for row in entries]
        renamed = [row.replace('"memo":""', '"memo":"x"') for row in journals]
        for forged in ((journals, larger), (renamed, entries), (journals, entries[2:])):
            await refused("only the rows that left", RECALL, [1], *forged)
        of_no_payment = [row.replace('"payment_id":1,', '"payment_id":null,') for row in journals]
        as_others = "SELECT recall_journals('{}', $1, '{}', '{1}')"
        await refused("only the rows that left", as_others, of_no_payment)
        await refused("must come after", INSERT.format("journals"), renamed)
        of_a_kept_journal = [row.replace('"journal_id":1,', '"journal_id":5,') for row in larger]
        await refused("at the end", INSERT.format("entries"), of_a_kept_journal[:2])
        await refused("append-only", "UPDATE accounts SET seq = 0")

    await find(site.runtime, shop.old[0], 1)
    # As the migration leaves a payment that had retired before there were digests.
    await site.pool.execute(
        "TRUNCATE retired_digests; UPDATE retirement SET undigested = '{[2,3)}'"
    )
    await find(site.runtime, shop.old[1], 1)
    assert await site.pool.fetchval(LEDGER) == before


async def test_a_payment_is_found_by_each_of_its_names_however_many(open_site):
    site = await open_site(worker=False)
    await site.pool.execute(
        """INSERT INTO retired_payments (id, file_id, names)
           SELECT n, 1, packed(ARRAY(SELECT digest_of(n || ':' || k) FROM generate_series(1, n) k))
           FROM generate_series(1, 9) n"""
    )
    found = await site.pool.fetch(
        """SELECT n, k, id FROM generate_series(1, 9) n, generate_series(1, 10) k,
               retired_named(n || ':' || k) ORDER BY 1, 2"""
    )
    assert list(map(tuple, found)) == [(n, k, n) for n in range(1, 10) for k in range(1, n + 1)]
