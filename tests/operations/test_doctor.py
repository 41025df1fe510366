"""tallygate doctor, and completion in the shell."""

import os
import subprocess
import sys

from click.testing import CliRunner

from cli.main import tallygate
from simulator import AdyenAccount, StripeAccount, send
from tests.support.scenes import NOW, run
from tests.support.site import connection, eventually
from workers.local.ports import reserve_first_free
from workers.schedules import SCHEDULE_ID, has_schedule


async def troubles(site, exits):
    checks = (await site.json("doctor", exits=exits))["checks"]
    found = {each["check"]: each for each in checks if each["status"] != "ok"}
    assert all(each["mend"] for each in found.values())
    return found


async def test_it_follows_an_installation_from_empty_to_sound_to_paused(open_site):
    site = await open_site(connection("eu", AdyenAccount()))
    assert "no namespace" in (await troubles(site, [1]))["temporal"]["detail"]
    client = await site.temporal()

    async def lacks_attributes():
        return "search attributes" in (await troubles(site, [1]))["temporal"]["detail"]

    await eventually(lacks_attributes)  # Temporal takes a moment to see a new namespace

    await site.start_worker()
    await eventually(lambda: has_schedule(client))

    async def sound():
        return (await troubles(site, [0, 1])).keys() == {"settings", "runs", "archive"}

    await eventually(sound)
    assert (await site.run("doctor")).exit_code == 0
    await client.get_schedule_handle(SCHEDULE_ID).pause()
    assert "--unpause" in (await troubles(site, [1]))["schedule"]["mend"]


async def test_a_database_that_cannot_write_is_a_fault(open_site):
    site = await open_site()
    await site.administer(f"ALTER DATABASE {site.name} SET default_transaction_read_only = on")
    assert (await troubles(site, [1]))["database"]["detail"] == "The database is read-only."


async def test_it_names_a_wrong_secret_a_late_inbox_and_an_old_schema(open_site):
    shop = StripeAccount()
    shop.pay(1000, "USD", at=NOW)
    wrong = connection("other", shop, webhook_secrets=["whsec_mistyped"])
    site = await open_site(connection("shop", shop) + wrong)
    for name in ("shop", "other"):
        await send(f"{site.url}/webhooks/{name}", shop.webhooks)
    await site.pool.execute("UPDATE deliveries SET received_at = now() - interval '1 hour'")
    await eventually(lambda: site.pool.fetchval("SELECT count(*) FROM door_counts"))
    found = await troubles(site, [1])
    assert "connections.other" in found["signatures"]["mend"]
    assert "tallygate worker" in found["inbox"]["mend"]
    assert "whsec_" not in str(found)

    await site.pool.execute("UPDATE door_counts SET last_at = now() - interval '1 day'")
    assert "signatures" not in await troubles(site, [1])
    await site.pool.execute("DROP TABLE migrations CASCADE")
    assert "tallygate migrate" in (await troubles(site, [1]))["database"]["mend"]


def test_it_reports_bad_settings_and_services_that_are_away(tmp_path):
    config = tmp_path / "tallygate.toml"

    def doctor(settings):
        config.write_text(settings)
        words = ["--config", str(config), "--data", str(tmp_path), "doctor"]
        result = CliRunner().invoke(tallygate, words, catch_exceptions=False)
        return result.exit_code, result.stdout

    code, said = doctor("mistyped = 1")
    assert (code, "mistyped: unknown key" in said) == (1, True)
    code, said = doctor("")
    assert (code, "no stack is running" in said) == (3, True)
    with reserve_first_free([]) as port:
        away = f"127.0.0.1:{port}"
        code, said = doctor(
            f'database_url = "postgresql://a:hush@{away}/b"\ntemporal.address = "{away}"'
        )
    assert (code, said.count("unreachable"), "hush" in said) == (3, 2, False)


def asking(*words):
    typed = {"COMP_WORDS": " ".join(["tallygate", *words]), "COMP_CWORD": str(len(words))}
    return os.environ | typed | {"_TALLYGATE_COMPLETE": "bash_complete"}


def test_the_shell_completes_commands_and_their_options():
    assert run(env=asking("doc")).stdout.split() == ["plain,doctor"]
    assert run(env=asking("gate", "ov")).stdout.split() == ["plain,override"]
    assert run(env=asking("up", "--web")).stdout.split() == ["plain,--webhook-port"]


def test_help_and_the_list_of_commands_import_no_command():
    for words, env in ((["--help"], None), ([], asking(""))):
        command = [sys.executable, "-v", "-m", "cli", *words]
        result = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
        assert "doctor" in result.stdout
        assert "import 'cli.options'" in result.stderr
        assert "import 'cli.running'" not in result.stderr
