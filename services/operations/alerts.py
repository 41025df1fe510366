"""Say what is wrong, how much money it concerns and where to look, once for each problem.

An alert is queued in the transaction that records its cause, or marks it as alerted.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any

from db import cells, findings
from db.access import audit
from db.access.keyring import Keyring
from db.delivery import broken, inbox
from db.operations import alerts as alerts_db
from db.postgres.pool import Db
from domain.alerts import MOST_LINES, Alert, Channel, Urgency, amounts, message_for
from domain.delivery.inbox import DeliveryError
from domain.errors import BadInputError, MissingKeyError
from domain.findings.kinds import FindingKind, Severity, SourceCheck, SourceStatus, Verdict
from domain.money import with_currency
from providers.base import adapter_class
from services.database import Database
from settings.model import Settings
from settings.notifying import Alerts

_ROWS_IN_A_MESSAGE = 500
_BETWEEN_DEAD_LETTER_ALERTS = timedelta(seconds=30)
_FOR_A_RUN_TO_START = timedelta(seconds=40)
_FOR_A_RUN_TO_FINISH = timedelta(hours=4)
_PAYOUT_FAILURES_ARE_NEWS_FOR = timedelta(days=14)  # a backfill brings in older ones
_FAILED_PAYOUT = re.compile(r"settlement .+?: payout \d+ (failed|returned): (?!voided: )")
Rows = Sequence[Mapping[str, Any]]


async def queue(
    db: Db,
    settings: Alerts,
    alert: Alert,
    at: datetime | None = None,
    only: Sequence[Channel] = tuple(Channel),
) -> None:
    at = at or await audit.current_time(db)
    if cell := await cells.this_cell(db):
        alert = alert.in_cell(cell["name"])
    for channel in settings.channels:
        if channel in only:
            message = message_for(channel, alert, at, settings.console_url)
            await alerts_db.add(db, channel, message, at)


def _severities(settings: Alerts) -> list[Severity]:
    return [each for each in Severity if each.at_least(settings.min_severity)]


async def queue_new(db: Db, settings: Alerts, run_id: int | None) -> None:
    """A program is sent every new finding, in pages. People get one message."""
    if not settings.any_channel:
        return
    for_people: list[Mapping[str, Any]] = []
    while page := await findings.take_unalerted(db, _severities(settings), _ROWS_IN_A_MESSAGE):
        new = [dict(row) for row in page]
        data = {"run": run_id, "findings": new}
        alert = _of_findings("findings.new", f"{len(new)} new finding(s)", new, data)
        await queue(db, settings, alert, only=[Channel.WEBHOOK])
        for_people += [row for row in new if not _has_own_alert(row)]
    if for_people:
        alert = _of_findings("findings.new", f"{len(for_people)} new finding(s)", for_people, {})
        await queue(db, settings, alert, only=[c for c in Channel if c is not Channel.WEBHOOK])


def _has_own_alert(finding: Mapping[str, Any]) -> bool:
    if finding["kind"] == FindingKind.STUCK:
        return bool(_FAILED_PAYOUT.match(finding["detail"]))
    return bool(finding["kind"] == FindingKind.DEAD_LETTERED)


async def queue_reminder(db: Db, settings: Alerts) -> None:
    wanted = _severities(settings)
    counts = {name: n for name, n in (await findings.count_open(db)).items() if name in wanted}
    if counts:
        listed = findings.gravest_first(db, MOST_LINES)
        gravest = [row async for row in listed if row["severity"] in wanted]
        title = f"{sum(counts.values())} finding(s) still open"
        data = {"open": counts, "findings": gravest}
        alert = _of_findings("findings.reminder", title, gravest, data)
        alert.urgency, alert.incident = Urgency.WARNING, alert.type
        await queue(db, settings, alert)


def _of_findings(kind: str, title: str, listed: Rows, data: dict[str, Any]) -> Alert:
    largest: Counter[tuple[object, str]] = Counter()  # a payment's findings overlap
    balances: Counter[str] = Counter()  # and a balance's difference includes those of payments
    for row in listed:
        if row["currency"] and row["delta"]:
            about = (row["provider_ref"] or row["id"], row["currency"])
            if row["kind"] == FindingKind.BALANCE_MISMATCH:
                balances[row["currency"]] += abs(row["delta"])
            else:
                largest[about] = max(largest[about], abs(row["delta"]))
    total: Counter[str] = Counter()
    for (_, currency), amount in largest.items():
        total[currency] += amount
    total |= balances  # the greater of the two
    subject = f"These {len(listed)} differ" if len(listed) > 1 else "It differs"
    is_grave = any(Severity(row["severity"]).at_least(Severity.BREAK) for row in listed)
    return Alert(
        type=kind,
        title=title,
        data=data,
        money=f"{subject} by {amounts(total)}." if total else "",
        command="findings list",
        page="/findings",
        lines=[
            f"{row['severity']} {row['kind']} {row['provider_ref'] or ''}: {row['detail']}"
            for row in listed[:MOST_LINES]
        ],
        urgency=Urgency.CRITICAL if is_grave else Urgency.WARNING,
    )


async def queue_disputes_due(db: Db, settings: Alerts, due: Rows) -> None:
    total: Counter[str] = Counter()
    for row in due:
        total[row["currency"]] += row["amount"]
    alert = Alert(
        type="disputes.due",
        title=f"{len(due)} dispute(s) need a response soon",
        data={"disputes": due},
        money=f"At stake: {amounts(total)}.",
        command="disputes list",
        page="/disputes",
        lines=[
            f"{row['provider_ref']}: {with_currency(row['amount'], row['currency'])},"
            f" by {row['due_by']:%F %R} UTC"
            for row in due[:MOST_LINES]
        ],
        urgency=Urgency.WARNING,
    )
    await queue(db, settings, alert)


async def queue_degraded(
    db: Db, settings: Settings, run_id: int, sources: Sequence[SourceCheck]
) -> None:
    """A run that lacks just what the one before it lacked is not alerted again that day."""
    if not settings.alerts.any_channel:
        return
    lacking = [s for s in sources if s.status not in (SourceStatus.OK, SourceStatus.NOT_CHECKED)]
    lacking = lacking or [each for each in sources if each.status != SourceStatus.OK]
    cause = sha256(str([f"{s.connection} {s.source} {s.status}" for s in lacking]).encode())
    since = await alerts_db.last_run_with(db, [Verdict.OK, Verdict.MISMATCH])
    incident = f"degraded after run {since}: {cause.hexdigest()}"
    if await alerts_db.is_first(db, f"{incident} {await audit.current_time(db):%F}"):
        alert = await _of_run(db, "run.degraded", f"run {run_id} is DEGRADED", settings)
        alert.data |= {"run": run_id, "sources": lacking}
        why = (f"{each.connection}: {each.status}, {each.detail}" for each in lacking)
        alert.lines = list(dict.fromkeys(why)) or ["There is no source to check against."]
        alert.incident = incident
        await queue(db, settings.alerts, alert)


async def queue_missed_run(db: Db, settings: Settings) -> None:
    """Once a day, for as long as no run finishes."""
    due_at = await alerts_db.take_missed_run(db, _FOR_A_RUN_TO_START, _FOR_A_RUN_TO_FINISH)
    if due_at is None:
        return
    incident = f"missed after run {await alerts_db.last_run_with(db, list(Verdict))}"
    if await alerts_db.is_first(db, f"{incident} {due_at:%F}"):
        title = f"the run that was due at {due_at:%F %R} UTC has not happened"
        alert = await _of_run(db, "run.missed", title, settings)
        alert.data["due_at"] = due_at
        alert.lines = ["A worker or Temporal may be down, the schedule paused, or the run stuck."]
        alert.command, alert.incident = "doctor", incident
        await queue(db, settings.alerts, alert)


async def _of_run(db: Db, kind: str, title: str, settings: Settings) -> Alert:
    captured = await alerts_db.captured_since_complete_run(db, list(settings.connections))
    return Alert(
        type=kind,
        title=title,
        data={"captured": captured},
        money=f"Payments taken since the last complete run: {amounts(captured) or 'none'}.",
        command="reconcile",
        page="/money/runs",
    )


async def queue_failed_provider_payouts(
    db: Db, settings: Alerts, now: datetime, with_sellers: Sequence[str]
) -> None:
    since = now - _PAYOUT_FAILURES_ARE_NEWS_FOR
    for row in await alerts_db.take_failed_provider_payouts(db, since, with_sellers):
        alert = Alert(
            type="provider_payout.failed",
            title=f"{row['connection']}'s payout {row['payout']} to your bank failed or was undone",
            data=dict(row),
            money=f"{with_currency(row['amount'], row['currency'])} is back at the provider.",
            command=f"proof-of-cash --from {since:%F} --to {now:%F}",
            page="/money/cash",
            lines=[
                "The provider's dashboard says why. It may pay out no more until that is mended."
            ],
        )
        await queue(db, settings, alert)


async def _stated_in(db: Db, keyring: Keyring, ids: Sequence[int]) -> list[tuple[str, int]]:
    """The currency and amount of each that states them. No fault in one may stop the alert."""
    found = []
    async for stored in broken.with_bodies(db, ids):
        with suppress(DeliveryError, BadInputError, MissingKeyError):
            body = await inbox.open_body(db, keyring, stored)
            if body and (money := adapter_class(stored["provider"]).stated_money(body)):
                found.append(money)
    return found


async def queue_dead_letters(db: Db, keyring: Keyring, settings: Alerts) -> None:
    if not (dead := await broken.take_unalerted(db, _BETWEEN_DEAD_LETTER_ALERTS)):
        return
    named = [(row["connection"], row["provider_ref"]) for row in dead if row["provider_ref"]]
    captured = await alerts_db.captured_of(db, named)
    found = await _stated_in(db, keyring, [row["id"] for row in dead])
    stated: Counter[str] = Counter()
    for currency, amount in found:
        stated[currency] += amount
    money = [f"They state {amounts(stated)} in all."] if found else []
    if unread := len(dead) - len(found):
        money.append(f"No amount can be read in {unread} of them.")
    if captured:
        money.append(f"The booked payments that they name come to {amounts(captured)}.")
    causes = Counter((row["connection"], row["reason"], row["event_type"]) for row in dead)
    alert = Alert(
        type="deliveries.dead",
        title=f"{len(dead)} new dead letter(s) could not be booked",
        data={
            "count": len(dead),
            "stated": dict(stated),
            "captured": captured,
            "deliveries": [dict(row) for row in dead[:_ROWS_IN_A_MESSAGE]],
        },
        money=" ".join(money),
        command="deliveries list --state dead",
        page="/deliveries",
        lines=[
            f"{connection}: {count} {reason} {event_type or ''}"
            for (connection, reason, event_type), count in causes.most_common(MOST_LINES)
        ],
        incident="dead letters",
    )
    await queue(db, settings, alert)


async def queue_cell_down(database: Database, name: str, why: str) -> None:
    """From a cell that is up, once a day."""
    alert = Alert(
        type="cell.down",
        title=f"the cell {name} is down: {why}",
        data={"down": name},
        command="doctor",
        page="/",
        lines=["Its webhooks are refused with 503, and every total lacks it."],
        incident=f"{name} is down",
    )
    async with database.transaction() as db:
        if await alerts_db.is_first(db, f"{alert.incident} {database.now():%F}"):
            await queue(db, database.settings.alerts, alert)
