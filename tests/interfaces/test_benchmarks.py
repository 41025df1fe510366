"""The `growth` benchmark keeps up with the product's commands, routes and pages."""

from benchmarks.growth.script import SCRIPT, untimed
from benchmarks.growth.steps import Step


def test_every_command_route_and_page_has_a_step():
    """If this fails, add one to `commands.py`, `routes.py` or `pages.py` in benchmarks/growth."""
    assert untimed() == []


def test_one_with_no_step_is_noticed():
    dropped = ["gate check", "GET /v1/gate/{payment}", "POST /console/gate/revoke"]
    rest = [s for s in SCRIPT if isinstance(s, Step) and not any(map(s.uses, dropped))]
    assert untimed(tuple(rest)) == dropped
