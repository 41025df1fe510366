"""Carry on from a backup, without hiding what it lost or paying anybody twice."""

import asyncio
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from msgspec import json

from db import merchant as merchant_db
from db.access import audit
from db.archive import contents
from db.gate import signals
from db.postgres.pool import Db, session
from db.restore import recovery, witness
from db.settlement import batches
from domain.archive import BODIES, PAYMENTS, Restore, entries_in
from domain.errors import ConflictError, DamagedError
from domain.restore import Decision, Send, SentPayout, SentRequest
from domain.text.one_line import one_line
from providers.bank.folders import Folders
from services.archive.anchors import check_anchors, list_anchors, write_anchor
from services.archive.retired import show_chains
from services.archive.store import open_archive
from services.ledger.verification import verify
from services.restore import lost_sends
from services.restore.witness import RESTORE_FINDINGS, close_findings
from services.runtime import Runtime
from settings.model import Archive

_FAULTS_KEPT = 100
_MAY_HAVE_GONE = "the database was restored, and this may have been sent after its backup"
# How long a client may go on repeating a request that no witness remembers.
_RETRIES_LAST = timedelta(days=30)
_CLOCK_SKEW = timedelta(hours=1)


@dataclass
class Status:
    held_because: str | None
    backup_at: datetime | None
    witnesses_heard: list[str]
    witnesses_missing: list[str]
    merchants_missing: list[str]
    payouts: list[SentPayout]  # sent after the backup
    requests: list[SentRequest]
    decisions: list[Decision]  # made after the backup

    @property
    def knows_all_sends(self) -> bool:
        return bool(self.held_because and self.witnesses_heard and not self.witnesses_missing)

    @property
    def last_payouts(self) -> dict[str, SentPayout]:
        return {each.payout.merchant: each for each in self.payouts}


@dataclass
class Accepted:
    is_repeat: bool = False  # nothing waited, so nothing was done
    payouts_found: int = 0
    requests_found: int = 0
    payers_put_back: list[str] = field(default_factory=list)  # of these merchants
    decisions: list[Decision] = field(default_factory=list)  # that were lost
    payouts_in_doubt: int = 0
    requests_in_doubt: int = 0
    witnesses_missing: list[str] = field(default_factory=list)
    anchor: int | None = None
    sets_aside: list[int] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


async def restore_status(runtime: Runtime) -> Status:
    """First compares the database with this host's witness, as a worker would."""
    async with runtime.pool.acquire() as db:
        if await runtime.witness.suspicion(db) or await witness.held_because(db):
            await runtime.witness.examine(db)
        async with db.transaction():
            return await _status(db)


async def _status(db: Db) -> Status:
    """Locks the restore's state, so that no witness adds sends until the transaction ends."""
    state = await witness.state(db, lock=True)
    if not state["held_because"]:
        return Status(None, None, [], [], [], [], [], [])
    known, decoder = await witness.known(db), json.Decoder[Send](Send)
    sends = [decoder.decode(each) for each in await witness.lost_sends(db)]
    payouts = [each for each in sends if isinstance(each, SentPayout)]
    requests = [each for each in sends if isinstance(each, SentRequest)]
    merchants = {p.payout.merchant for p in payouts} | {r.request.merchant for r in requests}
    decisions = await witness.lost_among(db, [each for each in sends if isinstance(each, Decision)])
    merchants |= {each.detail["id"] for each in decisions if each.action == "merchant_saved"}
    missing = [each.place for each in known if each.is_in_use and not each.has_reported]
    if await witness.predates_witnesses(db) and await batches.paid_by_us(db):
        missing.append("of the time between the backup and the upgrade, when none was kept")
    return Status(
        state["held_because"],
        state["alive_at"],
        [each.place for each in known if each.has_reported],
        missing,
        [name for name in sorted(merchants) if not await merchant_db.exists(db, name)],
        sorted(payouts, key=lambda each: (each.payout.merchant, each.at)),
        sorted(requests, key=lambda each: each.request.parent is not None),  # payments first
        decisions,
    )


