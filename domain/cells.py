"""Cells: which one an id belongs to, and the error for one that is down."""

from collections.abc import Mapping

from domain.errors import UnreachableError

MAIN = "main"  # the cell of the top-level database_url
MOST_CELLS = 100
# How many ids each cell has. db/migrations/080_cells.sql starts its sequences there.
IDS_IN_A_CELL = 10**12
SHORT_IDS_IN_A_CELL = 10**7


class CellDownError(UnreachableError):
    """The message names the cells, and is safe to show any caller."""

    def __init__(self, reasons: Mapping[str, str]) -> None:
        super().__init__(describe_down(reasons))
        self.reasons = dict(reasons)


def describe_down(reasons: Mapping[str, str]) -> str:
    return " ".join(f"The cell {name} is down: {why}." for name, why in reasons.items())
