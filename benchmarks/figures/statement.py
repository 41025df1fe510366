"""Inspect and import a 100 MB camt.053, against a bare lxml pass over it."""

import re
import sys
import time
from pathlib import Path

from benchmarks.harness.bench import Bench, expect
from benchmarks.harness.figure import Figure, Target, Timed, tenfold
from benchmarks.harness.processes import time_command
from benchmarks.harness.site import open_site
from simulator.bank import Bank
from simulator.money import major

_BYTES = 100 * 10**6
_TARGET = Target("ratio", "<=", 3)
_BARE = (sys.executable, "-m", "benchmarks.baselines.bare_lxml")


async def run(bench: Bench) -> list[Figure]:
    size = bench.sized(_BYTES, 10**5)
    tenth, full = await _measure(bench, size // 10), await _measure(bench, size)
    figures = []
    for command in ("inspect", "import"):
        timed, name = full[command], f"{command} a statement"
        note = f"{size / 1e6:.0f} MB, {timed.count:,} entries, against a bare lxml pass"
        bare = full["bare"].seconds
        figures.append(Figure(name, timed.seconds, "s", bare, _TARGET, note, timed.memory_mb))
        figures += tenfold(name, tenth[command], timed)
    return figures


async def _measure(bench: Bench, size: int) -> dict[str, Timed]:
    async with open_site(bench, "statement", {}) as site:
        path = site.folder / "statement.xml"
        count, net = _write(path, size)
        finished = {
            "bare": await time_command("bare", [*_BARE, path], site.folder / "bare.json"),
            "inspect": await site.command("inspect", path),
            "import": await site.command("import", path),
        }
        inspected = finished["inspect"].json()
        expect("entries parsed", finished["bare"].json(), count)
        expect("inspected", (inspected["net"], inspected["problems"]), ({"EUR": net}, []))
        expect("lines imported", await site.value("SELECT sum(amount) FROM bank_lines"), net)
        path.unlink()
    return {name: Timed(count, f.seconds, {name: f.peak_mb}) for name, f in finished.items()}


def _write(path: Path, size: int) -> tuple[int, int]:
    """The simulated bank's statement of one entry, with that entry varied until it is large."""
    bank, now = Bank(path.parent / "out", path.parent / "in"), int(time.time())
    bank.book(111, "EUR", at=now, party="Shop E0", text="Invoice E0", reference="ORDER-E0")
    bank.write_statement(at=now)
    head, entry, tail = re.split(
        r"(?s)( *<Ntry>.*</Ntry>\n)", next(bank.incoming.iterdir()).read_text()
    )
    amounts = range(100, 100 + size // len(entry))
    with path.open("w") as file:
        file.write(head.replace(">1.11<", f">{major(sum(amounts), 'EUR')}<"))
        for amount in amounts:
            file.write(entry.replace("1.11", major(amount, "EUR")).replace("E0", f"E{amount}"))
        file.write(tail)
    return len(amounts), sum(amounts)
