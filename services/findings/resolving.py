"""Resolve and reopen findings, unless one has changed since the person saw it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from hashlib import sha256

from asyncpg import Record

from db import findings
from db.access import audit
from db.postgres.pool import Db
from domain.errors import BadInputError, ConflictError, NotFoundError
from domain.findings import selection as rules
from domain.findings.selection import Filter, Selection, Versions
from services.archive.retired import recall_of_findings, recall_one
from services.database import Database, transactional
from services.ledger.positions import ref_of
from settings.model import Archive

_AUDITED_AT_ONCE = 5000
_MOST_DESCRIBED = 100  # a decision on more does not record what each compared


@transactional
async def preview(
    db: Db, which: Filter, versions: Versions, through: int | None = None
) -> Selection:
    """What `resolve` would take, leaving out findings whose id is above `through`."""
    rows = await _select(db, which, versions, through, lock=False)
    return _selection([row for row in rows if row["state"] == "open"])


@transactional
async def only_one(db: Db, which: Filter, versions: Versions) -> tuple[int, int] | None:
    """The id and version of the finding that a correction goes with."""
    rows = await _select(db, which, versions, None, lock=False)
    if len(rows) > 1:
        raise BadInputError("a correction goes with one finding, but several match")
    return (rows[0]["id"], rows[0]["version"]) if rows else None


@transactional
async def resolve(
    db: Db, which: Filter, versions: Versions, person: str, note: str, token: str | None = None
) -> Selection:
    """Resolve all selected findings or none. With a preview's `token`, only those it showed.

    Each resolution stands until the values that it was made on change.
    """
    rules.check_signed(person, note)
    if token is not None and not re.fullmatch("[0-9]{1,18}-[0-9a-f]{16}", token):
        raise BadInputError("that is not the token of a preview")
    through = int(token.partition("-")[0]) if token else None
    rows = await _select(db, which, versions, through, lock=True)
    decided = [row for row in rows if row["state"] != "open"]
    for row in decided:
        if (row["resolved_by"], row["note"]) != (person, note):
            raise ConflictError(f"finding {row['id']} is not open, so none was resolved")
    chosen = [row for row in rows if row["state"] == "open"]
    selection, once = _selection(chosen), f"resolve {token} by {person}" if token else None
    if once and selection.token != token and (earlier := await audit.find(db, once)):
        detail = earlier["detail"]
        return Selection(detail["count"], detail["sums"], detail["token"], repeated=True)
    if decided and not chosen:
        return replace(_selection(decided), repeated=True)
    if token and selection.token != token:
        raise rules.changed(
            "those findings have changed since they were shown, so none was resolved",
            "look at them again",
        )
    await findings.resolve(db, [row["id"] for row in chosen], person, note)
    await _audit(db, person, "findings_resolved", chosen, note, once)
    return selection


async def reopen(
    database: Database, which: Filter, versions: Versions, person: str, note: str
) -> Selection:
    """Reopen all selected findings or none. Their holds bind again when this returns."""
    rules.check_signed(person, note)
    async with database.transaction() as db:
        return await _reopen(db, database.settings.archive, which, versions, person, note)


async def _reopen(
    db: Db, archive: Archive, which: Filter, versions: Versions, person: str, note: str
) -> Selection:
    if which.payment:
        await recall_one(db, archive, which.payment)
    which = replace(which, ids=list(versions), state="any" if versions else "resolved")
    which = replace(which, payment=await ref_of(db, which.payment))
    ids = [row["id"] for row in await findings.select(db, which, None, lock=False)]
    _check_found(versions, ids)
    await recall_of_findings(db, archive, ids)
    await findings.lock_merchants_of(db, ids)
    rows = await findings.select(db, Filter(ids, "any"), None, lock=True) if ids else []
    if closed := next((row for row in rows if row["state"] == "closed"), None):
        raise ConflictError(
            f"finding {closed['id']} closed because the sides agree, so none was reopened"
        )
    chosen = [row for row in rows if row["state"] == "resolved"]
    if rows and not chosen:
        return replace(_selection(rows), repeated=True)
    for row in chosen:
        rules.check_version(row["id"], row["version"], versions.get(row["id"]))
    await findings.reopen(db, [row["id"] for row in chosen])
    await _audit(db, person, "findings_reopened", chosen, note)
    return _selection(chosen)


async def _select(
    db: Db, which: Filter, versions: Versions, through: int | None, *, lock: bool
) -> list[Record]:
    which = replace(which, ids=list(versions), state="any" if versions else "open")
    which = replace(which, payment=await ref_of(db, which.payment))
    rows = await findings.select(db, which, None if versions else through, lock=lock)
    _check_found(versions, [row["id"] for row in rows])
    for row in rows:
        rules.check_version(row["id"], row["version"], versions.get(row["id"]))
    return rows


def _check_found(wanted: Iterable[int], found: Iterable[int]) -> None:
    if missing := set(wanted) - set(found):
        raise NotFoundError(f"there is no such finding as {min(missing)}, so nothing was done")


def _selection(rows: Sequence[Record]) -> Selection:
    sums, digest = Counter[str](), sha256()
    for row in rows:
        digest.update(b"%d@%d " % (row["id"], row["version"]))
        if row["currency"] and row["delta"]:
            sums[row["currency"]] += abs(row["delta"])
    token = f"{rows[-1]['id'] if rows else 0}-{digest.hexdigest()[:16]}"
    return Selection(len(rows), dict(sorted(sums.items())), token)


async def _audit(
    db: Db, person: str, action: str, rows: Sequence[Record], note: str, once: str | None = None
) -> None:
    whole = _selection(rows)
    for start in range(0, len(rows), _AUDITED_AT_ONCE):
        some = rows[start : start + _AUDITED_AT_ONCE]
        detail = {
            "findings": [row["id"] for row in some],
            "versions": [row["version"] for row in some],
            "note": note,
            "count": whole.count,
            "sums": whole.sums,
            "token": whole.token,
        }
        if len(rows) <= _MOST_DESCRIBED:
            detail["compared"] = await findings.details(db, [row["id"] for row in some])
        await audit.write(db, person, action, detail, None if start else once)
