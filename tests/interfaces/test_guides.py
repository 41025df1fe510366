"""Each guide's own files and commands are run against the simulator, and print what it shows."""

import csv
import re
import shlex
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from simulator import Connect, Server, StripeAccount
from simulator.bank import Bank
from simulator.stripe import marketplace
from tests.support.site import section
from tests.support.stopped_clock import NOW

ROOT = Path(__file__).parents[2]
KEY = "rk_live_..."
INSTALL = "make setup\nsource .venv/bin/activate\n"  # what `make test` has just done


def at(month, day, hour=15):
    return int(datetime(2026, month, day, hour, tzinfo=UTC).timestamp())


def account():
    return StripeAccount(settles_in=("USD",), api_key=KEY, livemode=True)


def is_shown(line, printed):
    """Spacing is free, and `...` stands for any text."""
    pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
    return any(re.fullmatch(pattern, " ".join(each.split())) for each in printed.splitlines())


@pytest.fixture
def follow(open_site, tmp_path, monkeypatch):
    """Returns the site, and each command's result. A `text` block follows the command it shows."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "archive").mkdir()
    archive = section("archive", store=str(tmp_path / "archive"))  # as `connect`'s own stack has

    async def type_in(site, line, stripe_url):
        program, *words = shlex.split(line)
        if program == "export":
            return monkeypatch.setenv(*words[0].split("="))
        assert program == "tallygate"
        return await site.run(*words, *(["--api-base", stripe_url] if "connect" in words else []))

    async def follow_(guide, stripe, payment=""):
        install, *blocks = re.findall(
            r"(?ms)^```(\w+) ?(\S*)\n(.*?)^```", (ROOT / "docs/guides" / guide).read_text()
        )
        assert install == ("sh", "", INSTALL)
        site, results = await open_site(archive, worker=True), []
        async with Server(stripe) as url:
            for language, file, text in blocks:
                if language == "csv":
                    (tmp_path / file).write_text(text)
                elif language == "toml":
                    await site.configure(archive + text)
                elif language == "text":
                    for line in text.splitlines():
                        assert is_shown(line, results[-1].stdout), results[-1].output
                else:
                    for line in text.replace("pi_...", payment).splitlines():
                        results += filter(None, [await type_in(site, line, url)])
            await site.stop_worker()
        return site, results

    return follow_


async def test_a_shop_learns_which_orders_are_wrong(follow):
    stripe = account()
    _, first, second, _ = [
        stripe.pay(amount, "USD", at=paid_at, metadata={"order_id": order})
        for order, amount, paid_at in (
            ("1041", 4900, at(6, 1)),
            ("1042", 12_000, at(6, 2)),
            ("1042", 12_000, at(6, 2) + 60),
            ("1044", 8000, at(6, 4)),
        )
    ]
    stripe.settle(until=NOW)
    site, results = await follow("shop.md", stripe)
    assert [each.exit_code for each in results] == [0, 0, 1, 0, 0]
    assert all(each in results[3].stdout for each in (first, second, list(stripe.payouts)[1].id))
    left = {each["kind"] for each in await site.json("findings", "list")}
    assert left == {"order_paid_twice", "order_missing"}

    # An upgrade gives a stored finding the wording of a run, so that a resolution does not lapse.
    missing, said = "WHERE kind = 'order_missing'", "80.00 USD was paid for no order: none is 1044"
    of_a_run = await site.pool.fetchval(f"SELECT detail FROM findings {missing}")
    await site.pool.execute(f"UPDATE findings SET detail = $1 {missing}", said)
    await site.pool.execute((ROOT / "db/migrations/087_order_missing_wording.sql").read_text())
    assert await site.pool.fetchval(f"SELECT detail FROM findings {missing}") == of_a_run


async def test_a_marketplace_learns_who_was_sent_the_wrong_amount(follow):
    stripe = account()
    for seller in ("acct_1Bakery", "acct_1Florist"):
        stripe.connect(seller, at=at(5, 1))

    def sell(seller, amount, day, *transfers, named):
        terms, metadata = Connect(group=f"order_{day}"), {"merchant": named} if named else {}
        ref = stripe.pay(amount, "USD", at=at(6, day), metadata=metadata, terms=terms)
        for number, sent in enumerate(transfers, 1):
            stripe.transfer(seller, sent, "USD", at=at(6, day) + number, group=terms.group)
        return ref

    sell("acct_1Bakery", 10_000, 1, 9000, named="bakery")
    twice = sell("acct_1Bakery", 5000, 2, 4500, 4500, named="acct_1Bakery")
    sell("acct_1Florist", 20_000, 3, 16_000, named=None)
    marketplace.settle(stripe, until=NOW)
    site, results = await follow("marketplace.md", stripe, twice)
    assert [each.exit_code for each in results] == [1, 0, 0, 1]
    assert len(await site.json("findings", "list")) == 2


async def test_a_controller_closes_the_month(follow, tmp_path):
    """Stripe's fee is 2.9% and 0.30, so April's sale leaves 291.00, and May's last 193.90."""
    stripe, bank = account(), Bank(tmp_path / "out", tmp_path / "in", opening={"USD": 500_000})
    stripe.pay(30_000, "USD", at=at(4, 30))
    first = stripe.pay(100_000, "USD", at=at(5, 4))
    stripe.settle(until=at(5, 11))
    stripe.refund(first, 10_000, at=at(5, 12))
    stripe.pay(50_000, "USD", at=at(5, 12))
    stripe.pay(20_000, "USD", at=at(6, 1, hour=2))  # still May in New York
    stripe.pay(7000, "USD", at=at(6, 8))
    stripe.settle(until=NOW)
    bank.receive_payouts(stripe, until=at(5, 31, 23))
    bank.book(-1500, "USD", at=at(5, 29), party="Bank", text="Monthly fee")
    bank.write_statement(at=at(5, 31, 23), since=at(5, 1, 0))
    next((tmp_path / "in").iterdir()).rename(tmp_path / "statement.xml")

    site, results = await follow("controller.md", stripe)
    assert [each.exit_code for each in results] == [0, 0, 0, 1, 0, 0, 0, 0, 0]
    heading, *_, period = results[1].stdout.split("\n\n")[0].strip().splitlines()[1:]
    assert heading.index("payouts") + len("payouts") == period.index("-1646.90") + len("-1646.90")
    assert (tmp_path / "audit-pack-2026-05.xlsx").exists()
    (exported,) = (tmp_path / "may").iterdir()
    lines = list(csv.DictReader(exported.read_text("utf-8-sig").splitlines()))
    for code, total in (("200", "-1700.00"), ("610", "193.90"), ("6200", "15.00")):
        amounts = (Decimal(each["*Amount"]) for each in lines if each["*AccountCode"] == code)
        assert sum(amounts) == Decimal(total)
    moved = await site.run("connect", "stripe", "--books-from", "2026-04-01")
    assert (moved.exit_code, "connected already" in moved.output) == (2, True)
