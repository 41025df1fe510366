"""Each held payment gets its workflow, and those with most at stake get theirs first."""

from db import findings
from db.gate import signals
from tests.support.scenes import until_equal


async def hold(site, amounts):
    """`amounts` are by payment: the currency, and by how much the provider's figure differs."""
    await site.pool.executemany(
        """INSERT INTO findings (connection, subject, provider_ref, currency, ours, theirs, kind,
                                 severity, holds, detail, healable)
           VALUES ('eu', $1, $1, $2, 5000, 5000 + $3, 'amount_mismatch',
                   'break', true, '', false)""",
        [(ref, *amount) for ref, amount in amounts.items()],
    )
    await signals.add_for_every_hold(site.pool)


async def test_the_largest_exposures_of_each_currency_go_first_after_a_persons_override(open_site):
    site = await open_site()
    euros = {"a": ("EUR", 1), "b": ("EUR", -900), "c": ("EUR", 300)}
    await hold(site, euros | {"x": ("JPY", 2000), "y": ("JPY", 4000), "z": ("JPY", 3000)})
    await site.json("gate", "override", "a", "--approver", "x", "--reason", "y", "--for", "1h")

    pages = [await signals.take(site.pool, size) for size in (3, 2, 5, 5)]

    assert [[row["ref"] for row in page] for page in pages] == [
        ["a", "y", "b"],
        ["z", "c"],
        ["x", "a"],
        [],
    ]
    assert pages[0][0]["override"]["approver"] == "x"


async def test_a_backlog_starts_every_workflow_and_ends_those_that_were_running(open_site):
    async def running():
        query = "WorkflowType = 'Gate' AND ExecutionStatus = 'Running'"
        return {each.id.removeprefix("gate:eu:") async for each in client.list_workflows(query)}

    site = await open_site()
    client = await site.temporal()
    await site.start_worker()
    held = {f"payment{n}": ("EUR", n) for n in range(1, 34)}  # more than a page
    await hold(site, held)
    await until_equal(running, set(held))

    async with site.runtime.transaction() as db:
        ids = await db.fetchval("SELECT array_agg(id) FROM findings WHERE subject <> 'payment1'")
        await findings.resolve(db, ids, "treasurer", "checked")
    await until_equal(running, {"payment1"})
