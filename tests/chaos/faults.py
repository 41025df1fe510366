"""What is done to the installation, and when."""

import asyncio
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from random import Random
from typing import NamedTuple

import psutil

from db.postgres.pool import UNAVAILABLE
from domain.errors import UnreachableError
from tests.chaos.installation import APIS, DISK_MEGABYTES, PAUSE_SECONDS, WORKERS
from tests.support.full_disk import filled
from tests.support.scenes import temporal_cli

RESTORE = "restore an older backup"
RETIRE = "retire payments to the archive"
_DELETION = "delete the store of temporal"
# With how often each comes. The last word is what it is done to.
KINDS = {
    **{f"kill {name}": 2 for name in APIS},
    **{f"kill {name}": 3 for name in WORKERS},
    "crash postgres": 3,
    "cut commits to postgres": 5,
    "fill the disk of postgres": 2,
    "stop temporal": 2,
    RETIRE: 2,
    RESTORE: 1,
    _DELETION: 1,
}
OF_CELLS = {"crash the postgres of home": 3, "cut commits to home": 3}
_UNTIL_ALL_HAVE_WRITTEN = 3  # seconds
_CALM_END = 15  # faults


class Fault(NamedTuple):
    at: float
    kind: str
    seconds: float  # until what it broke is put back

    def __str__(self):
        return f"{self.at:6.1f} s  {self.kind}, for {self.seconds:.1f} s"


def plan(seed, count, *, in_cells):
    """Every kind comes once, quickly, before chance takes over.

    A new store has every workflow started afresh, which would hide work that another fault has
    stranded. So a long plan ends without one. A short plan ends with it, which saves a minute.
    """
    chance, faults, at = Random(f"faults:{seed}"), [], 0.0
    every = (OF_CELLS if in_cells else {}) | KINDS
    kinds = [*chance.sample(list(every)[:-1], len(every) - 1), _DELETION]
    for index in range(len(kinds), count):
        weights = every | ({_DELETION: 0} if count - index <= _CALM_END else {})
        kinds += chance.choices(list(weights), list(weights.values()))
    for index, kind in enumerate(kinds):
        longest = 1.5 if index < len(every) else 4
        at += chance.uniform(0.5, 1.7 * longest)
        faults.append(Fault(at, kind, chance.uniform(0.5, longest)))
    return faults


async def inflict(installation, faults, seed, restore, retire):
    """They overlap, unless they are done to the same thing."""
    began, chance = time.monotonic(), Random(f"cuts:{seed}")

    async def one(fault):
        await asyncio.sleep(began + fault.at - time.monotonic())
        verb, *_, target = fault.kind.split()
        own = installation.postgres, installation.proxy
        postgres, proxy = installation.home if target == "home" else own
        async with installation.locks[target]:
            if verb == "kill":
                await _restart(installation.processes[target], fault.seconds)
            elif verb == "crash":
                await _crash(postgres, fault.seconds)
            elif verb == "fill":
                await _fill(installation, fault.seconds)
            elif verb == "restore":
                await restore(fault.seconds)
            elif verb == "retire":
                await retire(fault.seconds)
            elif verb == "cut":
                await _cut(proxy, chance, fault.seconds)
            else:
                await _stop(installation, fault.seconds, deleting=verb == "delete")

    async with asyncio.TaskGroup() as tasks:
        for fault in faults:
            tasks.create_task(one(fault))


async def _restart(child, seconds, meanwhile=lambda: None):
    child.send(signal.SIGKILL)
    await asyncio.to_thread(child.reap)
    meanwhile()
    await asyncio.sleep(seconds)
    child.start()


async def _crash(postgres, seconds):
    postmaster = psutil.Process(postgres.child.pid)
    postmaster.suspend()  # so that it starts no backend that the list would miss
    for backend in postmaster.children():
        with suppress(psutil.NoSuchProcess):
            backend.kill()
    await _restart(postgres.child, seconds)
    await asyncio.to_thread(postgres.wait_ready)


async def _fill(installation, seconds):
    """The logs and the witness are on it too. Postgres may stop, and is then started again."""
    if (disk := installation.disk) is None:
        print("The disk is not filled: only root can mount one of our own.")
        return None
    _resize(disk, shutil.disk_usage(disk).used // 2**20 + 64)  # so that filling takes no memory
    with filled(disk):
        await asyncio.sleep(seconds + _UNTIL_ALL_HAVE_WRITTEN)
    _resize(disk, DISK_MEGABYTES)
    while True:
        if installation.postgres.child.exit_code is not None:
            installation.postgres.child.start()
        with suppress(UnreachableError, *UNAVAILABLE):
            await asyncio.to_thread(installation.postgres.wait_ready)
            return await installation.site.pool.execute("CHECKPOINT")
        await asyncio.sleep(PAUSE_SECONDS)


def _resize(disk, megabytes):
    subprocess.run(["mount", "-o", f"remount,size={megabytes}m", disk], check=True)


async def _cut(proxy, chance, seconds):
    """And for longer, if no commit has yet gone through with its reply lost."""
    before, proxy.chance = proxy.cuts["reply lost"], chance
    try:
        while True:
            await asyncio.sleep(seconds)
            if proxy.cuts["reply lost"] > before:
                return
    finally:
        proxy.chance = None


async def _stop(installation, seconds, *, deleting):
    temporal, site = installation.temporal, installation.site

    def delete_store():
        for path in temporal.child.folder.glob("temporal.db*") if deleting else ():
            path.unlink()

    await _restart(temporal.child, seconds, delete_store)
    await asyncio.to_thread(temporal.wait_ready)
    if deleting:  # the namespace is all that a deployment puts back
        await temporal_cli(site, "operator", "namespace", "create")
