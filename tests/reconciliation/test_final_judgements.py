"""An old finding is not worked out again each night, yet follows any change to what it rests on."""

import pytest

from db.postgres.pool import session
from services.reconciliation import comparison, recording
from simulator import DAY, AdyenAccount
from simulator.adyen import reports
from tests.connect import support
from tests.support.site import section
from tests.support.stopped_clock import NOW, OLD
from tests.support.traffic import Processor, load, open_shop, row, sale

GROSS = "fee_gross_net"


@pytest.fixture
def judged(monkeypatch):
    refs, judge = set(), comparison._judge
    monkeypatch.setattr(comparison, "_judge", lambda ref, *rest: refs.add(ref) or judge(ref, *rest))
    return refs


async def test_it_stands_until_a_row_an_entry_or_a_rule_changes(open_site, judged):
    processor, site = await Processor.open(open_site, worker=False)

    async def run():
        """The payments that were judged, and each open finding with whether it holds."""
        judged.clear()
        shop = site.runtime.connection("shop")
        await recording.record(site.runtime, shop, [], full=False, reachable=True, complete=True)
        rows = await site.pool.fetch("SELECT * FROM findings WHERE state = 'open'")
        return judged, {(each["subject"], each["kind"]): each["holds"] for each in rows}

    ours = ("row", "entry", "event", "same")
    for ref in ours:
        await processor.tell("succeeded", ref, 1000)
    await site.settle()
    await processor.lists(
        *(each for ref in (*ours, "theirs") for each in sale(ref, 1000)),
        *sale("young", 1000, NOW - 60),
    )
    await processor.settles(*(row("capture", ref, 1001) for ref in ours))
    # Enough payments that agree for the changed ones to be looked up one by one.
    await site.pool.execute("SELECT setval('payments_id_seq', 1000)")
    found = {(ref, GROSS): True for ref in ours}
    found |= {("theirs", "missing_locally"): True, ("young", "in_flight"): False}
    assert await run() == ({*ours, "theirs", "young"}, found)
    assert await run() == ({"young"}, found)

    # The first two are changes that nothing announces to the run.
    async with session(site.database_url) as owner:
        await owner.execute(
            """UPDATE report_rows SET (amount, gross, net) = (1000, 1000, 1000)
               WHERE payment_ref = 'row';
               SET session_replication_role = replica;
               DELETE FROM entries USING payments p WHERE payment_id = p.id AND ref = 'entry'"""
        )
    await processor.tell("refunded", "event", 300, movement_id="r1")
    await site.settle()
    again, now_found = await run()
    assert again == {"row", "entry", "event", "young"}
    assert now_found.keys() - found.keys() >= {
        ("entry", "missing_journal"),
        ("event", "amount_mismatch"),
    }
    assert found.keys() - now_found.keys() == {("row", GROSS)}

    await site.configure(Processor.settings(section("policy.materiality", EUR=5)))
    again, now_found = await run()
    assert ("same" in again, now_found["same", GROSS]) == (True, False)


async def test_its_findings_are_left_alone_unless_they_are_not_as_it_has_them(open_site, judged):
    processor, site = await Processor.open(open_site, worker=False)

    async def run(*, reachable=True):
        """The payments that were judged, and the version of each row that holds one."""
        judged.clear()
        shop = site.runtime.connection("shop")
        await recording.record(
            site.runtime, shop, [], full=False, reachable=reachable, complete=reachable
        )
        query = "SELECT subject, xmin FROM findings WHERE state = 'open' AND holds"
        return judged, dict(await site.pool.fetch(query))

    ours = ("deleted", "closed", "lifted", "resolved", "same")
    for ref in ours:
        await processor.tell("succeeded", ref, 1000)
    await site.settle()
    await processor.lists(*(each for ref in ours for each in sale(ref, 1000)))
    await processor.settles(*(row("capture", ref, 1001) for ref in ours))
    await site.pool.execute("SELECT setval('payments_id_seq', 1000)")
    _, first = await run()
    await site.pool.execute(
        """DELETE FROM findings WHERE subject = 'deleted';
           UPDATE findings SET state = subject WHERE subject IN ('closed', 'resolved');
           UPDATE findings SET holds = false WHERE subject = 'lifted'"""
    )
    again, held = await run()
    assert again == {"deleted", "closed", "lifted"}
    assert (held.keys(), held["same"]) == ({*again, "same"}, first["same"])
    states = "SELECT array_agg(state) FROM findings WHERE subject = 'resolved'"
    assert await site.pool.fetchval(states) == ["resolved"]
    assert await run() == (set(), held)

    # A run that may lift no hold leaves that to the next, though nothing changes in between.
    await site.configure(Processor.settings(section("policy.materiality", EUR=5)))
    assert await run(reachable=False) == (set(ours), held)
    assert (await run())[1] == {}
    assert await run() == (set(), {})


async def test_an_earlier_batch_takes_back_what_an_old_row_seemed_to_cover(open_site):
    adyen = AdyenAccount()
    refs = []
    for days in (0, 5, 10):
        refs.append(adyen.pay(1000, "EUR", at=OLD + days * DAY))
        adyen.pay_out(at=OLD + (days + 4) * DAY)
    adyen.batches[2].lines[0].at = OLD - DAY
    _, second, third = reports.settlement_batches(adyen).values()
    site = await open_shop(open_site, adyen)
    await site.pool.execute("SELECT setval('payments_id_seq', 1000)")

    async def unsettled():
        findings = (await support.run(site))["findings"]
        return {each["provider_ref"] for each in findings if each["kind"] == "unsettled_past_sla"}

    await load(site, third)
    assert await unsettled() == set(refs[:2])
    await load(site, second)
    assert await unsettled() == set()
