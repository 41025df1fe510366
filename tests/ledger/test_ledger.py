"""The database guards the ledger, and the two checks see what gets past it."""

import asyncpg
import pytest

from db.delivery import inbox
from simulator import AdyenAccount
from tests.support.scenes import LONG_AGO
from tests.support.site import connection

ENTRY = """INSERT INTO entries (merchant, account_id, seq, journal_id, line, currency, amount, hash)
    SELECT '{merchant}', id, 100, {journal}, 'capture', currency, amount, hash
    FROM accounts JOIN (VALUES {legs}) legs (name, currency, amount) USING (name, currency)"""
BALANCED = "('processor_receivable', 'EUR', 5), ('merchant_payable', 'EUR', -5)"
LAST_JOURNAL = "(SELECT max(id) FROM journals)"


@pytest.fixture
def eu():
    account = AdyenAccount()
    account.refund(account.pay(1000, "EUR", at=LONG_AGO), 300, at=LONG_AGO)
    account.pay(2000, "EUR", at=LONG_AGO)
    account.pay(500, "JPY", at=LONG_AGO)
    return account


@pytest.fixture
async def site(open_site, eu):
    site = await open_site(connection("eu", eu))
    await site.json("merchants", "add", "other")
    for webhook in eu.webhooks:
        await site.deliver("eu", [webhook])
    return site


def entries(legs, merchant="default", journal=LAST_JOURNAL):
    return ENTRY.format(legs=legs, merchant=merchant, journal=journal)


async def tamper(site, statements):
    """As only the database's owner could: with its triggers off."""
    await site.pool.execute(f"SET LOCAL session_replication_role = replica; {statements}")


async def test_sound_books_balance_and_pass_both_checks(site):
    expected = {
        ("processor_receivable", "EUR"): 2700,
        ("merchant_payable", "EUR"): -2700,
        ("processor_receivable", "JPY"): 500,
        ("merchant_payable", "JPY"): -500,
    }
    assert (await site.json("ledger", "verify"))["entries"] == 8
    assert (await site.json("replay"))["deliveries"] == 4
    assert await site.balances() == expected


async def test_replay_reads_each_delivery_under_the_settings_it_first_met(site, eu):
    await site.configure(connection("eu", eu, capture="manual"))
    assert (await site.json("replay"))["ok"]


async def test_the_database_refuses_a_journal_that_does_not_balance(site):
    await site.pool.execute(
        "INSERT INTO journals (id, merchant, effective_on, memo) VALUES (0, 'other', now(), '')"
    )
    for statement in (
        entries("('processor_receivable', 'EUR', 5)"),
        entries("('processor_receivable', 'EUR', 5), ('merchant_payable', 'EUR', -4)"),
        entries("('processor_receivable', 'EUR', 5), ('merchant_payable', 'JPY', -5)"),
        entries(BALANCED, journal=999),
        entries(BALANCED, merchant="other", journal=0),
    ):
        with pytest.raises(asyncpg.CheckViolationError, match="must balance"):
            await site.pool.execute(statement)
    assert await site.pool.execute(entries(BALANCED)) == "INSERT 0 2"


async def test_the_database_refuses_to_change_or_remove_the_record(site):
    columns = {"entries": "line", "journals": "memo", "audit": "actor", "overrides": "reason"}
    for table, column in columns.items():
        for statement in (
            f"UPDATE {table} SET {column} = 'changed'",
            f"DELETE FROM {table}",
            f"TRUNCATE {table} CASCADE",
        ):
            with pytest.raises(asyncpg.IntegrityConstraintViolationError, match="append-only"):
                await site.pool.execute(statement)


LEDGER_TAMPERING = {
    "amount": "UPDATE entries SET amount = 301 WHERE amount = 300",
    "both_sides": "UPDATE entries SET amount = 2 * amount WHERE abs(amount) = 300",
    "line": "UPDATE entries SET line = 'dispute' WHERE line = 'refund'",
    "hash": "UPDATE entries SET hash = sha256(hash) WHERE amount = 1000",
    "date": "UPDATE journals SET effective_on = effective_on - 31",
    "entries_removed": "DELETE FROM entries WHERE abs(amount) = 300",
    "last_entries_removed": "DELETE FROM entries WHERE abs(amount) = 2000",
    "journal_removed": f"DELETE FROM journals WHERE id = {LAST_JOURNAL}",
    "entries_added": entries(BALANCED),
    "whole_accounts_removed": """DELETE FROM entries WHERE currency = 'JPY';
                                 DELETE FROM accounts WHERE currency = 'JPY'""",
    "balance": "UPDATE accounts SET balance = 0 WHERE currency = 'JPY'",
    "account_name": "UPDATE accounts SET name = 'suspense' WHERE name = 'merchant_payable'",
    "account_currency": "UPDATE accounts SET currency = 'GBP' WHERE currency = 'JPY'",
    "account_merchant": "UPDATE accounts SET merchant = 'other' WHERE currency = 'JPY'",
    "position": "UPDATE payments SET refunded = 0",
}


@pytest.mark.parametrize("what", LEDGER_TAMPERING)
async def test_verify_fails_on_tampering(site, what):
    await tamper(site, LEDGER_TAMPERING[what])
    faults = (await site.json("ledger", "verify", exits=(1,)))["faults"]
    assert faults
    if what in ("amount", "both_sides"):
        unbalanced = [fault.partition(" is off by ")[2] for fault in faults if "off by" in fault]
        assert unbalanced == (["1 EUR"] if what == "amount" else [])


INPUT_TAMPERING = {
    "bytes": "UPDATE delivery_bodies SET body = set_bit(body, 400, 1 - get_bit(body, 400))",
    "bytes_of_another": """UPDATE delivery_bodies
        SET body = (SELECT body FROM delivery_bodies WHERE id = 1) WHERE id = 2""",
    "bytes_removed": "DELETE FROM delivery_bodies WHERE id = 2",
    "delivery_removed": "DELETE FROM deliveries WHERE id = 2",
    "position": "UPDATE payments SET authorized = 1 WHERE currency = 'JPY'",
    "status": "UPDATE payments SET status = 'voided' WHERE currency = 'JPY'",
    "payment_removed": "DELETE FROM payments WHERE currency = 'JPY'",
    "facts": "UPDATE payments SET facts = replace(facts, ',300,', ',900,')",
}


async def test_replay_fails_on_bytes_changed_by_someone_with_the_key(site):
    keyring = site.runtime.keyring
    stored = await inbox.read(site.pool, 2)
    raised = (await inbox.open_body(site.pool, keyring, stored)).replace(b":300}", b":900}")
    label = inbox.body_label(stored["origin"], stored["connection"], stored["identity"])
    sealed = await keyring.seal(site.pool, label, raised)
    await tamper(site, f"UPDATE delivery_bodies SET body = '\\x{sealed.hex()}' WHERE id = 2")
    assert (await site.json("replay", exits=(1,)))["differences"]


@pytest.mark.parametrize("what", INPUT_TAMPERING)
async def test_replay_fails_on_tampering(site, what):
    await tamper(site, INPUT_TAMPERING[what])
    before = await site.positions()
    assert (await site.json("replay", exits=(1,)))["differences"]
    assert await site.positions() == before
