"""Common commands and endpoints on the big ledger, each against itself on a small one."""

from pathlib import Path

from benchmarks.harness.bench import Bench, expect
from benchmarks.harness.figure import Figure, Target, percentile_ms
from benchmarks.harness.history import CONNECTION
from benchmarks.harness.load import render, send
from benchmarks.harness.processes import Finished
from benchmarks.harness.reconciled import DAYS, Reconciled, reconciled, small_ledger
from benchmarks.harness.site import Site
from benchmarks.harness.traffic import poison

_SMALL = 1000
_REQUESTS = 200
_FEW_REQUESTS = 20
_TARGETS = {"replay": Target("value", "<=", 22), "ledger verify": Target("value", "<=", 6.85)}
_PATHS = (
    "/v1/payments",
    "/v1/merchants/default/balance",
    "/v1/reconciliation/summary",
    "/v1/reconciliation/runs",
    "/metrics",
)
# In the order they run: those that change anything come last. `_arguments` fills in the capitals.
_COMMANDS = (
    "payments list",
    "payments list --all",
    "payments list --merchant nobody",
    "payments show PAYMENT",
    "payments explain HELD",
    "payments lapsing",
    "deliveries list",
    "deliveries list --all",
    "deliveries list --state dead",
    "deliveries stats",
    "ledger balances",
    "ledger balances --by-merchant",
    "ledger balances --as-of 2100-01-01",
    "ledger export --daily",
    "proof-of-cash --from 2025-01-01 --to 2025-01-31",
    "close 2025-01 --dry-run",
    "audit-pack 2025-01 --out PACK",
    "bank reconciliation --as-of 2025-01-31",
    "journals list",
    "replay",
    "requests unknown",
    "settlements list",
    "payouts list",
    "bank lines",
    "bank statements",
    "splits list",
    "webhooks list",
    "findings list",
    "findings list --all",
    "gate list",
    "gate check PAYMENT",
    "runs",
    "archive list",
    "audit",
    "inspect SETTLEMENT",
    "reconcile",
    "reconcile --full",
    "heal",
    "backfill",
    "migrate",
    "merchants add shop",
    "merchants update shop --name Shop",
    "merchants import MERCHANTS",
    "merchants list",
    "keys create --role viewer",
    "keys list",
    "keys rotate 2",
    "keys revoke 1",
    "encryption new-key",
    "encryption status",
    "encryption rotate",
    "operators add clerk --role viewer",
    "operators list",
    "operators role clerk admin",
    "operators link clerk",
    "operators disable clerk",
    "gate override HELD --approver benchmark --reason benchmark --for 1h",
    "gate revoke HELD --by benchmark --reason benchmark",
    "findings resolve --payment HELD --by benchmark --note benchmark",
    "deliveries redrive",
)


async def run(bench: Bench) -> list[Figure]:
    small, big = await small_ledger(bench, bench.sized(_SMALL, 100)), await reconciled(bench, DAYS)
    small_ms, small_runs = await _endpoints(small), await _commands(small)
    big_ms, big_runs = await _endpoints(big), await _commands(big)
    small_size, big_size = [
        await each.history.site.value("SELECT count(*) FROM payments") for each in (small, big)
    ]
    return [
        Figure("Payments in the ledger", big_size, "", small_size),
        *(Figure(f"{name}, p50", ms, "ms", small_ms[name]) for name, ms in big_ms.items()),
        *(
            Figure(
                name,
                finished.seconds,
                "s",
                small_runs[name].seconds,
                _TARGETS.get(name),
                memory_mb={"big": finished.peak_mb, "small": small_runs[name].peak_mb},
            )
            for name, finished in big_runs.items()
        ),
    ]


async def _commands(ledger: Reconciled) -> dict[str, Finished]:
    site, timings = ledger.history.site, {"ledger verify": await ledger.verify()}
    arguments = await _arguments(ledger)
    for command in _COMMANDS:
        words = [arguments.get(word, word) for word in command.split()]
        finds_the_drift = words[0] in ("reconcile", "proof-of-cash")
        exits = (0, 1) if "reconciliation" in words else (int(finds_the_drift),)  # no statements
        timings[command] = await site.command(*words, exits=exits)
    expect("dead letters redriven", timings["deliveries redrive"].json()["redriven"], _REQUESTS)
    await _quiet(site)
    for finished in timings.values():
        finished.output.unlink()  # a list of everything is hundreds of megabytes
    return timings


async def _endpoints(ledger: Reconciled) -> dict[str, float]:
    """Median milliseconds, one request at a time. It leaves dead letters for `redrive`."""
    site = ledger.history.site
    site.serve()
    key = (await site.command("keys", "create", "--role", "viewer")).json()["key"]
    refs = await site.pool.fetch("SELECT ref FROM payments ORDER BY ref LIMIT $1", _REQUESTS)
    bearer = {"Authorization": f"Bearer {key}"}
    requests = {
        "GET /readyz": [render("GET", "/readyz", {})] * _REQUESTS,
        "GET /v1/gate/{payment}": [render("GET", f"/v1/gate/{r[0]}", bearer) for r in refs],
        "GET /v1/payments/{id}": [render("GET", f"/v1/payments/{r[0]}", bearer) for r in refs],
        **{f"GET {path}": [render("GET", path, bearer)] * _FEW_REQUESTS for path in _PATHS},
        "POST /webhooks/{connection}": [post.request for post in poison(_REQUESTS, [CONNECTION])],
    }
    timings = {
        name: percentile_ms((await send(site.port, each, connections=1)).latencies, 50)
        for name, each in requests.items()
    }
    await _quiet(site)
    return timings


async def _quiet(site: Site) -> None:
    """Skip the dead letters' own workflows, which would run beside whatever is timed next."""
    await site.settled()
    await site.pool.execute("UPDATE deliveries SET workflow_due_at = NULL WHERE state = 'dead'")
    await site.pool.execute(
        """INSERT INTO broken_deliveries (id, state, reason, since, workflow_due_at)
           SELECT id, state, reason, decided_at, 'infinity' FROM deliveries WHERE state = 'dead'
           ON CONFLICT (id) DO UPDATE SET workflow_due_at = 'infinity'"""
    )


async def _arguments(ledger: Reconciled) -> dict[str, str | Path]:
    site = ledger.history.site
    merchants = site.folder / "merchants.csv"
    merchants.write_text("id,name\n" + "".join(f"shop-{n},Shop {n}\n" for n in range(100)))
    return {
        "PAYMENT": await site.value("SELECT ref FROM payments ORDER BY id LIMIT 1"),
        "HELD": min(ledger.drifting),
        "SETTLEMENT": ledger.history.reports.settlement,
        "MERCHANTS": merchants,
        "PACK": site.folder / "pack.xlsx",
    }
