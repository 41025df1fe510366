"""One module for each benchmark, with `async def run(bench) -> list[Figure]`."""

# They run in this order. The last ones share a ledger, and each leaves it changed for the next.
NAMES = (
    "startup",
    "acks",
    "backlog",
    "splits",
    "connect",
    "lock",
    "burst",
    "accepts",
    "latency",
    "workflows",
    "poison",
    "drift",
    "settlement",
    "statement",
    "exports",
    "archive",
    "orders",
    "closing",
    "growth",
    "reconcile",
    "fees",
    "nightly",
    "console",
    "commands",
)
