"""For each service that a command, a route or a page calls: which cells, and how they add up."""

from collections.abc import Iterable, Mapping
from typing import Any

from cells.group import Cells
from cells.rules import (  # noqa: F401 (each adds its subject's rules)
    access,
    accounting,
    bank,
    evidence,
    findings,
    ledger,
    operations,
    orders,
    outgoing,
    reconciliation,
    settlement,
)
from cells.rules.base import RULES, Call, Service
from services.database import Database


def apply_rule(
    service: Service, database: Database, given: Iterable[object], named: Mapping[str, object]
) -> Any:
    if not isinstance(database, Cells):  # it is one of them already
        return service(database, *given, **named)
    return RULES[service](Call(database, service, given, named))
