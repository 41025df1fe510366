"""One installation: a database, a Temporal server, settings, and the processes started on them."""

import asyncio
import json
import sys
import time
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from benchmarks.harness.bench import Bench, WrongResultError, say
from benchmarks.harness.databases import scratch_database
from benchmarks.harness.processes import TALLYGATE, Finished, peak_mb, time_command
from domain.access.master_key import KEY_BYTES, MasterKey
from services.runtime import Runtime, open_runtime
from services.startup import prepare
from settings.loading import Locations
from workers import temporal
from workers.local.child import Child, stop_together
from workers.local.ports import reserve_first_free
from workers.local.temporal import run_temporal

Sections = Mapping[str, Mapping[str, object]]  # of the settings file, by title
_KEY = MasterKey(bytes(KEY_BYTES)).text  # always the same, since templates outlive a run
_POLL_SECONDS = 0.1
_STALLED_SECONDS = 120
_NO_RUN_TONIGHT = {"policy": {"schedule": "0 2 29 2 *"}}


class Site:
    port: int  # known once something serves

    def __init__(self, folder: Path, runtime: Runtime, held: AsyncExitStack) -> None:
        self.folder, self.runtime, self.pool = folder, runtime, runtime.pool
        self._held = held
        self.options = ["--config", str(runtime.locations.config), "--data", str(folder)]
        self._children: list[Child] = []
        self._commands_run = 0

    def serve(self, baseline: str | None = None) -> None:
        """Start the API, or the module that stands in for it."""
        self.port = self._held.enter_context(reserve_first_free([]))
        self._start(baseline, "serve", "api_started", "--port", str(self.port))

    def work(self, baseline: str | None = None) -> float:
        """Start the worker, or the module that stands in for it. Returns when it was ready."""
        self._start(baseline, "worker", "worker_started")
        return time.time()

    def _start(self, baseline: str | None, name: str, ready: str, *arguments: str) -> None:
        program = (sys.executable, "-m", baseline) if baseline else (*TALLYGATE, name)
        name = baseline.rpartition(".")[2] if baseline else name
        command = [*program, *self.options, *arguments]
        child = self._held.enter_context(Child(name, command, self.folder, self.folder))
        self._children.append(child)
        say(f"{self.folder.name}: {name} pid {child.pid}")
        child.wait_until(lambda: ready in child.read_output(), timeout_seconds=60)

    def stop(self) -> None:
        stop_together(*self._children)
        self._children.clear()

    def memory_mb(self) -> dict[str, float]:
        self._check_running()
        return {child.name: peak_mb(child.pid) for child in self._children if child.pid}

    def _check_running(self) -> None:
        for child in self._children:
            if child.exit_code is not None:
                raise WrongResultError(child.describe_exit())

    async def command(self, *words: str | Path, exits: Collection[int] = (0,)) -> Finished:
        self._commands_run += 1
        name = " ".join(word.name if isinstance(word, Path) else word for word in words)
        output = self.folder / f"command-{self._commands_run}.json"
        command = [*TALLYGATE, *self.options, *words, "--json"]
        return await time_command(name, command, output, exits)

    async def value(self, query: str, *arguments: object) -> Any:
        return await self.pool.fetchval(query, *arguments)

    async def settled(self) -> float:
        """Wait until the inbox is empty. Returns when the last delivery was decided."""
        oldest = "SELECT min(id) FROM deliveries WHERE state IN ('received', 'claimed')"
        stuck, since = None, time.monotonic()
        while (waiting := await self.value(oldest)) is not None:
            self._check_running()
            if waiting != stuck:
                stuck, since = waiting, time.monotonic()
            elif time.monotonic() - since > _STALLED_SECONDS:
                raise WrongResultError(f"delivery {stuck} has held up {self.folder.name}'s inbox")
            await asyncio.sleep(_POLL_SECONDS)
        return float(await self.value("SELECT extract(epoch FROM max(decided_at)) FROM deliveries"))

    async def workflows_per_second(self, which: str, waiting: str, longest_seconds: float) -> float:
        """How fast Temporal's own count of `which` grows, while the `waiting` query counts any."""
        client = await temporal.connect(self.runtime.settings.temporal)
        began, before = time.monotonic(), (await client.count_workflows(which)).count
        while time.monotonic() - began < longest_seconds:
            await asyncio.sleep(5 * _POLL_SECONDS)
            if not await self.value(waiting):
                break
        return ((await client.count_workflows(which)).count - before) / (time.monotonic() - began)


@asynccontextmanager
async def open_site(
    bench: Bench,
    name: str,
    settings: Sections,
    *,
    template: str | None = None,
    keep_as: str | None = None,
    with_temporal: bool = True,
) -> AsyncIterator[Site]:
    """Each has a Temporal server of its own, so that no figure pays for another's workflows."""
    (sites := bench.folder / "sites").mkdir(exist_ok=True)
    folder = Path(mkdtemp(prefix=f"{name}-", dir=sites))
    async with AsyncExitStack() as held:
        url = await held.enter_async_context(scratch_database(bench, template, keep_as))
        sections = {**_NO_RUN_TONIGHT, **settings}
        if with_temporal:
            server = held.enter_context(run_temporal(folder / "temporal", ui=False))
            sections = {"temporal": {"address": server.address}, **sections}
        config = folder / "tallygate.toml"
        config.write_text(
            f'database_url = "{url}"\nencryption_keys = ["{_KEY}"]\n'
            f'witness_folder = "{folder.absolute() / "witness"}"\n{_toml(sections)}'
        )
        runtime = await held.enter_async_context(open_runtime(Locations(config, folder)))
        await prepare(runtime)
        # Or the copy of a template would be taken for a restore.
        await runtime.pool.execute("UPDATE database_copy SET origin = NULL; DELETE FROM witnesses")
        await runtime.pool.execute("CHECKPOINT")  # so that no earlier writes land on this clock
        yield Site(folder, runtime, held)


def _toml(sections: Sections) -> str:
    return "".join(
        f"[{title}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items())
        for title, values in sections.items()
    )