async def accept_restore(
    runtime: Runtime, person: str, reason: str, *, without_witness: bool = False
) -> Accepted:
    """Put back what was sent after the backup, and resume sending. If cut short, run it again."""
    person, reason = one_line(person, "name"), one_line(reason, "reason")
    status = await restore_status(runtime)
    _check_ready(status, without_witness=without_witness)
    if faults := (await verify(runtime, with_archive=False)).faults:
        raise DamagedError(f"no backup would hold this ledger, which is faulty: {faults[0]}")
    async with session(runtime.url) as db:
        await contents.lock_archive(db)
        is_asked_for = status.held_because or without_witness
        accepted = Accepted(is_repeat=not is_asked_for and bool(await recovery.last_accepted(db)))
        # In its own transaction: it reads the whole archive, and webhooks must not wait for that.
        if runtime.settings.archive.store:
            async with db.transaction():
                await _anchor_afresh(db, runtime.settings.archive, person, reason, accepted)
        if accepted.is_repeat:
            return accepted
        async with db.transaction():
            await recovery.require_new_run(db)  # first, as connections are locked before all else
            status = await _status(db)
            _check_ready(status, without_witness=without_witness)
            await _put_back_sends(db, runtime, status, accepted)
            for merchant, last in status.last_payouts.items():
                if await lost_sends.put_back_periods(db, last, person):
                    accepted.payers_put_back.append(merchant)
            await _release(db, status)
            await audit.write(db, person, "restore.accept", {"reason": reason, **vars(accepted)})
            times = [status.backup_at, *(each.at for each in status.payouts)]
            since = min(filter(None, times), default=None)
            if (bank := runtime.settings.bank) and since:
                folders = Folders(bank.outgoing, bank.incoming)
                await asyncio.to_thread(folders.bring_back, since - _CLOCK_SKEW)
    return accepted


def _check_ready(status: Status, *, without_witness: bool) -> None:
    if status.merchants_missing:
        raise ConflictError(
            "merchants were added after the backup. Add them again first: "
            + ", ".join(status.merchants_missing)
        )
    if status.witnesses_missing and not without_witness:
        raise ConflictError(
            "what was sent after the backup is not fully known without the witness "
            f"{', '.join(status.witnesses_missing)}. Start a worker where it is. Failing that, "
            "book each payout that the bank has had since the backup with `restore payout`, and "
            "then accept --without-witness"
        )


async def _put_back_sends(db: Db, runtime: Runtime, status: Status, accepted: Accepted) -> None:
    accepted.witnesses_missing, now = status.witnesses_missing, runtime.now()
    accepted.payouts_found, accepted.requests_found = len(status.payouts), len(status.requests)
    accepted.decisions = status.decisions
    for request in status.requests:
        await lost_sends.put_back_request(db, request, now)
    if not status.knows_all_sends:
        accepted.requests_in_doubt = await recovery.mark_requests_unknown(db)
    await recovery.flag_requests_under_way(db)
    for payout in status.payouts:
        await lost_sends.put_back_payout(db, runtime.keyring, payout)
    if status.knows_all_sends:
        await lost_sends.void_unsent_payouts(db, now)
    accepted.payouts_in_doubt = await recovery.mark_payouts_unknown(db, _MAY_HAVE_GONE)


async def _release(db: Db, status: Status) -> None:
    await recovery.require_releases(db, {m: p.paid_to for m, p in status.last_payouts.items()})
    await recovery.skip_event_ids(db)
    await witness.release(db, None if status.knows_all_sends else _RETRIES_LAST)
    await batches.wake_waiting(db)
    await signals.add_for_every_hold(db)  # what their workflows wrote after the backup is lost
    await close_findings(db, RESTORE_FINDINGS)


async def _anchor_afresh(
    db: Db, settings: Archive, person: str, reason: str, accepted: Accepted
) -> None:
    async with open_archive(settings) as store:
        listed = await list_anchors(db, store)
        checked = await check_anchors(db, store, listed, every=True)
        if checked.is_foreign:
            raise DamagedError(checked.faults["installation"])
        damaged = await store.damaged(await contents.file_names(db))
        accepted.is_repeat &= not (damaged or checked.faults)
        if accepted.is_repeat:
            return
        await show_chains(db, store, ("journals", "entries"))
        await _forget_wrong_months(db, set(damaged))
        accepted.anchor, accepted.sets_aside = listed.last + 1, sorted(checked.failed)
        accepted.faults = list((damaged | checked.faults).values())[:_FAULTS_KEPT]
        restore = Restore(person, reason, accepted.faults, accepted.sets_aside)
        lost = [name for name in damaged if name.startswith((BODIES, PAYMENTS))]
        await write_anchor(db, store, accepted.anchor, await contents.heads(db), lost, restore)


async def _forget_wrong_months(db: Db, damaged: set[str]) -> None:
    """Keeps damaged or outdated months out of the new anchor. The next run writes them again."""
    files, entries = await contents.month_files(db), await contents.entries_by_month(db)
    wrong = {each.month for each in files if each.name in damaged}
    wrong |= {month for month, count in entries_in(files).items() if entries.get(month, 0) != count}
    await contents.forget_months(db, list(wrong))
