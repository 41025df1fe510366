"""Notice a provider account that is connected in two cells, and so is booked twice.

Its latest payments show it as well as all of them would, so only those are looked for.
"""

from db import cells as cells_db, findings
from db.postgres.pool import UNAVAILABLE
from domain.findings.kinds import Difference, FindingKind, ObservedFinding, finding
from services.database import Database, autocommit

_CONNECTION = "(cells)"
_LATEST = 5000


async def sweep(database: Database) -> None:
    if not database.cells:
        return
    ours = await autocommit(cells_db.latest_captured)(database, _LATEST, _CONNECTION)
    found: list[ObservedFinding] = []
    is_whole = True
    for other in (each for each in database.cells if each is not database and ours):
        try:
            twins = await autocommit(cells_db.twins_of)(other, ours)
        except UNAVAILABLE:
            twins, is_whole = [], False
        for own, theirs, ref in twins:
            detail = (
                f"{own} and {theirs}, of the cell {other.settings.cell}, have both booked {ref}: "
                "they may be one account at the provider"
            )
            twice = Difference(FindingKind.DUPLICATE_LOCAL, detail)
            seen = finding(f"{own} {theirs}", [twice], database.settings.policy.grading)
            found.append(seen._replace(merchant_reference=ref))
    async with database.transaction() as db:
        await findings.begin_staging(db)
        await findings.stage(db, found)
        await findings.commit_staged(db, _CONNECTION, may_release=is_whole, as_of=database.now())
