"""No command, route or page may reach the books of one cell by oversight."""

import pytest

from cells.rules import rule_of
from domain.bank.sharing import Claim, owners
from domain.errors import BadInputError
from settings.loading import Locations, load
from tests.cells.calls import service_calls
from tests.support.site import section

# Signing in is the home cell's, and the rest are given one cell, or read no database.
UNROUTED = (
    "services.access.",
    "services.archive.health.check_archive",
    "services.operations.doctor.check_database",
    "services.restore.health.check_witness",
    "services.payment.reading.RequestWatcher",
    "services.payment.requests.calls_of",
    "services.splits.reading.waiting_over",
)


def test_every_call_of_a_service_is_routed_by_a_rule():
    calls = [each for each in service_calls() if "demo" not in each.path.parts]
    assert len(calls) > 200
    faults = [
        f"{each.path.name}: {each.name}"
        for each in calls
        if each.is_routed != bool(rule_of(each.service))
        or not (each.is_routed or each.name.startswith(UNROUTED))
    ]
    assert not faults, "write routed(service)(database, ...), and give it a rule in cells/rules/"


def loaded(tmp_path, *sections):
    (path := tmp_path / "tallygate.toml").write_text("".join(sections))
    return load(Locations(path, tmp_path))


def shop(name, **more):
    return section(f"connections.{name}", provider="standard", livemode=False, **more)


@pytest.mark.parametrize(
    ("connections", "refusal"),
    [
        ([shop("a", cell="north")], r"connections.a.cell: there is no \[cells.north\]"),
        (
            [shop("a", cell="east", default_merchant="m"), shop("b", default_merchant="m")],
            "the merchant m would be split",
        ),
    ],
)
def test_settings_that_would_split_a_merchant_or_name_no_cell_are_refused(
    tmp_path, connections, refusal
):
    with pytest.raises(BadInputError, match=refusal):
        loaded(tmp_path, "[cells.east]\n", *connections)


def test_a_cell_has_its_own_connections_queue_archive_and_ids(tmp_path):
    archive = section("archive", store="s3://books/all")
    whole = loaded(tmp_path, "[cells.east]\n", archive, shop("a", cell="east"), shop("b"))
    main, east = map(whole.of_cell, whole.cell_names)
    assert (list(main.connections), list(east.connections)) == (["b"], ["a"])
    assert (main.temporal.task_queue, east.temporal.task_queue) == ("tallygate", "tallygate-east")
    assert (main.archive.store, east.archive.store) == (
        "s3://books/all",
        "s3://books/all/cell-east",
    )
    assert (main.in_cell("reconcile"), east.in_cell("reconcile")) == ("reconcile", "reconcile@east")
    assert east.chart.accounts == whole.chart.accounts
    without_main = loaded(tmp_path, "[cells.west]\n[cells.east]\n", shop("a", cell="east"))
    assert without_main.cell_names == ["west", "east"]


def test_a_bank_line_counts_in_the_cell_with_the_strongest_claim():
    home = {"named": Claim.RULED, "unknown": Claim.NONE, "tie": Claim.NONE, "ruled": Claim.RULED}
    east = {"named": Claim.FITS, "unknown": Claim.NONE, "tie": Claim.FITS, "ruled": Claim.FITS}
    west = {"named": Claim.NAMED, "unknown": Claim.NONE, "tie": Claim.FITS}
    assert owners([home, east, west]) == ({"named": 2, "unknown": 0, "tie": 1, "ruled": 0}, {"tie"})
