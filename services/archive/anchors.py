"""Anchors: each account's last hash, kept where whoever can rewrite the database cannot."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from asyncpg import Record
from msgspec import DecodeError, json

from db.archive import contents
from db.postgres.pool import Db
from domain import archive
from domain.archive import ANCHORS, MONTHS, Anchor, Head, MonthFile, Restore, Seal
from domain.errors import DamagedError
from services.archive.retired import show_chains
from services.archive.store import ArchiveFiles

_PAGE = 5000
_MOST_MISSING = 100_000  # with one anchor a night, far more than can exist


@dataclass(frozen=True)
class AnchorList:
    numbers: frozenset[int]
    last: int  # the highest of those, or the last that the database recorded if that is higher


@dataclass
class AnchorCheck:
    count: int = 0
    newest: Anchor | None = None
    newest_heads: list[Head] = field(default_factory=list)
    restores: list[Anchor] = field(default_factory=list)
    is_foreign: bool = False
    failed: list[int] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)  # by the account, month or file at fault

    @property
    def lost(self) -> list[str]:
        return self.newest.lost if self.newest else []


async def files_expected(db: Db, checked: AnchorCheck) -> set[str]:
    """The files listed by the database or by the newest anchor, except those given up as lost."""
    anchored = [each.name for each in checked.newest.months] if checked.newest else []
    return {*await contents.file_names(db), *anchored}.difference(checked.lost)


async def list_anchors(db: Db, store: ArchiveFiles) -> AnchorList:
    """Call this before taking the snapshot to check, so that no listed anchor is newer than it."""
    remembered = (await contents.state(db))["last_anchor"]
    numbers = frozenset(filter(None, map(archive.anchor_number, await store.names(ANCHORS))))
    if (last := max([remembered, *numbers])) - len(numbers) > _MOST_MISSING:
        raise DamagedError(f"the last anchor is said to be {last}, yet there are {len(numbers)}")
    return AnchorList(numbers, last)


async def check_anchors(
    db: Db, store: ArchiveFiles, listed: AnchorList, *, every: bool
) -> AnchorCheck:
    """Newest first, since a restore sets aside only what came before it.

    Unless `every`, only the newest is checked, and only its chains.
    """
    checked, ledger = AnchorCheck(), _Comparison(db, store)
    installation, _ = await contents.identity(db)
    set_aside: set[int] = set()
    for number in range(listed.last, 0 if every else max(0, listed.last - 1), -1):
        if number in set_aside:
            continue
        try:
            anchor, heads = await _read(store, listed, number)
        except DamagedError as error:
            checked.failed.append(number)
            checked.faults[archive.anchor_name(number)] = str(error)
            continue
        if anchor.installation != installation:
            checked.is_foreign = True
            checked.faults["installation"] = (
                f"anchor {number} is of the installation made at {anchor.installation}, and this "
                f"one was made at {installation}: each needs a folder or prefix of its own"
            )
            break
        checked.count += 1
        if checked.newest is None:
            checked.newest, checked.newest_heads = anchor, heads
        if anchor.restore:
            checked.restores.append(anchor)
            set_aside.update(anchor.restore.sets_aside)
        faults = await ledger.of_heads(heads)
        if every:
            faults |= await ledger.of_months(anchor.months)
        if faults:
            checked.failed.append(number)
            since = f"anchor {number}, of {anchor.at:%F %R} UTC"
            checked.faults |= {what: f"{what}: {how} ({since})" for what, how in faults.items()}
    return checked


async def lost_files(db: Db, store: ArchiveFiles) -> list[str]:
    """Those that the newest anchor gives up. It is not checked here."""
    listed = await list_anchors(db, store)
    with suppress(DamagedError):
        return (await _read(store, listed, listed.last))[0].lost
    return []


async def seal_of(db: Db, store: ArchiveFiles, month: date) -> Seal | None:
    """The first anchor that has this month. Raises DamagedError if the ledger differs from it."""
    listed = await list_anchors(db, store)
    newest = await check_anchors(db, store, listed, every=False)
    if newest.faults:
        raise DamagedError(next(iter(newest.faults.values())))
    if not (newest.newest and any(each.month >= month for each in newest.newest.months)):
        return None
    numbers = sorted(listed.numbers)
    while len(numbers) > 1:
        middle = (len(numbers) - 1) // 2
        anchor, _ = await _read(store, listed, numbers[middle])
        has_it = any(each.month >= month for each in anchor.months)
        numbers = numbers[: middle + 1] if has_it else numbers[middle + 1 :]
    anchor, heads = await _read(store, listed, number := numbers[0])
    if await _Comparison(db, store).of_heads(heads):
        # Only a restore that a person accepted may have set it aside.
        if faults := (await check_anchors(db, store, listed, every=True)).faults:
            raise DamagedError(next(iter(faults.values())))
        number, anchor, heads = listed.last, newest.newest, newest.newest_heads
    name, files = archive.anchor_name(number), [f for f in anchor.months if f.month == month]
    return Seal(name, await store.digest(name), anchor.at, files, heads)


async def _read(store: ArchiveFiles, listed: AnchorList, number: int) -> tuple[Anchor, list[Head]]:
    name = archive.anchor_name(number)
    if number not in listed.numbers:
        raise DamagedError(f"{name} is missing from the archive")
    about, rows = await store.read(name, Head._fields)
    try:
        return json.decode(about, type=Anchor), [Head(*row) for row in rows]
    except DecodeError:
        raise DamagedError(f"{name} cannot be read") from None


class _Comparison:
    """Compares the database with one anchor after another, skipping heads that matched before."""

    def __init__(self, db: Db, store: ArchiveFiles) -> None:
        self._db, self._store = db, store
        self._matched: set[Head] = set()
        self._stored: set[str] | None = None
        self._entries: dict[date, int] | None = None

    async def of_heads(self, heads: Sequence[Head]) -> dict[str, str]:
        new = [head for head in heads if head not in self._matched]
        self._matched, faults = set(heads), {}
        for start in range(0, len(new), _PAGE):
            for row in await self._unmatched(new[start : start + _PAGE]):
                self._matched.discard(Head(*row[:6]))
                faults[archive.account_title(*row[:4])] = _how_it_differs(row)
        return faults

    async def _unmatched(self, heads: Sequence[Head]) -> list[Record]:
        """The newest anchor's entries never retire, so the nightly run reads no retired payment."""
        rows = await contents.unmatched_heads(self._db, heads)
        if all(row["has_entry"] for row in rows):
            return rows
        async with self._with_retired():
            return await contents.unmatched_heads(self._db, heads)

    @asynccontextmanager
    async def _with_retired(self) -> AsyncIterator[None]:
        db = self._db
        snapshot = db.transaction(isolation="repeatable_read")
        async with nullcontext() if db.is_in_transaction() else snapshot:
            await show_chains(db, self._store, ("journals", "entries"))
            yield

    async def of_months(self, files: Sequence[MonthFile]) -> dict[str, str]:
        if not files:
            return {}
        if self._stored is None:
            self._stored = set(await self._store.names(MONTHS))
        faults = {
            each.name: "it is missing from the archive"
            for each in files
            if each.name not in self._stored
        }
        if self._entries is None:
            async with self._with_retired():
                self._entries = await contents.entries_by_month(self._db)
        for month, count in archive.entries_in(files).items():
            if (now := self._entries.get(month, 0)) != count:
                how = f"it was closed with {count:,} entries, and now closes {now:,}"
                faults[f"month {month.isoformat()[:7]}"] = how
        return faults


def _how_it_differs(row: Record) -> str:
    if not row["has_account"]:
        return f"it is gone, with its history up to entry {row['seq']}"
    if not row["has_entry"]:
        return f"its history has been cut short of entry {row['seq']}"
    return f"its history has been rewritten, at or before entry {row['seq']}"


async def write_anchor(
    db: Db,
    store: ArchiveFiles,
    number: int,
    heads: Sequence[Head],
    lost: list[str],
    restore: Restore | None = None,
) -> None:
    async def pages() -> AsyncIterator[list[dict[str, Any]]]:
        for start in range(0, len(heads), _PAGE):
            yield [head._asdict() for head in heads[start : start + _PAGE]]

    now, months = (await contents.state(db))["now"], await contents.month_files(db)
    anchor = Anchor(now, *await contents.identity(db), months, restore, lost)
    await store.write(archive.anchor_name(number), anchor, pages())
    await contents.note_anchor(db, number)
