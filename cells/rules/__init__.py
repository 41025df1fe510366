"""For each service that a command, a route or a page calls: which cells, and how they add up."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any

from cells.group import Cells
from cells.rules.base import RULES, Call, Rule, Service
from services.database import Database

# Each loads its subject's services, so those that are quick to load and often needed come first.
_SUBJECTS = (
    *("findings", "reconciliation", "access", "ledger", "outgoing", "bank", "settlement"),
    *("evidence", "accounting", "orders", "operations"),
)


def rule_of(service: Service) -> Rule | None:
    for subject in _SUBJECTS:
        if service not in RULES:
            import_module(f"{__name__}.{subject}")
    return RULES.get(service)


def apply_rule(
    service: Service, database: Database, given: Iterable[object], named: Mapping[str, object]
) -> Any:
    if not isinstance(database, Cells):  # it is one of them already
        return service(database, *given, **named)
    if (rule := rule_of(service)) is None:
        raise LookupError(f"cells/rules/ has no rule for {service.__qualname__}")
    return rule(Call(database, service, given, named))
