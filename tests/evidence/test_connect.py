"""`connect`: the settings that it writes, and its wait for Adyen."""

import asyncio
import stat
import tomllib
from base64 import b64encode

import pytest
from click.testing import CliRunner

from cli.evidence import connect
from cli.main import tallygate
from services.evidence import connecting
from services.startup import refresh_settings
from simulator import AdyenAccount, Server, StripeAccount
from tests.support.traffic import NOW, day

ADYEN = ("connect", "adyen", "--mode", "test", "--capture", "manual")


async def run_with(config, *words):
    where = {"TALLYGATE_CONFIG": str(config), "TALLYGATE_DATA": str(config.parent / "data")}
    return await asyncio.to_thread(CliRunner().invoke, tallygate, words, env=where)


async def test_the_named_file_is_made_once_the_key_is_good(tmp_path, monkeypatch):
    monkeypatch.setattr(connect, "_on_a_stack", lambda settings, port, work, doing, once: work())
    monkeypatch.setattr(connect, "_first_result", lambda name: asyncio.sleep(0, 0))
    stripe, config = StripeAccount(), tmp_path / "new" / "settings.toml"
    async with Server(stripe) as url:
        for key, code in (("sk_test_wrong", 2), (stripe.api_key, 0)):
            assert not config.exists()
            monkeypatch.setenv("STRIPE_API_KEY", key)
            result = await run_with(config, "connect", "stripe", "--api-base", url)
            assert result.exit_code == code, result.output
    assert tomllib.loads(config.read_text())["connections"]["stripe"]["api_key"] == stripe.api_key
    assert stat.S_IMODE(config.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("settings", "key", "name", "why"),
    [
        ("", "not hex", "eu", "hexadecimal"),
        ("", "AB12", "e.u", "connections.e.u"),
        ("connections = {}", "AB12", "eu", "cannot add"),
        ('[connections.eu]\nprovider = "stripe"\nlivemode = false', "AB12", "eu", "another --name"),
    ],
)
async def test_a_refusal_leaves_the_file_alone(tmp_path, monkeypatch, settings, key, name, why):
    monkeypatch.setenv("ADYEN_HMAC_KEY", key)
    (config := tmp_path / "settings.toml").write_text(settings)
    result = await run_with(config, *ADYEN, "--name", name)
    assert (result.exit_code, config.read_text()) == (2, settings)
    assert why in result.output


async def test_a_script_is_told_what_it_left_out(tmp_path, monkeypatch):
    monkeypatch.delenv("ADYEN_HMAC_KEY", raising=False)
    for given, missing in ((2, "--mode"), (4, "--capture"), (6, "ADYEN_HMAC_KEY")):
        result = await run_with(tmp_path / "settings.toml", *ADYEN[:given])
        assert (result.exit_code, f"give {missing}" in result.output) == (2, True)


async def test_only_a_signed_webhook_ends_the_wait(open_site, monkeypatch):
    eu, site = AdyenAccount(capture="manual"), await open_site()
    monkeypatch.setenv("ADYEN_HMAC_KEY", f" {eu.profile.hmac_key}\n")
    first = await site.run(*ADYEN, "--wait", "0s")
    saved = tomllib.loads(site.config.read_text())["connections"]["adyen"]
    assert (first.exit_code, saved["capture"], saved["books_from"]) == (3, "manual", day(NOW))
    assert "/webhooks/adyen" in first.output
    assert "originalReference" in first.output
    assert eu.profile.hmac_key not in first.output
    assert saved["basic_auth"]["password"] not in first.output
    await refresh_settings(site.runtime)

    eu.pay(1000, "EUR", at=NOW)
    body, headers = eu.webhooks[0].signed()
    pair = b64encode("{username}:{password}".format(**saved["basic_auth"]).encode()).decode()
    signed_in = {**headers, "Authorization": f"Basic {pair}"}
    before, refusals = await connecting.arrivals(site.runtime, "adyen"), []
    waiting = asyncio.create_task(
        connecting.wait_for_webhook(site.runtime, "adyen", before, 60, refusals.append)
    )
    assert (await site.post("adyen", body, headers))[0] == 401
    while not refusals:
        assert not waiting.done()
        await asyncio.sleep(0.05)
    assert (refusals, waiting.done()) == (["bad_basic_auth"], False)
    assert (await site.post("adyen", body, signed_in))[0] == 200
    assert await waiting

    # Run again, it keeps the connection, and takes a repeat for proof.
    again = asyncio.create_task(site.json("connect", "adyen"))
    while not again.done():
        await site.post("adyen", body, signed_in)
        await asyncio.sleep(0.2)
    assert await again == {"connection": "adyen", "received": True}
    assert tomllib.loads(site.config.read_text())["connections"]["adyen"] == saved
