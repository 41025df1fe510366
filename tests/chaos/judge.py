"""What must be true after a run, by the books of the simulated providers and bank."""

import asyncio
import json
from collections import Counter, defaultdict

from temporalio.api.operatorservice.v1 import ListSearchAttributesRequest

from cells.group import runtimes_of
from simulator import money
from tests.chaos import retiring
from tests.chaos.marketplace import NAME
from tests.chaos.run import RECOVERY_SECONDS
from tests.support.scenes import until_equal
from tests.support.shopping import assert_each_paid_once
from tests.support.site import figures

# What asyncpg logs as it tidies up after a cancelled BEGIN, or a connection lost in mid-step.
_TIDYING_UP = ("Resetting connection with an active", "Future exception was never")


async def judge(run):
    site = run.installation.site
    async with asyncio.timeout(RECOVERY_SECONDS):
        report = await site.reconcile("--full")
        await run.come_to_rest()
    await run.old_shop.judge()
    await every_delivery_took_effect_once(run)
    await assert_each_paid_once(run.shoppers, run.shoppers.orders)
    only_the_drift_is_held(run, report)
    await sellers_were_paid_once_and_no_held_money_left(run)
    await overrides_lapsed_on_time(run)
    our_events_arrived(run)
    await temporal_has_everything_back(run)
    assert (await site.json("ledger", "verify"))["ok"]
    assert (await site.json("replay"))["ok"]
    no_process_failed(run)


def _accounts(run):
    return run.providers.accounts | {NAME: run.market.account, retiring.NAME: run.old_shop.account}


def _positions(run):
    """By the providers' books, but for the drift, where those are wrong on purpose."""
    drifting = {fault.provider_ref for fault in run.providers.drift}
    accounts = _accounts(run).values()
    return {r: p for account in accounts for r, p in account.payments.items() if r not in drifting}


def _assert_same(ours, theirs):
    differing = [
        (ref, ours.get(ref), each) for ref, each in theirs.items() if ours.get(ref) != each
    ]
    assert not differing, f"{len(differing)} differ, such as {differing[:5]}"


def _still_held(run):
    sellers = run.market.sellers
    drifting = {fault.provider_ref for fault in run.providers.drift}
    return drifting | {ref for s in sellers for ref in (s.held, s.lapsed, s.excused, s.misdivided)}


def _is_outage(line):
    is_ours = line["event"] in ("not_stored", "restore_noticed", "witness_unusable")
    is_asyncpgs = line["event"].startswith(_TIDYING_UP)
    return is_ours or (is_asyncpgs and line.get("error", "Connection").startswith("Connection"))


def no_process_failed(run):
    installation = run.installation
    assert not installation.fell_over, installation.fell_over[0]
    assert not {status for status in installation.statuses if status >= 500} - {503}
    errors = [
        (name, line)
        for name, line in installation.log_lines()
        if line["level"] == "error" and not _is_outage(line)
    ]
    assert not errors, errors[:3]


async def every_delivery_took_effect_once(run):
    site, theirs = run.installation.site, _positions(run)
    # A run lists invoices' events, so one may be stored from that list before its webhook comes.
    stored = await run.installation.fetch(
        "SELECT connection, count(*) FROM deliveries WHERE origin IN ('webhook', 'poll') GROUP BY 1"
    )
    assert dict(stored) == {name: len(each.webhooks) for name, each in _accounts(run).items()}
    assert await site.json("deliveries", "list", "--state", "dead") == []
    ours = {ref: figures(row) for ref, row in (await site.positions()).items()}
    _assert_same(ours, {ref: figures(position) for ref, position in theirs.items()})
    assert ours.keys() <= theirs.keys() | {fault.provider_ref for fault in run.providers.drift}

    posted = defaultdict(Counter)
    for ref, line, currency, amount in await run.installation.fetch(
        """SELECT p.ref, e.line, a.currency, sum(e.amount)::bigint FROM entries e
           JOIN accounts a ON a.id = e.account_id JOIN payments p ON p.id = e.payment_id
           WHERE a.name = 'processor_receivable' GROUP BY 1, 2, 3"""
    ):
        if ref in theirs and line == "dispute" and currency != theirs[ref].currency:
            # Taken in another currency, at a rate that moves by under 1% from day to day.
            due, whole = (
                money.convert(each, theirs[ref].currency, currency, 0)
                for each in (-theirs[ref].disputed, theirs[ref].captured)
            )
            assert abs(amount - due) <= whole // 100 + 1, (ref, amount, due)
            posted[ref][line] = -theirs[ref].disputed
        else:
            posted[ref][line] += amount
    _assert_same(
        {
            ref: tuple(posted[ref][line] for line in ("capture", "refund", "dispute"))
            for ref in ours
        },
        {ref: (p.captured, -p.refunded, -p.disputed) for ref, p in theirs.items()},
    )
    divided = await site.pool.fetch(
        "SELECT scope, sum(balance) FROM accounts WHERE name = 'balance_accounts' GROUP BY 1"
    )
    balances = run.market.platform.balances
    assert dict(divided) == {f"{NAME}/{name}": each["EUR"] for name, each in balances.items()}


