"""Prometheus's own tool shows each rule of deploy/alerts.yml quiet when well, and firing if not."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

RULES = Path(__file__).parents[2] / "deploy" / "alerts.yml"
PROMTOOL = shutil.which(
    "promtool", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
)
# A rule's series, the minute at which to look, and its values when well and when not.
CASES = {
    "Down": ('up{job="tallygate",%s}', 5, "1x5", "0x5"),
    "CellDown": ('cell_up{cell="east",%s}', 5, "1x5", "0x5"),
    "InboxBehind": ('inbox_lag_seconds{connection="eu",%s}', 10, "300x10", "301x10"),
    "WebhooksRejected": ('webhooks_rejected_total{cause="c",%s}', 30, "90x30", "0+1x30"),
    "ConnectionSilent": ("deliveries_received_total{%s}", 810, "0+5x810", "0+100x20 2000x790"),
    "DeadLetters": ('deliveries{state="dead",%s}', 15, "2x5 0x10", "2x15"),
    "DeliveriesParked": ('deliveries{state="parked",%s}', 1500, "1x700 0 1x800", "1x1500"),
    "FollowUpsBehind": ("follow_up_lag_seconds{%s}", 20, "21600x20", "21601x20"),
    "CriticalFindings": ('findings{severity="critical",%s}', 1, "0x1", "1x1"),
    "BreaksAgeing": ('findings_oldest_age_seconds{severity="break",%s}', 1, "86400x1", "86401x1"),
    "PaymentsHeld": ('holds{state="blocked",%s}', 65, "0x30 1x35", "1x65"),
    "ReconciliationOverdue": ("last_complete_run_timestamp_seconds{%s}", 1830, "0x1830", "1x1830"),
    "RunDegraded": ('last_run_verdict{verdict="DEGRADED",%s}', 35, "1x20 0x15", "1x35"),
    "OutcomeUnknown": ("unknown_requests_oldest_age_seconds{%s}", 1, "3600x1", "3601x1"),
    "PayoutUnknown": ('pending_payouts{state="sent_unknown",%s}', 65, "1x30 0x35", "1x65"),
    "PayoutsLate": ('pending_payouts_oldest_age_seconds{state="sent",%s}', 1, "1e5x1", "5e5x1"),
    "ArchiveFailing": ("archive_failing{%s}", 65, "1x30 0x35", "1x65"),
    "ArchiveOverdue": ("archive_last_success_timestamp_seconds{%s}", 1830, "2000x1830", "1x1830"),
}


def scene(name, series, minute, values, firing):
    """Two API processes give the same figures, and still only one alert may fire."""
    series = series if series.startswith("up") else f"tallygate_{series}"
    count = f'count(ALERTS{{alertname="Tallygate{name}",alertstate="firing"}}) or vector(0)'
    expected = [{"labels": "{}", "value": firing}]
    return {
        "interval": "1m",
        "input_series": [{"series": series % f'instance="{n}"', "values": values} for n in "ab"],
        "promql_expr_test": [{"expr": count, "eval_time": f"{minute}m", "exp_samples": expected}],
    }


def test_every_rule_has_a_case():
    groups = yaml.safe_load(RULES.read_text())["groups"]
    named = {rule["alert"] for group in groups for rule in group["rules"]}
    assert named == {f"Tallygate{name}" for name in CASES}


@pytest.mark.skipif(not PROMTOOL, reason="promtool is absent: `scripts/setup --all` installs it")
@pytest.mark.parametrize("is_long", [False, True], ids=["minutes", "days"])
def test_each_rule_fires_once_and_only_when_it_should(tmp_path, is_long):
    scenes = [
        scene(name, series, minute, values, firing)
        for name, (series, minute, *both) in CASES.items()
        if (minute > 100) == is_long
        for firing, values in enumerate(both)
    ]
    every = "30m" if is_long else "5m"
    tests = {"rule_files": [str(RULES)], "evaluation_interval": every, "tests": scenes}
    (path := tmp_path / "tests.yml").write_text(yaml.safe_dump(tests))
    done = subprocess.run(
        [PROMTOOL, "test", "rules", path], check=False, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
