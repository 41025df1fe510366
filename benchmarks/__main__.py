"""python -m benchmarks"""

import logging
import os
import time
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import structlog
import uvloop

from benchmarks.figures import NAMES
from benchmarks.harness.bench import Bench, WrongResultError, say
from benchmarks.harness.databases import drop_leftovers
from benchmarks.harness.report import Report, describe_setting
from workers.local.postgres import run_postgres

# Not the system's temporary folder: that may be in memory, where a sync costs nothing.
_BUILD = Path(__file__).parents[1] / "build"


@click.command(epilog=f"Names, which docs/performance.md explains: {', '.join(NAMES)}.")
@click.argument("names", metavar="[NAME]...", nargs=-1, type=click.Choice(NAMES))
@click.option(
    "--scale",
    type=click.FloatRange(0, min_open=True),
    default=1.0,
    help="Multiplies every size. The targets are meant for 1, the default.",
)
@click.option(
    "--json",
    "output",
    type=click.Path(dir_okay=False, path_type=Path),
    default=_BUILD / "benchmarks.json",
    help="Where the results go.  [default: build/benchmarks.json]",
)
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder that keeps the logs, and the report files and loaded ledgers for the next run.",
)
def main(names: tuple[str, ...], scale: float, output: Path, keep: Path | None) -> None:
    """Run the named benchmarks, or all. Exits 1 on a wrong ledger, and 0 on a missed target."""
    # These would override the settings, and could point a benchmark at somebody's real servers.
    for variable in [v for v in os.environ if v.upper().startswith(("TALLYGATE_", "TEMPORAL_"))]:
        del os.environ[variable]
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    chosen = [name for name in NAMES if name in names or not names]
    _BUILD.mkdir(exist_ok=True)
    with TemporaryDirectory(prefix="benchmarks-", dir=_BUILD) as scratch:
        folder = (keep or Path(scratch)).resolve()
        with run_postgres(folder / "postgres") as url:
            say(f"benchmarks: pid {os.getpid()}, in {folder}")
            try:
                uvloop.run(_run(Bench(scale, folder, url), chosen, output))
            except WrongResultError as error:
                raise click.ClickException(f"WRONG RESULT, so no figure counts: {error}") from None


async def _run(bench: Bench, names: Sequence[str], output: Path) -> None:
    await drop_leftovers(bench)
    report = Report(await describe_setting(bench))
    try:
        async with bench.held:
            for name in names:
                began = time.monotonic()
                figures = await import_module(f"benchmarks.figures.{name}").run(bench)
                report.add(name, figures, time.monotonic() - began)
        report.complete = True
    finally:
        report.write(output)
    report.print_summary(output)


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
