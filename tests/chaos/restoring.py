"""Take a backup, let money move, put the backup in the database's place, and carry on."""

import asyncio
import signal
from contextlib import AsyncExitStack

from db.restore.witness import held_because
from services.restore.acceptance import accept_restore
from tests.chaos.installation import insist, until
from tests.chaos.traffic import deliver
from workers.local.programs import find_postgres


async def restore(run, seconds):
    """Other faults go on meanwhile. Temporal keeps its store, and so is ahead of the database."""
    installation, market, shoppers = run.installation, run.market, run.shoppers
    site, seller = installation.site, market.kept_for_restores.pop()
    await market.make_ready(seller)
    async with installation.losing_work():
        acknowledged, asked = len(installation.acknowledged), len(shoppers.asked)
        await _back_up(installation)
        await asyncio.gather(market.send_payout(seller), shoppers.come_now())
        sent = await _put_back(run)

        await until(lambda: insist(held_because, site.pool))
        await asyncio.sleep(seconds)
        assert not await _sent_since(run, *sent), "a restored database has sent something"
        accepted = await insist(accept_restore, site.runtime, "treasurer", "a disk was lost")
        run.say(f"a restore is accepted: {accepted}")

        # What a person has the providers send again, and what clients repeat.
        await shoppers.repeat(asked)
        again = installation.acknowledged[acknowledged:] + run.providers.pushed()
        for name in {name for name, _ in again}:
            await deliver(installation, name, [each for to, each in again if to == name])
        await market.prove_again()
    await market.finish(seller, restores_before=installation.restores - 1)


def _count_sent(run):
    bank = run.market.bank
    return len(run.providers.server.books.calls), len([*bank.payments, *bank.outgoing.iterdir()])


async def _sent_since(run, calls, payouts):
    """The home cell, which was not restored, goes on with its own requests."""
    has_paid, later = _count_sent(run)[1] != payouts, run.providers.server.books.calls[calls:]
    query, others = "SELECT array_agg(id) FROM requests", run.installation.site.pools[:-1]
    theirs = {name for pool in others for name in await insist(pool.fetchval, query) or ()}
    return has_paid or [call for call in later if call.reference not in theirs]


async def _back_up(installation):
    url, dump = (
        installation.postgres.url.removesuffix("tallygate"),
        installation.site.folder / "dump",
    )
    async with installation.locks["postgres"]:
        await _run(
            "pg_dump", "--format=custom", "-Z0", f"--file={dump}", url + installation.database
        )
        await _run("psql", url + "postgres", "-c", "CREATE DATABASE backup")
        await _run("pg_restore", "--single-transaction", f"--dbname={url}backup", dump)


async def _put_back(run):
    """Returns what had been sent by then."""
    installation = run.installation
    async with AsyncExitStack() as held:
        for name in ("postgres", *installation.processes):
            await held.enter_async_context(installation.locks[name])
        for child in installation.processes.values():
            child.send(signal.SIGKILL)
            await asyncio.to_thread(child.reap)
        installation.restores += 1
        await _run(
            *("psql", installation.postgres.url.removesuffix("tallygate") + "postgres"),
            *("-v", "ON_ERROR_STOP=1", "-c", f"DROP DATABASE {installation.database} (FORCE)"),
            *("-c", f"ALTER DATABASE backup RENAME TO {installation.database}"),
        )
        sent = _count_sent(run)
        for child in installation.processes.values():
            child.start()
    return sent


async def _run(program, *arguments):
    output = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.STDOUT}
    process = await asyncio.create_subprocess_exec(find_postgres() / program, *arguments, **output)
    said, _ = await process.communicate()
    assert process.returncode == 0, said
