"""Write each send to the witness first, and stop all sending when the database has gone back."""

import asyncio
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import structlog
from msgspec import json

from db import findings
from db.postgres.pool import UNAVAILABLE, Db, Pool, connection_within
from db.restore import recovery, witness as witness_db
from domain.errors import UnreachableError
from domain.findings.kinds import Difference, FindingKind, finding
from domain.restore import (
    HOW_TO_ACCEPT,
    Copy,
    Send,
    WitnessState,
    hold_notice,
    is_complete,
    remembered_mark,
    sign_of_restore,
)
from providers.witness import WitnessFile
from services.group_commit import GroupCommit
from services.repeating import repeat
from settings.loading import Locations
from settings.model import Settings

log = structlog.get_logger()
RESTORE_FINDINGS = "(restore)"  # in place of a connection's name
_WITNESS_FINDINGS = "(witness)"
_CHECK_EVERY_SECONDS = 3
_DECISIONS_AT_ONCE = 5000
_CHECK_TIMEOUT_SECONDS = 300  # it may have months of sends to copy to the database
_END_OF_TIME = datetime.max.replace(tzinfo=UTC)
_NEVER_REWRITTEN = "postgres/cluster/PG_VERSION"  # in the embedded stack's folder


@dataclass(frozen=True)
class _Observed:
    file: WitnessFile
    witness: WitnessState | None
    copy: Copy


