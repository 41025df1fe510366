"""The simulator's own books, and the checks of the ledger against them."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

from benchmarks.harness.bench import expect
from benchmarks.harness.processes import Finished
from benchmarks.harness.site import Site
from simulator import Stream, Webhook
from simulator.faults import Account

Books = Counter[str]  # such as "EUR captured"
_AMOUNTS = ("authorized", "captured", "refunded", "disputed")


def add_payments(account: Account, books: Books) -> None:
    for position in account.payments.values():
        books[f"{position.currency} payments"] += 1
        for amount in _AMOUNTS:
            books[f"{position.currency} {amount}"] += getattr(position, amount)


def play(stream: Stream, books: Books) -> Iterator[Webhook]:
    """The stream's webhooks. By their end, `books` has its payments added."""
    playing: list[Account] = []

    def close_account() -> None:
        if playing:
            add_payments(playing.pop(), books)

    def open_account(seed: int) -> Account:
        close_account()
        playing.append(stream.open_account(seed))
        return playing[0]

    yield from replace(stream, open_account=open_account).webhooks()
    close_account()


async def check_positions(site: Site, books: Books, *, dead: int = 0) -> None:
    sums = ", ".join(f"sum({amount})::bigint AS {amount}" for amount in _AMOUNTS)
    rows = await site.pool.fetch(
        f"SELECT currency, count(*) AS payments, {sums} FROM payments GROUP BY currency"
    )
    ours = Counter({f"{r['currency']} {n}": r[n] for r in rows for n in ("payments", *_AMOUNTS)})
    expect("positions against the simulator's books", ours, books)
    states = await site.pool.fetch(
        """SELECT state, count(*) FROM deliveries
           WHERE state NOT IN ('applied', 'duplicate') GROUP BY state"""
    )
    found = Counter({row["state"]: row["count"] for row in states})
    expect("deliveries that took no effect", found, Counter(dead=dead))


async def check_holds(site: Site, drifting: Collection[str]) -> None:
    rows = await site.pool.fetch("SELECT provider_ref FROM holds WHERE overridden_until IS NULL")
    held = {row[0] for row in rows}
    expect("payments held without drifting", len(held.difference(drifting)), 0)
    expect("drifting payments held", len(held), len(drifting))


async def verify(site: Site) -> Finished:
    return await site.command("ledger", "verify")  # a fault makes it exit 1


async def check_ledger(
    site: Site, books: Books, *, dead: int = 0, drifting: Collection[str] = ()
) -> None:
    await check_positions(site, books, dead=dead)
    await check_holds(site, drifting)
    await verify(site)
