"""Links to workflows in Temporal's own UI."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote

from cells.group import Cells
from domain.cells import IDS_IN_A_CELL
from domain.delivery.inbox import identity_of
from services.runtime import Runtime


@dataclass
class TemporalUi:
    """Each link is None where the UI's address is not known."""

    runtime: Runtime

    @cached_property
    def _workflows(self) -> str | None:
        settings = self.runtime.settings.temporal
        address = self.runtime.locations.stack().get("temporal_ui_url") or settings.ui_url
        namespace = quote(settings.namespace or "default", safe="")
        return f"{str(address).rstrip('/')}/namespaces/{namespace}/workflows" if address else None

    def workflow(self, *parts: object) -> str | None:
        workflow_id = quote(":".join(map(str, parts)), safe="")
        return self._workflows and f"{self._workflows}/{workflow_id}"

    def payout(self, payout: Mapping[str, Any]) -> str | None:
        """A merchant may have payouts in several cells, so their workflows' ids name the cell."""
        name = f"payout:{payout['merchant']}:{payout['date']}:{payout['owed_currency']}"
        if isinstance(self.runtime, Cells):
            for cell in self.runtime.named.values():
                if cell.number == payout["settlement"] // IDS_IN_A_CELL:
                    name = cell.runtime.settings.in_cell(name)
        return self.workflow(name)

    def gate(self, connection: str, ref: str) -> str | None:
        return self.workflow("gate", connection, identity_of(ref, b""))
