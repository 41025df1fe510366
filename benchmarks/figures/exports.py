"""Inspect 100 MB of each CSV export, and import the bank's, against a bare pass with `csv`."""

import sys
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from math import inf
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness.bench import Bench, expect
from benchmarks.harness.figure import Figure, Target
from benchmarks.harness.processes import time_command
from benchmarks.harness.site import Site, open_site
from providers.files.limits import MAX_GROUPS

_BYTES = 100 * 10**6
_TARGET = Target("ratio", "<=", 3)
_BARE = (sys.executable, "-m", "benchmarks.baselines.bare_csv")
_BANKS = "a bank's CSV"
_START = datetime(2024, 1, 13, tzinfo=UTC)


class Export(NamedTuple):
    header: str
    row: Callable[[int, datetime, float, float], str]  # its number, time, net and balance
    net_column: str
    mapping: str = ""
    most_rows: float = inf


EXPORTS = {
    _BANKS: Export(
        "Date,Name,Description,Amount,Balance",
        lambda n, at, net, balance: (
            f'{at:%m/%d/%Y},Customer {n},Invoice {n} of the web shop,"{net:,.2f}","{balance:,.2f}"'
        ),
        "Amount",
        'account = "4711"\ncurrency = "USD"\n[columns]\ndate = "Date"\namount = "Amount"\n'
        'balance = "Balance"\nparty = "Name"\ntext = "Description"',
    ),
    "PayPal's activity": Export(
        "Date,Time,TimeZone,Name,Type,Status,Currency,Gross,Fee,Net,From Email Address,"
        "Transaction ID,Reference Txn ID,Invoice Number,Balance,Balance Impact",
        lambda n, at, net, balance: (
            f"{at:%m/%d/%Y,%T},PST,Customer {n},Express Checkout Payment,Completed,USD,"
            f'"{net + 0.5:,.2f}",-0.50,"{net:,.2f}",c{n}@example.com,{n:016}A,,A{n},'
            f'"{balance:,.2f}",Credit'
        ),
        "Net",
    ),
    "a processor's export": Export(
        "Date,Time,Time Zone,Total Collected,Fees,Net Total,Transaction ID,Event Type,Description",
        lambda n, at, net, _: (
            f'{at:%F,%T},Pacific Time (US & Canada),"${net + 0.5:,.2f}",-$0.50,"${net:,.2f}",'
            f"T{n:028},Payment,Sale {n}"
        ),
        "Net Total",
        'kind = "settlement"\ncurrency = "USD"\n[columns]\noccurred_at = "Date"\ntime = "Time"\n'
        'timezone = "Time Zone"\namount = "Total Collected"\nfee = "Fees"\nnet = "Net Total"\n'
        'id = "Transaction ID"\ntype = "Event Type"\n[words.type]\nPayment = "capture"',
    ),
    "one Stripe payout": Export(
        "Type,ID,Created,Description,Amount,Currency,Converted Amount,Fees,Net,Converted Currency",
        lambda n, at, net, _: (
            f"Charge,ch_{n:024},{at:%F %R},Order {n},{net:.2f},usd,{net:.2f},0.00,{net:.2f},usd"
        ),
        "Net",
    ),
    "Stripe's list of payouts": Export(
        "id,Amount,Created (UTC),Currency,Livemode,Arrival Date (UTC),Source Type,Status,Type",
        lambda n, at, net, _: (
            f"po_{n:024},{net:.2f},{at:%F %R},usd,true,{at:%F} 00:00,card,paid,bank_account"
        ),
        "Amount",
        most_rows=MAX_GROUPS,  # a file with more payouts is refused
    ),
}


async def run(bench: Bench) -> list[Figure]:
    size, figures = bench.sized(_BYTES, 10**5), []
    async with open_site(bench, "exports", {}) as site:
        path, mapping = site.folder / "export.csv", site.folder / "mapping.toml"
        for name, export in EXPORTS.items():
            rows = write(path, export, size)
            mapping.write_text(export.mapping)
            bare = await time_command(
                "bare", [*_BARE, path, export.net_column], site.folder / "bare.json"
            )
            options = ["--mapping", str(mapping)] if export.mapping else []
            read = await site.command("inspect", path, *options)
            found = read.json()
            expect(name, (found["net"], found["problems"]), ({"USD": bare.json()}, []))
            note = f"{path.stat().st_size / 1e6:.0f} MB, {rows:,} rows, against a bare csv pass"
            title, memory = f"inspect {name}", {"inspect": read.peak_mb}
            figures.append(Figure(title, read.seconds, "s", bare.seconds, _TARGET, note, memory))
            if name == _BANKS:
                figures.append(await _import(site, path, mapping, rows))
        path.unlink()
    return figures


async def _import(site: Site, path: Path, mapping: Path, rows: int) -> Figure:
    bare = [sys.executable, "-m", "benchmarks.baselines.bare_csv_copy", str(path), site.runtime.url]
    copied = await time_command("bare", bare, site.folder / "bare.json")
    done = await site.command("import", path, "--mapping", mapping)
    expect("lines imported", await site.value("SELECT sum(amount) FROM bank_lines"), copied.json())
    note, memory = f"{rows:,} rows, against a bare pass and COPY", {"import": done.peak_mb}
    return Figure(f"import {_BANKS}", done.seconds, "s", copied.seconds, _TARGET, note, memory)


def write(path: Path, export: Export, size: int) -> int:
    balance = n = 0
    with path.open("w") as file:
        written = file.write(f"{export.header}\n")
        while written < size and n < export.most_rows:
            net = 100 + (n := n + 1) * 7919 % 150_000
            balance += net
            at = _START + timedelta(seconds=n * 17)
            written += file.write(export.row(n, at, net / 100, balance / 100) + "\n")
    return n
