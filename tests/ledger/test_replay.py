"""`replay` of splits and aliases, and both checks when their work is shared among processes."""

from services.ledger import parallel, replay, verification
from simulator import StripeAccount
from simulator.adyen.platform import SELLER, Leg
from tests.connect.support import ANN, BOB, open_platform, sale
from tests.ledger.test_ledger import tamper
from tests.splits.test_splits import DEAL, RECENTLY, deliver, marketplace, set_merchant, states
from tests.support.site import connection
from tests.support.stopped_clock import OLD
from tests.support.traffic import tell

VERDICT_TAMPERING = (
    "UPDATE splits SET state = 'verified', ours = NULL, theirs = NULL WHERE state = 'mismatch'",
    "UPDATE splits SET state = 'verified', ours = NULL, theirs = NULL, expected = booked",
    "UPDATE splits SET state = 'mismatch' WHERE state = 'verified'",
    "UPDATE splits SET amount = amount + 1",
    "UPDATE splits SET booked = '[]'",
    "UPDATE splits SET ref = ref || 'x'",
    "DELETE FROM splits WHERE state = 'mismatch'",
)
TRANSFER_TAMPERING = (
    "UPDATE transfers SET body = replace(body, '9600', '9700')",
    "UPDATE transfers SET body = '[]'",
    "UPDATE transfers SET payment_ref = NULL",
    "UPDATE transfers SET cost = cost + 1",
    "UPDATE transfers SET id = id || 'x'",
    "DELETE FROM transfers WHERE cost <> 0",
)


async def faulted(site, table, statement):
    """What `replay` finds a difference of, while the table is tampered with."""
    await site.pool.execute(f"CREATE TABLE kept AS TABLE {table}; {statement}")
    found = await replay.replay(site.runtime)
    await site.pool.execute(
        f"""DELETE FROM {table}; INSERT INTO {table} OVERRIDING SYSTEM VALUE TABLE kept;
            DROP TABLE kept"""
    )
    return {each.get("of") for each in found.differences}


async def test_transfers_and_verdicts_are_rebuilt_whatever_has_changed_since(open_site):
    site, platform = await marketplace(open_site)
    platform.sell(DEAL, 10_000, "EUR", at=RECENTLY)
    platform.play_mismatch(DEAL, "EUR", at=RECENTLY)
    grown = platform.sell(DEAL, 700, "EUR", at=RECENTLY, legs=[Leg("BalanceAccount", SELLER, 700)])
    await deliver(site, platform)
    platform.book([Leg("BalanceAccount", SELLER, 5)])
    await deliver(site, platform)
    await set_merchant(site, "bakery", terms_from="2020-01-01", fee_basis_points="1")
    assert await states(site, grown) == ["mismatch"]
    assert (await site.json("replay"))["ok"]

    for statement in VERDICT_TAMPERING:
        assert await faulted(site, "splits", statement) == {"verdicts"}, statement
    for statement in TRANSFER_TAMPERING:
        assert "transfer" in await faulted(site, "transfers", statement), statement
    await site.pool.execute("DELETE FROM splits WHERE ref = $1", grown)
    (difference,) = (await site.json("replay", exits=(1,)))["differences"]
    assert (difference["provider_ref"], difference["stored"]) == (grown, [])
    assert [each["state"] for each in difference["replayed"]] == ["mismatch"]


async def test_sellers_verdicts_are_rebuilt_whatever_has_changed_since(open_site):
    platform = StripeAccount()
    for seller in (ANN, BOB):
        platform.connect(seller)
    site = await open_platform(open_site, platform)
    for group, seller in (("right", ANN), ("wrong", BOB)):
        sale(platform, 5000, group=group)
        platform.transfer(seller, 4500, "USD", at=OLD + 1, group=group)
    sale(platform, 3000)
    await tell(site, platform)
    for statement in (*VERDICT_TAMPERING, "DELETE FROM splits WHERE state = 'awaiting'"):
        assert await faulted(site, "splits", statement) == {"verdicts"}, statement
    await site.json("merchants", "update", ANN, "--account", "acct_new", "--paid-by", "us")
    assert (await site.json("replay"))["ok"]


async def test_a_payment_that_should_have_joined_another_is_a_difference(open_site):
    platform = StripeAccount()
    site = await open_site(connection("shop", platform))
    platform.connect(ANN)
    platform.transfer(ANN, 4500, "USD", at=OLD + 1, group="cart")
    await tell(site, platform)
    await site.pool.execute("CREATE TABLE apart AS TABLE payments")
    sale(platform, 5000, group="cart")
    await tell(site, platform)
    assert (await site.json("replay"))["ok"]
    assert await faulted(site, "aliases", "UPDATE aliases SET ref = 'pi_other'")
    await site.pool.execute("DELETE FROM aliases; INSERT INTO payments TABLE apart")
    differences = (await site.json("replay", exits=(1,)))["differences"]
    (apart,) = await site.pool.fetch("SELECT ref FROM apart")
    assert (apart["ref"], None) in [(d["provider_ref"], d["replayed"]) for d in differences]


async def test_work_in_small_parts_and_other_processes_finds_the_same(open_site, monkeypatch):
    site, platform = await marketplace(open_site)
    for amount in (1000, 2000, 3000):
        platform.sell(DEAL, amount, "EUR", at=RECENTLY)
    await deliver(site, platform)
    monkeypatch.setattr(replay, "_IDS_IN_A_JOB", 3)
    monkeypatch.setattr(replay, "_ROWS_IN_A_BUCKET", 5)
    monkeypatch.setattr(verification, "_JOURNALS_IN_A_STRETCH", 1)
    assert (await site.json("ledger", "verify"))["ok"]
    await tamper(site, "UPDATE payments SET authorized = 1 WHERE captured = 2000")
    await tamper(site, "UPDATE journals SET memo = 'changed' WHERE id = 2")
    alone = [await site.json(*words, exits=(1,)) for words in (["replay"], ["ledger", "verify"])]
    assert alone[0]["different"] == 1
    assert all("of journal 2, has been changed" in fault for fault in alone[1]["faults"])

    monkeypatch.setattr(parallel, "WORTH_SHARING_ROWS", 0)
    for words, expected in zip((["replay"], ["ledger", "verify"]), alone, strict=True):
        assert await site.json(*words, exits=(1,)) == expected
