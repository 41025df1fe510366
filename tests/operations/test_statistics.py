"""Nothing waits for autovacuum to tell the planner of a bulk load."""

LOAD = """ALTER TABLE journals SET (autovacuum_enabled = off);
          INSERT INTO journals (id, merchant, effective_on, memo)
          SELECT n, 'default', '2026-01-01', '' FROM generate_series({}, {}) n"""
KNOWN = "SELECT reltuples FROM pg_class WHERE oid = 'journals'::regclass"


async def test_a_command_or_a_read_analyzes_what_has_grown_as_the_services_role(open_site):
    site = await open_site()
    key = (await site.json("keys", "create", "--role", "viewer"))["key"]
    await site.pool.execute(LOAD.format(1, 20_000))
    await site.json("ledger", "export")
    assert await site.pool.fetchval(KNOWN) == 20_000
    unsummarized = "SELECT brin_summarize_new_values('journals_by_id')"
    assert await site.pool.fetchval(unsummarized) == 0

    await site.pool.execute(LOAD.format(20_001, 40_000))
    async with site.http.get("/v1/payments", headers={"Authorization": f"Bearer {key}"}) as answer:
        assert answer.status == 200
    assert await site.pool.fetchval(KNOWN) == 40_000


async def test_the_services_role_analyzes_only_our_tables(open_site):
    site = await open_site()
    analyzed = "SELECT reltuples >= 0 FROM pg_class WHERE oid = 'other.theirs'::regclass"
    await site.pool.execute("CREATE SCHEMA other; CREATE TABLE other.theirs AS SELECT 1")
    table = await site.pool.fetchval("SELECT 'other.theirs'::regclass::oid")
    await site.runtime.pool.execute("SELECT analyze_table($1::oid)", table)
    assert not await site.pool.fetchval(analyzed)
