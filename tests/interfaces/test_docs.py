"""The manual tells the truth: the README's commands run, and what the pages name exists."""

import asyncio
import os
import re
import shlex
import subprocess
import time
from pathlib import Path

import click
import psutil
import pytest

from benchmarks.growth.script import command_names
from cli.main import tallygate
from simulator import DAY, AdyenAccount, Period, Server, StripeAccount, faults, traffic
from simulator.adyen import reports
from tests.support.scenes import NOW, TALLYGATE
from tests.support.site import eventually

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(text, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def readme_section(title):
    return (ROOT / "README.md").read_text().partition(f"\n## {title}\n")[2].partition("\n## ")[0]


async def follow(section, folder, filled_in):
    """Type a section's commands into a shell. Returns what those that end have printed."""
    for settings in blocks(section, "toml"):
        (folder / "tallygate.toml").write_text(settings)
    typed = "".join(blocks(section, "sh"))
    for placeholder, value in filled_in.items():
        assert placeholder in typed
        typed = typed.replace(placeholder, value)
    path = f"{TALLYGATE.parent}{os.pathsep}{os.environ['PATH']}"
    shell = {"cwd": folder, "env": os.environ | {"PATH": path, "XDG_DATA_HOME": str(folder)}}
    exported, printed, stack, log = "", [], None, folder / "stack.log"

    async def is_up():
        assert stack.poll() is None, log.read_text()
        return re.search("Polling" if "connect" in line else "is up", log.read_text())

    try:
        for line in typed.splitlines():
            command = ["sh", "-c", f"{exported}exec {line}"]
            if line.startswith("export "):
                exported += f"{line}\n"
            elif line.split()[1] in ("up", "connect"):
                with log.open("w") as file:
                    stack = psutil.Popen(command, stdout=file, stderr=file, **shell)
                await eventually(is_up, 120)
            else:
                done = await asyncio.to_thread(
                    subprocess.run, command, capture_output=True, text=True, **shell
                )
                assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
                printed.append(done.stdout)
    finally:
        if stack:
            stack.terminate()
            await asyncio.to_thread(stack.wait, 60)
    return printed


@pytest.mark.slow
async def test_the_readme_connects_a_stripe_account(tmp_path):
    stripe, now = StripeAccount(), int(time.time())  # `connect` reads only the last few weeks
    with faults.webhooks_lost(stripe):
        traffic.generate(stripe, 10, now=now, days=20)
        ref = stripe.pay(1234, "USD", at=now - DAY)
    async with Server(stripe) as url:
        filled_in = {
            "rk_test_...": stripe.api_key,
            "connect stripe": f"connect stripe --api-base {url}",
            "pi_...": ref,
        }
        listed, explained, report = await follow(
            readme_section("Your own Stripe test account"), tmp_path, filled_in
        )
    assert all(each in listed for each in stripe.payments)
    assert "12.34" in explained
    assert ": OK" in report


@pytest.mark.slow
async def test_the_readme_reconciles_files_alone(tmp_path):
    eu, month = AdyenAccount(capture="automatic"), Period(NOW - 30 * DAY, NOW + 15 * DAY)
    traffic.generate(eu, 20, now=NOW)
    eu.settle(until=NOW + 14 * DAY)  # the commands run on the system's clock, past every deadline
    for name, text in {
        "payments_accounting_report_1.csv": reports.payment_accounting(eu, month),
        "settlement_detail_report_batch_7.csv": reports.settlement_details(eu, month),
    }.items():
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
    inspected, _, report = await follow(readme_section("Or with files alone"), tmp_path, {})
    assert "settlement" in inspected
    assert ": OK" in report


def test_the_readme_begins_with_targets_that_the_makefile_has():
    first = blocks((ROOT / "README.md").read_text(), "sh")[0]
    for line in first.splitlines():
        words = [*shlex.split(line, comments=True), "--dry-run"]
        subprocess.run(words, cwd=ROOT, capture_output=True, check=True)


def test_the_page_of_commands_names_each_one():
    table = (ROOT / "docs/cli.md").read_text().partition("| For |")[2]
    named = [each.rpartition(" ") for each in re.findall("`(.*?)`", table)]
    listed = {f"{group} {name}".strip() for group, _, names in named for name in names.split("/")}
    assert listed == set(command_names(tallygate))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_shows_only_commands_and_options_that_exist(page):
    text = page.read_text().replace("\\\n", " ")
    in_blocks = re.findall(r"(?m)^tallygate (.*)", "".join(blocks(text, "sh")))
    for line in in_blocks + re.findall(r"`tallygate ([^`]*)`", text):
        command, words = tallygate, shlex.split(line, comments=True)
        while isinstance(command, click.Group) and words and words[0][0].islower():
            command = command.get_command(None, words.pop(0))
            assert command, line
        known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= {*known, "--help"}, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_links_only_to_what_exists(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", linked.read_text().lower())
            assert heading in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles]
