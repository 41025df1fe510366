"""The gate holds exactly what is not accounted for, and break-glass opens it for a while."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from temporalio.client import WorkflowExecutionStatus
from temporalio.service import RPCError

from db.access import audit
from simulator import DAY, AdyenAccount, faults
from simulator.adyen import reports
from simulator.adyen.notifications import Notification
from tests.support.running_clock import running_clock
from tests.support.scenes import LONG_AGO, NOW, outcomes, temporal_cli, until_equal
from tests.support.site import SAMPLES, connection, eventually, needs_samples, section

RUNNING, COMPLETED = WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.COMPLETED
SIGNED = {"approver": "treasurer", "reason": "checked by phone"}
BY_TREASURER = ("--approver", "treasurer", "--reason", "checked by phone")


class Shop:
    """Three settled payments. The settlement report may misstate the second, of 20.00."""

    def __init__(self):
        self.eu = AdyenAccount()
        self.sound, self.drifting, self.third = (
            self.eu.pay(amount, "EUR", at=LONG_AGO) for amount in (1000, 2000, 3000)
        )
        self.eu.settle(until=NOW)

    async def open(self, open_site):
        self.site = await open_site(connection("eu", self.eu), worker=True)
        payments = [each for each in self.eu.webhooks if each.provider_ref]
        await self.site.deliver("eu", payments)
        self.key = (await self.site.json("keys", "create", "--role", "viewer"))["key"]
        return self

    async def reconcile(self, stating="20.00"):
        settled = reports.settlement_details(self.eu).decode()
        assert settled.count(",20.00,") == 1
        report = self.site.file(f"{stating}.csv", settled.replace(",20.00,", f",{stating},"))
        await self.site.json("import", report, "--connection", "eu")
        return await self.site.reconcile()

    async def refusal(self, name, key=None):
        headers = {"Authorization": f"Bearer {key or self.key}"}
        async with self.site.http.get(f"/v1/gate/{name}", headers=headers) as response:
            answer = await response.json()
        assert (response.status, answer["allowed"]) == (200, answer["reason"] is None)
        return answer["reason"]

    async def gate(self):
        return {row["provider_ref"]: row["blocked"] for row in await self.site.json("gate", "list")}

    async def override(self, lasting="2h"):
        return await self.site.json(
            "gate", "override", self.drifting, *BY_TREASURER, "--for", lasting
        )

    async def signal(self, *inputs):
        words = [word for each in inputs for word in ("--input", json.dumps(each))]
        where = ("--workflow-id", f"gate:eu:{self.drifting}")
        await temporal_cli(self.site, "workflow", "signal", *where, "--name", "override", *words)

    async def workflow_status(self, ref=None):
        client = await self.site.temporal()
        try:
            handle = client.get_workflow_handle(f"gate:eu:{ref or self.drifting}")
            return (await handle.describe()).status
        except RPCError:
            return None

    async def trail(self):
        """The audit trail of overrides, oldest first."""
        entries = reversed(await self.site.json("audit", "--all"))
        return [(e["actor"], e["action"]) for e in entries if e["action"].startswith("override")]


@pytest.fixture
async def shop(open_site):
    return await Shop().open(open_site)


@pytest.fixture
async def held(shop):
    await shop.reconcile(stating="20.01")
    await until_equal(shop.workflow_status, RUNNING)
    return shop


async def test_one_changed_amount_blocks_that_payment_until_the_drift_is_gone(shop):
    report = await shop.reconcile(stating="20.01")

    (finding,) = report["findings"]
    assert (finding["kind"], abs(finding["delta"])) == ("fee_gross_net", 1)
    assert (report["verdict"], report["blocked"]) == ("MISMATCH", [shop.drifting])
    assert report["exposure"] == {"EUR": 1}
    assert await shop.gate() == {shop.drifting: True}
    assert [await shop.refusal(ref) for ref in shop.eu.payments] == [None, "held", None]
    assert (await shop.site.run("reconcile")).exit_code == 1
    await until_equal(shop.workflow_status, RUNNING)
    assert await shop.workflow_status(shop.sound) is None

    assert (await shop.reconcile())["verdict"] == "OK"
    assert await shop.gate() == {}
    assert await shop.refusal(shop.drifting) is None
    await until_equal(shop.workflow_status, COMPLETED)
    verdicts = [run["verdict"] for run in await shop.site.json("runs")]
    assert verdicts == ["OK", "MISMATCH", "MISMATCH"]


@needs_samples
@running_clock
async def test_one_changed_amount_in_a_sample_report_blocks_that_payment_only(open_site):
    eu = AdyenAccount(merchant_account="WikimediaCOM")
    card, ideal = "5364893193133131", "1515876691993221"
    paid = [(card, 100, "USD", 1_455_800_000), (ideal, 535, "EUR", 1_582_480_000)]
    site = await open_site(connection("eu", eu), worker=True)
    await site.deliver(
        "eu",
        [Notification("AUTHORISATION", at, r, eu.profile, r, n, code) for r, n, code, at in paid],
    )
    folder = SAMPLES / "adyen" / "reports-gpl"
    sample = (folder / "settlement_detail_report_donation.csv").read_text()
    changed = site.file("changed.csv", sample.replace(",1.00,", ",1.10,"))
    untouched = folder / "settlement_detail_report_donation-ideal.csv"

    await site.json("import", changed, untouched, "--connection", "eu")

    assert (await site.reconcile())["blocked"] == [card]
    assert (await site.json("gate", "check", ideal))["allowed"]
    await site.json("gate", "override", card, *BY_TREASURER, "--for", "2h")
    assert (await site.json("gate", "check", card))["allowed"]


@running_clock
async def test_an_override_opens_the_gate_and_lapses_with_no_worker_running(held):
    filed = await held.override("2h")
    assert filed["payments"] == [held.drifting]
    assert await held.gate() == {held.drifting: False}
    assert await held.refusal(held.drifting) is None
    report = await held.site.reconcile()
    assert (report["verdict"], report["blocked"]) == ("MISMATCH", [])
    assert [(o["approver"], o["live"]) for o in report["overrides"]] == [("treasurer", True)]

    await held.site.stop_worker()
    await held.site.pool.execute(
        """SET LOCAL session_replication_role = replica;
           UPDATE overrides SET expires_at = expires_at - interval '2 hours'"""
    )
    assert await held.gate() == {held.drifting: True}
    assert await held.refusal(held.drifting) == "held"


@running_clock
async def test_an_override_needs_no_worker_and_then_shows_in_the_workflow_and_is_filed_once(held):
    await held.site.stop_worker()
    filed = await held.override("2h")
    assert (filed["approver"], await held.refusal(held.drifting)) == ("treasurer", None)

    await held.site.start_worker()
    handle = (await held.site.temporal()).get_workflow_handle(f"gate:eu:{held.drifting}")

    async def is_blocked():
        return ((await handle.query("state")) or {}).get("blocked")

    async def signalled():
        history = await handle.fetch_history()
        signals = [e.workflow_execution_signaled_event_attributes for e in history.events]
        is_handled = any(
            e.HasField("activity_task_completed_event_attributes") for e in history.events
        )
        overrides = [s for s in signals if s.signal_name == "override" and is_handled]
        return [json.loads(each.input.payloads[0].data) for each in overrides]

    (signal,) = await eventually(signalled, 30)
    assert signal.items() >= SIGNED.items()
    assert datetime.fromisoformat(signal["expires_at"]) == datetime.fromisoformat(
        filed["expires_at"]
    )
    await until_equal(is_blocked, False)
    assert await held.trail() == [("treasurer", "override_filed")]


@running_clock
async def test_an_override_by_the_temporal_program_opens_the_gate_and_its_lapse_is_recorded(held):
    await held.signal(SIGNED | {"for": "1s"})
    lapsed = [("treasurer", "override_filed"), ("treasurer", "override_lapsed")]
    await until_equal(held.trail, lapsed)
    assert await held.refusal(held.drifting) == "held"

    in_an_hour = datetime.now(UTC) + timedelta(hours=1)
    await held.signal(SIGNED | {"expires_at": in_an_hour.isoformat(), "payments": [held.drifting]})
    await until_equal(held.gate, {held.drifting: False})
    assert await held.trail() == [*lapsed, ("treasurer", "override_filed")]
    assert [each["live"] for each in (await held.site.reconcile())["overrides"]] == [False, True]


@running_clock
async def test_an_incomplete_or_over_long_override_is_refused_and_recorded(held):
    commands = {
        "no approver": (held.drifting, "--reason", "why", "--for", "2h"),
        "no reason": (held.drifting, "--approver", "treasurer", "--reason", " ", "--for", "2h"),
        "no expiry": (held.drifting, *BY_TREASURER),
        "24h at most": (held.drifting, *BY_TREASURER, "--for", "25h"),
        "nothing holds": (held.drifting, held.sound, *BY_TREASURER, "--for", "2h"),
    }
    for why, words in commands.items():
        result = await held.site.run("gate", "override", *words)
        assert (result.exit_code, why in result.stderr) == (2, True), result.stderr
    signals = [
        [],
        ["open it"],
        [SIGNED],
        [{"approver": "treasurer", "for": "2h"}],
        [SIGNED | {"for": "25h"}],
        [SIGNED | {"expires_at": "2020-01-01T00:00:00Z"}],
        [SIGNED | {"for": "2h", "payments": []}],
    ]
    for inputs in signals:
        await held.signal(*inputs)

    async def actions():
        return [action for _, action in await held.trail()]

    await until_equal(actions, ["override_refused"] * (len(commands) + len(signals)))
    assert await held.gate() == {held.drifting: True}


@pytest.mark.parametrize(
    "inputs",
    [[{"approver": "\ud800", "reason": "why", "for": "2h"}], ["treasurer", "why", "2h"]],
    ids=["not_text", "several_inputs"],
)
@running_clock
async def test_an_unusable_signal_is_refused_and_the_gate_goes_on(held, inputs):
    await held.signal(*inputs)
    assert [action for _, action in await eventually(held.trail, 10)] == ["override_refused"]
    handle = (await held.site.temporal()).get_workflow_handle(f"gate:eu:{held.drifting}")

    async def refused():
        return ((await handle.query("state")) or {}).get("refused")

    (entry,) = (e for e in await held.site.json("audit") if e["action"] == "override_refused")
    await until_equal(refused, f"override refused: {entry['detail']['why']}")
    await held.override()
    assert await held.gate() == {held.drifting: False}
    await until_equal(refused, None)


@running_clock
async def test_an_override_does_not_cover_a_finding_that_has_changed(held):
    await held.override()
    (before,) = await held.site.json("findings", "list")

    report = await held.reconcile(stating="90.00")

    (after,) = report["findings"]
    assert (after["id"], abs(after["delta"])) == (before["id"], 7000)
    assert report["blocked"] == [held.drifting]
    assert await held.refusal(held.drifting) == "held"


@running_clock
async def test_an_override_does_not_cover_a_later_finding(held):
    await held.override()
    held.eu.refund(held.drifting, 2500, at=LONG_AGO + DAY)
    await held.site.deliver("eu", held.eu.webhooks[-1:])
    assert (await held.site.reconcile())["blocked"] == [held.drifting]


async def test_intake_goes_on_while_a_payment_is_held(held):
    held.eu.refund(held.drifting, 500, at=NOW)
    assert await held.site.deliver("eu", held.eu.webhooks[-1:]) == [200]
    assert (await outcomes(held.site))[-1] == ("applied", None)
    assert (await held.site.positions())[held.drifting]["refunded"] == 500


async def test_a_payment_is_a_no_until_a_run_has_seen_it_settled(shop):
    assert await shop.refusal("unheard-of") == "unknown"
    assert await shop.refusal(shop.sound) == "not_proven"
    assert (await shop.site.reconcile())["verdict"] == "DEGRADED"
    assert await shop.refusal(shop.sound) == "not_proven"

    fresh = shop.eu.pay(4000, "EUR", at=NOW)
    before_the_report = shop.eu.pay(5000, "EUR", at=LONG_AGO - 90 * DAY)
    await shop.site.deliver("eu", shop.eu.webhooks[-2:])
    await shop.reconcile()

    assert await shop.refusal(shop.sound) is None
    assert await shop.refusal((await shop.site.positions())[shop.sound]["id"]) is None
    assert await shop.refusal(fresh) == "not_proven"
    assert await shop.refusal(before_the_report) == "not_proven"


async def test_a_proven_payment_that_has_since_gone_wrong_is_not_payable(shop):
    await shop.reconcile()
    shop.eu.refund(shop.sound, 1500, at=NOW)
    shop.eu.capture(shop.third, 4000, at=NOW)
    await shop.site.deliver("eu", shop.eu.webhooks[-2:])
    assert await shop.refusal(shop.third) == "not_proven"
    assert await shop.refusal(shop.sound) == "not_proven"


async def test_a_stale_run_or_too_many_findings_stop_sound_payments_too(held):
    for policy, reason in (
        ({"proof_valid_for": "0s"}, "reconciliation_stale"),
        ({"stop_payouts_above": 0}, "all_payouts_stopped"),
        ({"stop_payouts_above": 1}, None),
    ):
        await held.site.configure(connection("eu", held.eu) + section("policy", **policy))
        assert await held.refusal(held.sound) == reason


async def test_a_payment_that_only_the_provider_knows_is_held(open_site):
    shop = Shop()
    with faults.webhooks_lost(shop.eu):
        lost = shop.eu.pay(7000, "EUR", at=LONG_AGO + DAY)
    shop.eu.pay_out(at=NOW)
    await shop.open(open_site)
    assert (await shop.reconcile())["blocked"] == [lost]
    assert await shop.refusal(lost) == "held"


async def test_the_gate_answers_only_a_working_key_about_its_own_payments(shop):
    site = shop.site
    await site.json("merchants", "add", "other")
    own = await site.json("keys", "create", "--role", "merchant")
    others = await site.json("keys", "create", "--role", "merchant", "--merchant", "other")
    assert await shop.refusal(shop.sound, own["key"]) == "not_proven"
    assert await shop.refusal(shop.sound, others["key"]) == "unknown"

    async def status(authorization):
        headers = {"Authorization": authorization} if authorization else {}
        async with site.http.get(f"/v1/gate/{shop.sound}", headers=headers) as response:
            return response.status

    for given in ("", "Bearer", "Bearer tg_wrong", f"Basic {shop.key}"):
        assert await status(given) == 401
    await site.json("keys", "revoke", own["id"])
    await until_equal(lambda: status(f"Bearer {own['key']}"), 401)
    assert shop.key not in str(await site.pool.fetch("SELECT * FROM api_keys, audit"))


async def test_a_workflow_ends_whose_hold_a_restore_has_lost(held):
    site = held.site
    await site.stop_worker()
    async with site.pool.acquire() as db:  # what is left once an earlier backup is accepted
        await db.execute("DELETE FROM findings")
        await audit.write(db, "treasurer", "restore.accept", {})
    await site.start_worker()
    await until_equal(held.workflow_status, COMPLETED)
