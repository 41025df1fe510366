"""Every command, route and page on a marketplace's books, against books a tenth of the size."""

import pkgutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from importlib import import_module

from aiohttp import ClientSession, DummyCookieJar

from benchmarks.growth.running import Cost, Runner
from benchmarks.growth.scene import open_scene
from benchmarks.growth.script import SCRIPT, untimed
from benchmarks.harness import databases
from benchmarks.harness.bench import Bench, expect
from benchmarks.harness.figure import Figure, Target
from workers.local.postgres import run_postgres

_PAYMENTS = 30_000
# How many times the cost may grow. A linear job is allowed its sorting, and deeper indexes.
_FLAT, _LINEAR = 3, 15
# Below these, a list may only have filled its first page, and one timing is mostly noise.
_FEW_PAGES, _SHORT_REQUEST_MS, _SHORT_COMMAND_MS = 1000, 30, 200


async def run(bench: Bench) -> list[Figure]:
    expect("commands and routes that no step uses", untimed(), [])
    size = bench.sized(_PAYMENTS, least=3000)
    _import_everything()
    async with _counting_postgres(bench) as counting:
        small, big = [await measure(counting, each) for each in (size // 10, size)]
    figures = [figure for line in big for figure in _compare(small[line], big[line])]
    return [Figure("Payments", size, "", size // 10), *figures]


async def measure(bench: Bench, payments: int) -> dict[str, Cost]:
    async with (
        open_scene(bench, payments) as scene,
        ClientSession(cookie_jar=DummyCookieJar()) as http,
    ):
        await scene.site.pool.execute("CREATE EXTENSION pg_stat_statements")
        return await Runner(scene, http).run(SCRIPT)


def _compare(small: Cost, big: Cost) -> list[Figure]:
    """A flat step is judged by its pages too, where a scan that is still quick already shows.

    A linear one is not: they jump a hundredfold when Postgres turns from a scan to an index.
    """
    step = big.step
    times = _LINEAR if step.is_linear else _FLAT

    def target(before: float, negligible: float) -> Target:
        if before * times < negligible:
            return Target("value", "<=", negligible)
        return Target("ratio", "<=", times)

    short = _SHORT_REQUEST_MS if step.method == "GET" else _SHORT_COMMAND_MS
    timed = Figure(step.line, big.ms, "ms", small.ms, target(small.ms, short))
    if step.is_linear:
        return [replace(timed, note=f"{big.pages:,} pages against {small.pages:,}")]
    read = Figure(step.line, big.pages, "pages", small.pages, target(small.pages, _FEW_PAGES))
    return [timed, read if read.met else replace(read, note=big.heaviest[:300])]


def _import_everything() -> None:
    """Or the small books' steps would pay for what commands load lazily."""
    for package in ("cli", "services", "providers"):
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            if not module.name.endswith("__main__"):
                import_module(module.name)


@asynccontextmanager
async def _counting_postgres(bench: Bench) -> AsyncIterator[Bench]:
    """A server of its own, so that no other figure pays for the counting."""
    folder = bench.folder / "counting-postgres"
    with run_postgres(folder) as url:
        preload = "ALTER SYSTEM SET shared_preload_libraries = pg_stat_statements"
        await databases.administer(replace(bench, postgres_url=url), preload)
    with run_postgres(folder) as url:
        yield replace(bench, postgres_url=url)
