"""One bank account receives the payouts of every cell, so each cell has a copy of its lines.

Each line counts in one cell. Its copies in the others are set aside, and so are never matched.
While a cell is down, any line that quotes no payout of the others' may be its own, and waits.
"""

from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from cells.cell import Cell, Reached, reach
from cells.peers import Peers
from domain.bank.sharing import owners, owners_among_some
from domain.cells import CellDownError, describe_down
from domain.findings.kinds import SourceCheck
from services.bank import reconciling, sharing
from services.evidence import mappings
from services.evidence.digests import file_digest
from services.runtime import Runtime
from services.settlement.due_work import has_bank_files


async def reconcile(runtime: Runtime) -> list[SourceCheck]:
    """A run's step, with or without cells."""
    if not isinstance(peers := runtime.other_cells, Peers):
        return await reconciling.reconcile(runtime)
    reading = await reconciling.read_bank(runtime, read_incoming)
    if not reading.last_imported:  # there is no line to share, and no cell to wait for
        return await reconciling.compare(runtime, reading)
    async with _locked(await peers.reach()) as cells:
        return await reconciling.compare(runtime, reading, await share_out(cells))


async def read_incoming(runtime: Runtime) -> int:
    """While a cell is down, the others import each file once, and leave it in the folder."""
    if not isinstance(peers := runtime.other_cells, Peers):
        return await reconciling.read_incoming(runtime)
    if not await has_bank_files(runtime):
        return 0
    async with _locked(await peers.reach()) as cells, reconciling.folder_locked(runtime) as paths:
        saved = await mappings.saved(runtime, ["bank"])
        outcomes = [await _import(cells, path, saved) for path in paths]
        if not cells.down or any(outcomes):
            await match_lines(cells)
        # Last, so that after a crash the files are still there, and are imported again.
        for path, copies in zip(paths, outcomes, strict=True):
            if copies is None or not cells.down:
                await reconciling.put_away(runtime, path, was_read=copies is not None)
    return len(paths)


async def _import(cells: Reached, path: Path, saved: mappings.Saved) -> int | None:
    """Returns how many cells it was imported in, or None if it cannot be read."""
    digest = await file_digest(path)
    lacking = [each for each in cells.up if digest not in await sharing.files_ahead(each.runtime)]
    copies: int | None = len(lacking)
    for each in lacking:
        ahead_as = digest if cells.down else None
        if not await reconciling.import_received(each.runtime, path, saved, ahead_as):
            copies = None
            break
    for each in () if cells.down else cells.up:
        await sharing.note_everywhere(each.runtime, digest)
    return copies


@asynccontextmanager
async def lines_in_step(every: Iterable[Cell]) -> AsyncIterator[Reached]:
    """For a change of lines that needs every cell."""
    if (cells := await reach(every)).down:
        raise CellDownError(cells.down)
    async with _locked(cells):
        yield cells


@asynccontextmanager
async def _locked(cells: Reached) -> AsyncIterator[Reached]:
    async with AsyncExitStack() as held:
        for each in cells.up:
            await held.enter_async_context(sharing.lines_locked(each.runtime))
        yield cells


async def match_lines(cells: Reached) -> None:
    waiting_for = await share_out(cells)
    for each in cells.up:
        await reconciling.match_lines(each.runtime, only_named=bool(waiting_for))


async def share_out(cells: Reached) -> str | None:
    """Returns why some cell could not lay its claims, if one could not."""
    waiting_for = await _waiting_for(cells)
    laid = [await sharing.lay_claims(each.runtime) for each in cells.up]
    strengths = [each.strengths for each in laid]
    found, ties = owners(strengths)
    if waiting_for:
        found, ties = owners_among_some(strengths, [each.counting for each in laid]), set()
    for number, (cell, own) in enumerate(zip(cells.up, laid, strict=True)):
        lost = {key: claim for key, claim in own.strengths.items() if found.get(key) != number}
        tied = {key: payout for key, payout in own.only_fits.items() if key in ties}
        await sharing.give_up(cell.runtime, lost, tied, is_whole=not waiting_for)
    return waiting_for


async def _waiting_for(cells: Reached) -> str | None:
    if cells.down:
        return describe_down(cells.down)
    for each in cells.up:
        for name in (await sharing.files_ahead(each.runtime)).values():
            return f"{name} came while a cell was down, and must be read from the bank's folder"
    return None
