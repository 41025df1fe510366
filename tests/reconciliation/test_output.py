"""Reports as a table, JSON or CSV, and the story of one payment."""

import asyncio
import csv
import io
import os
import subprocess
from pathlib import Path

import pytest

from simulator import HOUR, StripeAccount, faults
from simulator.stripe import reports
from tests.support.scenes import TALLYGATE
from tests.support.traffic import OLD, Processor, load, open_shop, sale


def cells(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


async def test_a_report_prints_as_a_table_json_or_csv(open_site):
    processor, site = await Processor.open(open_site)
    await processor.tell("succeeded", "p1", 1000, reference="order-7")
    await processor.lists(*sale("p1", 975))
    table = await site.run("reconcile")
    assert table.exit_code == 1
    assert {"MISMATCH", "amount_mismatch", "10.00", "9.75", "-0.25"} <= set(table.stdout.split())
    report = await site.json("reconcile", "--fail-on", "critical")
    assert (report["exposure"], report["blocked"]) == ({"EUR": 25}, ["p1"])
    (finding,) = cells(await site.run("reconcile", "--csv"))
    assert (finding["merchant_reference"], finding["delta"]) == ("order-7", "-25")


async def test_a_providers_text_can_neither_run_as_a_formula_nor_steer_the_terminal(open_site):
    processor, site = await Processor.open(open_site, worker=False)
    formulas = ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", " =1"]
    for index, text in enumerate([*formulas, "\x1b[2Jplain"]):
        await processor.tell("succeeded", f"p{index}", 1000, reference=text)
    await site.settle()
    listed = cells(await site.run("payments", "list", "--csv"))
    assert {each["merchant_reference"] for each in listed} > {f"'{text}" for text in formulas}
    assert (await site.positions())["p0"]["merchant_reference"] == "=1+1"
    assert r"\x1b[2Jplain" in (await site.run("payments", "show", "p6")).stdout


async def test_an_empty_list_is_still_a_document(open_site):
    site = await open_site()
    assert await site.json("findings", "list") == []
    assert (await site.run("findings", "list", "--csv")).stdout.startswith("id,")


async def test_explain_tells_a_payments_story_by_any_of_its_ids(open_site):
    stripe = StripeAccount()
    ref = stripe.pay(1000, "USD", at=OLD)
    refund = stripe.refund(ref, 300, at=OLD + HOUR)
    with faults.webhooks_lost(stripe):
        stripe.refund(ref, 200, at=OLD + 2 * HOUR)
        lost = stripe.pay(500, "USD", at=OLD)
    site = await open_shop(open_site, stripe, worker=True)
    await load(site, reports.balance_change(stripe))
    await site.reconcile()
    story = await site.json("payments", "explain", refund)
    assert story["payment"]["provider_ref"] == ref
    assert {each["event_type"] for each in story["deliveries"]} == {
        "charge.succeeded",
        "payment_intent.succeeded",
        "refund.created",
        "charge.refunded",
    }
    assert ("refunded", refund) in {(fact["kind"], fact["key"]) for fact in story["facts"]}
    assert sum(e["amount"] for e in story["journals"] if e["account"] == "merchant_payable") == -700
    assert [each["gross"] for each in story["report_rows"]] == [1000, -300, -200]
    assert [each["kind"] for each in story["findings"]] == ["amount_mismatch"]
    assert (story["holds"][0]["mode"], story["gate"]["reason"]) == ("advisory", "held")
    for name in (stripe.charge_of(ref).id, story["payment"]["id"]):
        assert "amount_mismatch" in (await site.run("payments", "explain", name)).stdout
    assert "Only the provider knows" in (await site.run("payments", "explain", lost)).stdout
    assert (await site.run("payments", "explain", "pi_nobody")).exit_code == 2


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
async def test_output_that_cannot_be_written_never_turns_a_refusal_into_success(open_site):
    _, site = await Processor.open(open_site, worker=False)

    async def into(output, *words):
        command = [TALLYGATE, "--config", site.config, *words]
        done = await asyncio.to_thread(
            subprocess.run, command, stdout=output, stderr=subprocess.PIPE, text=True
        )
        return done.returncode, done.stderr

    reader, closed = os.pipe()
    os.close(reader)
    full = os.open("/dev/full", os.O_WRONLY)
    assert await into(closed, "gate", "check", "unknown") == (141, "")
    assert await into(closed, "runs") == (0, "")
    assert await into(full, "runs") == (2, "Error: cannot write: No space left on device\n")
    os.close(closed)
    os.close(full)
