"""What only the cells together can show to be wrong."""

from collections import Counter

from cells.group import runtimes_of
from domain.ledger.journals import HOUSE
from services.merchant.profiles import list_merchants
from services.operations.doctor import Check, Health
from services.runtime import Runtime


async def check_merchants(runtime: Runtime) -> Check:
    """A seller is added by the first event that names it, in whichever cell that reaches."""
    cells = runtimes_of(runtime)
    seen = Counter([row["id"] for cell in cells async for row in list_merchants(cell, None, None)])
    if split := sorted(name for name, count in seen.items() if count > 1 and name != HOUSE):
        detail = f"{len(split):,} merchant(s) are in several cells, first {split[0]}."
        mend = "Send each seller's events to the connections of one cell only."
        return Check("cells", Health.FAULT, detail, mend)
    return Check("cells", Health.OK, f"{len(cells)} cells, and no merchant is in two.")