def only_the_drift_is_held(run, report):
    found = {(each["provider_ref"], each["kind"]) for each in report["findings"]}
    assert {(fault.provider_ref, fault.finding) for fault in run.providers.drift} <= found
    excused = {seller.excused for seller in run.market.sellers}
    wrongly = set(report["blocked"]) ^ (_still_held(run) - excused)
    assert not wrongly, (wrongly, [each for each in found if each[0] in wrongly])


async def sellers_were_paid_once_and_no_held_money_left(run):
    bank, site = run.market.bank, run.installation.site
    assert list(bank.outgoing.glob("*.xml")) == []
    assert bank.paid_to() == run.market.owed()
    rows = await site.pool.fetch(
        """SELECT name, sum(balance) FROM accounts
           WHERE merchant LIKE 'seller-%' AND scope = '' GROUP BY 1"""
    )
    sales, ours = run.market.account.payments, dict(rows)
    sold = [r for s in run.market.sellers for r in (*s.sound, s.excused, s.held, s.lapsed, s.late)]
    kept = sum(sales[ref].captured for ref in sold) - sum(run.market.owed().values())
    assert (ours["merchant_payable"], ours["payout_pending"]) == (-kept, 0)
    assert ours["bank"] == bank.balance("EUR")


async def overrides_lapsed_on_time(run):
    for seller in run.market.sellers:
        for asked_at, answered_at, is_allowed in seller.gate_answers:
            assert asked_at <= seller.lapses_at if is_allowed else answered_at >= seller.lapses_at
    pool = run.installation.site.pool
    expired = await pool.fetch("SELECT id FROM overrides WHERE expires_at < now() ORDER BY 1")
    audited = await pool.fetch(
        """SELECT (detail->'override')::bigint FROM audit
           WHERE action = 'override_lapsed' AND at >= (detail->>'expires_at')::timestamptz
           ORDER BY 1"""
    )
    assert len(expired) >= len(run.market.sellers)
    assert [row[0] for row in audited] == [row[0] for row in expired]


def our_events_arrived(run):
    """One may come twice, but the same each time, and the latest tells the truth."""
    positions, gates, paid = {}, {}, {}
    for _, (body,) in sorted(run.events.items()):
        event = json.loads(body)
        topic, data = event["type"], event["data"]
        if topic == "payment.updated":
            positions[data["provider_ref"]] = figures(data)
        elif topic.startswith("gate."):
            gates[data["provider_ref"]] = topic
        elif topic == "payout.updated" and data["state"] == "paid":
            paid[data["end_to_end_id"]] = data["amount"]  # after a restore it is told again
    _assert_same(positions, {r: figures(p) for r, p in _positions(run).items() if p.authorized})
    expected = dict.fromkeys(_still_held(run), "gate.held")
    for seller in run.market.sellers:
        expected |= {seller.excused: "gate.overridden", seller.late: "gate.released"}
    _assert_same(gates, expected)
    assert paid == {p.id: p.amount for p in run.market.bank.payments if p.state == "paid"}


async def temporal_has_everything_back(run):
    client = await run.installation.site.temporal()

    async def scheduled():
        return {each.id async for each in await client.list_schedules()}

    cells = [each.settings for each in runtimes_of(run.installation.whole)]
    nightly = {each.in_cell(name) for each in cells for name in ("reconciliation", "archive")}
    await until_equal(scheduled, nightly)
    known = await client.operator_service.list_search_attributes(
        ListSearchAttributesRequest(namespace=client.namespace)
    )
    assert {"Connection", "DeliveryState", "FailureReason"} <= set(known.custom_attributes)

    async def gated():
        running = client.list_workflows("WorkflowType = 'Gate' AND ExecutionStatus = 'Running'")
        return {each.id.rpartition(":")[2] async for each in running}

    await until_equal(gated, _still_held(run))
