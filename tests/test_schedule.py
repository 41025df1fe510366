"""The nightly run as an operator sees it, and runs asked for by hand."""

import asyncio
from datetime import UTC

from simulator import AdyenAccount
from tests.scenes import temporal_cli, until_equal
from tests.site import connection, eventually, section
from workers.requests import reconcile_now

EU = connection("eu", AdyenAccount())
NIGHTLY = ("--schedule-id", "reconciliation")


async def scheduled(site):
    """The time of day of the next runs, in UTC, and whether they are paused."""
    client = await site.temporal()
    described = await client.get_schedule_handle("reconciliation").describe()
    times = {f"{at.astimezone(UTC):%R}" for at in described.info.next_action_times}
    return times, described.schedule.state.paused


async def verdicts(site):
    return [run["verdict"] for run in await site.json("runs")]


async def test_the_temporal_program_lists_pauses_and_triggers_the_nightly_run(open_site):
    site = await open_site(EU, worker=True)
    listed = await eventually(lambda: temporal_cli(site, "schedule", "list"))
    assert [each["scheduleId"] for each in listed] == ["reconciliation"]
    assert await scheduled(site) == ({"02:00"}, False)

    await temporal_cli(site, "schedule", "toggle", *NIGHTLY, "--pause")
    await temporal_cli(site, "schedule", "trigger", *NIGHTLY)
    await until_equal(lambda: verdicts(site), ["DEGRADED"])  # a run with no source is never OK

    await site.stop_worker()
    await site.configure(EU + section("policy", schedule="30 4 * * *"))
    await site.start_worker()
    await until_equal(lambda: scheduled(site), ({"04:30"}, True))


async def test_simultaneous_requests_share_one_run_and_a_later_one_has_its_own(open_site):
    site = await open_site(EU, worker=True)
    first, *others = await asyncio.gather(
        *(reconcile_now(site.runtime, full=False) for _ in range(5))
    )
    assert others == [first] * 4
    assert (await site.reconcile())["run"] != first
    assert len(await verdicts(site)) == 2
