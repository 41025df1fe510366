"""`tallygate demo` as a real process."""

import json
import os
from collections import Counter

import pytest

from tests.support.scenes import run


def demo(scratch, *words):
    done = run("demo", *words, cwd=scratch, env=os.environ | {"TMPDIR": str(scratch)})
    assert done.returncode == 0, done.stderr
    assert list(scratch.glob("tallygate-demo-*")) == []
    return done.stdout


@pytest.mark.slow
def test_by_default_everything_breaks_and_only_the_real_drift_is_held(tmp_path):
    story = json.loads(demo(tmp_path, "--json"))

    refused = {(r["connection"], r["status"]): r["count"] for r in story["receipts"]}
    assert (refused["shop", 400], refused["eu", 401]) == (2, 1)  # one replay, and a tamper each
    grave = [each for each in story["findings"] if each["severity"] in ("break", "critical")]
    assert Counter(each["kind"] for each in grave) == {
        "order_paid_twice": 1,
        "amount_mismatch": 2,
        "missing_locally": 2,
        "dead_lettered": 1,
        "split_mismatch": 2,
    }
    (doubled,) = [each for each in grave if "sent twice" in each["detail"]]
    assert (doubled["merchant"], abs(doubled["delta"])) == ("acct_potter", 15_000)
    assert story["verdict"] == "MISMATCH"
    assert set(story["blocked"]) == {each["provider_ref"] for each in grave} - {None}
    opened = [row["provider_ref"] for row in story["gate_after_override"] if not row["blocked"]]
    assert opened == story["override"]["payments"] == [story["withheld"][0]["provider_ref"]]

    (batch,), (held,), (payout,) = story["settlements"], story["withheld"], story["payouts"]
    assert held["provider_ref"] in story["blocked"]
    assert batch["withheld"] == -held["amount"]
    assert (payout["state"], payout["amount"]) == ("paid", batch["net"])
    assert {line["state"] for line in story["bank_lines"]} == {"matched"}
    assert len(story["order"]["payments"]) == 2
    assert story["order"]["bank_lines"]
    final = story["final_run"]
    assert {source["status"] for source in final["sources"]} == {"ok"}
    assert "(bank)" not in {each["connection"] for each in final["findings"]}


@pytest.mark.slow
def test_what_only_disturbs_delivery_ends_ok_with_everything_paid(tmp_path):
    breaks = [f"--break={name}" for name in ("duplicate", "reorder", "replay", "tamper")]
    story = json.loads(demo(tmp_path, "--json", *breaks))

    assert (story["verdict"], story["final_run"]["verdict"]) == ("OK", "OK")
    assert story["blocked"] == story["withheld"] == []
    assert [payout["state"] for payout in story["payouts"]] == ["paid"]


@pytest.mark.slow
def test_with_nothing_broken_it_ends_ok_and_tells_each_part(tmp_path):
    told = demo(tmp_path, "--break", "none")
    for part in ("Receipts", "Positions", "exception report", ": OK", "No payment is held."):
        assert part in told
    assert told.count(": OK") == 2
    assert "Held back: nothing." in told
    assert "bank agree on the payouts" in told