class Witness:
    """`pool` is its own, since a payout records its send while it holds another connection."""

    installation: str  # known once the runtime is prepared

    def __init__(
        self, pool: Pool, locations: Locations, url: str, settings: Callable[[], Settings]
    ) -> None:
        self.pool = pool
        self.held_because: str | None = None  # as of the last check
        self.looks_first = False  # for a while after a restore whose witness was lost
        self._settings = settings
        stack = locations.stack()
        is_embedded = url in (stack.get("database_url"), *stack.get("cells", {}).values())
        self._data = locations.data.resolve() if is_embedded else None
        self._writes: GroupCommit[Send, str | None] = GroupCommit(pool, self._record_group)
        self._failure: str | None = None
        self._may_have_finding = True  # an earlier process may have left one

    @property
    def folder(self) -> Path:
        settings = self._settings()
        root = settings.witness_folder or _default_folder(settings.archive.store)
        return root / self.installation

    async def name_installation(self, db: Db) -> None:
        self.installation = await witness_db.installation(db)

    async def record(self, send: Send) -> None:
        """Call it before sending. Raises UnreachableError if the send may not be made now."""
        if refusal := await self._writes.submit(send, 0):
            raise UnreachableError(refusal)

    async def is_held(self) -> bool:
        """Asks the database only if the last check found a hold. `record` always checks afresh."""
        if self.held_because:
            async with self.pool.acquire() as db:
                await self._read_state(db)
        return self.held_because is not None

    async def watch(self, *, sends: bool) -> None:
        """Check until cancelled. A worker raises the mark, so a restore shows with no send."""
        await repeat(lambda: self.check(sends=sends), _CHECK_EVERY_SECONDS, "restore_not_checked")

    async def check(self, *, sends: bool) -> None:
        """A failure here is harmless: each send makes a check of its own, which must succeed."""
        try:
            async with connection_within(self.pool, _CHECK_TIMEOUT_SECONDS) as db:
                if sends:
                    decisions = await witness_db.unwitnessed(db, _DECISIONS_AT_ONCE)
                    if not await self._record_group(db, decisions) and decisions:
                        await witness_db.mark_witnessed(db, decisions)
                    return
                await self._read_state(db)
                if await self.suspicion(db):
                    self._note_hold(await self.examine(db))
        except UnreachableError as error:
            self._log_failure(str(error))
        except UNAVAILABLE:
            return
        except Exception:
            log.exception("restore_not_checked")

    async def suspicion(self, db: Db) -> str | None:
        """Why the database looks restored, if it does. Unlike `examine`, it changes nothing."""
        seen = await self._observe(db, creates=False)
        state, known = await witness_db.state(db), await witness_db.known(db)
        recorded = Copy(state["origin"], state["branch"]) if state["origin"] else None
        if recorded and seen.witness is None and self._data is None:
            # Only a host that has a witness can tell whether a failover lost anything.
            recorded = replace(recorded, branch=seen.copy.branch)
        return sign_of_restore(recorded, seen.copy, seen.witness, known)

    async def examine(self, db: Db) -> str | None:
        """If the database was restored, stop sending, and copy into it the sends that it lost."""
        seen = await self._observe(db, creates=False)
        async with db.transaction():
            return await self._compare(db, seen)

    async def _record_group(self, db: Db, sends: Sequence[Send]) -> str | None:
        """Write the sends to the witness. Returns why they may not be made, or None."""
        try:
            seen = await self._observe(db, creates=True)
            async with db.transaction():
                because = await self._compare(db, seen)
                mark = None
                if seen.witness and not because:
                    mark = await witness_db.next_mark(db, seen.witness)
            self._note_hold(because)
            if mark is None:
                return hold_notice(because) if because else "the witness has been removed"
            encoded = {send.id: json.encode(send) for send in sends}
            await asyncio.to_thread(seen.file.write, mark, encoded)
        except UnreachableError as error:
            self._log_failure(str(error))
            self._may_have_finding = True
            async with db.transaction():
                await self._raise_finding(db, _WITNESS_FINDINGS, f"nothing is sent: {error}")
            return str(error)
        if self._may_have_finding:
            async with db.transaction():
                await close_findings(db, _WITNESS_FINDINGS)
        self._failure, self._may_have_finding = None, False
        return None

    async def _observe(self, db: Db, *, creates: bool) -> _Observed:
        """The file is read before the database, whose mark is then at least as high."""
        await self.name_installation(db)
        file, witness, copied_at = await asyncio.to_thread(self._read_disk, creates=creates)
        branch = f"{await witness_db.timeline(db)}/{copied_at}"
        return _Observed(file, witness, Copy(await witness_db.origin(db), branch))

    def _read_disk(self, *, creates: bool) -> tuple[WitnessFile, WitnessState | None, str]:
        file, copied_at = WitnessFile(self.folder), ""
        if (witness := file.read()) is None and creates:
            file.create()
            witness = file.read()
        if self._data:
            copied_at = str((self._data / _NEVER_REWRITTEN).stat().st_ctime_ns)
        return file, witness, copied_at

    async def _compare(self, db: Db, seen: _Observed) -> str | None:
        """Returns why the database is held, if it is. Needs a transaction."""
        state, known = await witness_db.state(db, lock=True), await witness_db.known(db)
        recorded = Copy(state["origin"], state["branch"]) if state["origin"] else None
        because: str | None = state["held_because"]
        self.looks_first = state["looks_first"]
        if not because and (because := sign_of_restore(recorded, seen.copy, seen.witness, known)):
            await witness_db.hold(db, because)
            await recovery.skip_event_ids(db)
            detail = f"{hold_notice(because)} {HOW_TO_ACCEPT}"
            await self._raise_finding(db, RESTORE_FINDINGS, detail)
        if recorded != seen.copy:
            await witness_db.set_copy(db, seen.copy)
        if because and (witness := seen.witness):
            mark = remembered_mark(witness, known)
            lost = (
                await asyncio.to_thread(seen.file.sent_after, mark) if witness.mark > mark else {}
            )
            await witness_db.take_report(db, witness, lost, is_complete=is_complete(witness, known))
        return because

    async def _read_state(self, db: Db) -> None:
        state = await witness_db.state(db)
        self.looks_first = state["looks_first"]
        self._note_hold(state["held_because"])

    def _note_hold(self, because: str | None) -> None:
        was_held, self.held_because = self.held_because, because
        if because and not was_held:
            log.error("restore_noticed", detail=hold_notice(because), mend=HOW_TO_ACCEPT)
        elif was_held and not because:
            log.info("restore_accepted")

    def _log_failure(self, failure: str) -> None:
        if failure != self._failure:
            log.error("witness_unusable", error=failure, mend="Mend it, or set witness_folder.")
        self._failure = failure

    async def _raise_finding(self, db: Db, findings_of: str, detail: str) -> None:
        from services.operations import alerts  # rarely needed, and would slow every command

        settings, difference = self._settings(), Difference(FindingKind.SENDING_STOPPED, detail)
        seen = finding("sending", [difference], settings.policy.grading)
        await findings.raise_now(db, findings_of, [seen])
        await alerts.queue_new(db, settings.alerts, None)


async def close_findings(db: Db, findings_of: str) -> None:
    """Needs a transaction."""
    await findings.begin_staging(db)
    await findings.commit_staged(db, findings_of, may_release=True, as_of=_END_OF_TIME)


def _default_folder(archive: str | None) -> Path:
    """In the user's state folder. An account that has none falls back on the archive's."""
    state = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))  # noqa: PTH111
    folder = state.absolute() / "tallygate" / "witness"
    if archive and Path(archive).is_absolute() and not can_write(folder):
        return Path(archive) / "witness"
    return folder


def can_write(folder: Path) -> bool:
    """Whether the folder, or else its nearest existing parent, is writable."""
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))  # noqa: PTH110
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)
