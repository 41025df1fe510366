"""Every kind of traffic, while the installation is killed, cut off, filled and restored."""

import os
from collections import Counter

import pytest

from tests.chaos.judge import judge
from tests.chaos.run import run_chaos

# `make chaos` runs this at full size. A seed gives the same traffic and the same plan of faults.
SEED = int(os.environ.get("CHAOS_SEED", "1"))
DELIVERIES = int(os.environ.get("CHAOS_DELIVERIES", "1000"))
FAULTS = int(os.environ.get("CHAOS_FAULTS", "11"))
CELLS = int(os.environ.get("CHAOS_CELLS", "1"))  # or 2, each on a Postgres server of its own


@pytest.mark.slow
async def test_the_books_are_right_after_every_kind_of_fault(tmp_path):
    async with run_chaos(tmp_path, SEED, DELIVERIES, FAULTS, CELLS) as run:
        await judge(run)

        installation = run.installation

        async def count(table, what):
            return dict(
                Counter(r[0] for r in await installation.fetch(f"SELECT {what} FROM {table}"))
            )

        by_origin = await count("deliveries", "origin")
        assert by_origin["webhook"] >= DELIVERIES
        run.say(f"judged sound: deliveries {by_origin}")
        for table, what in (("requests", "kind || ' ' || state"), ("payouts", "state")):
            print(table, await count(table, what))
        print("answers", dict(installation.statuses), "cuts", dict(installation.proxy.cuts))
        gate = Counter(each[2] for seller in run.market.sellers for each in seller.gate_answers)
        print("events", len(run.events), "gate allowed around a lapse", dict(gate))
