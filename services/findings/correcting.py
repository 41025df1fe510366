"""A person says what a finding's figures should be, sees the journal, and posts it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from hashlib import sha256
from typing import Any

from pydantic import BaseModel, Field

from db import findings
from db.access import audit
from db.delivery import connections
from db.evidence import reports
from db.ledger import calendar as calendar_db, journals, payments
from db.postgres.pool import Db, rolled_back
from domain.errors import BadInputError, ConflictError
from domain.evidence.reports import RowKind
from domain.findings import corrections
from domain.findings.kinds import FindingKind, ObservedFinding
from domain.findings.selection import Filter, changed, check_signed, check_version
from domain.ledger.booking import Payment
from domain.ledger.facts import PaymentUpdate
from domain.ledger.history import history_of
from domain.ledger.journals import HOUSE
from domain.ledger.postings import RowTotal, row_postings
from domain.money import MAX_AMOUNT
from domain.orders.records import SUBJECT_PREFIX
from domain.reconciliation.judgement import Discrepancy
from services.delivery.apply import apply_updates
from services.ledger import balance_rows
from services.reconciliation.comparison import ComparedPayment, examine, run_rules
from services.reconciliation.recording import of_payment
from services.runtime import ProviderConnection, Runtime

Finding = Mapping[str, Any]
CORRECTABLE = (*corrections.FIGURES, "balance")
# The kinds that come from comparing one payment, so they can be checked again without a run.
_PER_PAYMENT = frozenset(
    {
        FindingKind.AMOUNT_MISMATCH,
        FindingKind.CONSERVATION_BREACH,
        FindingKind.CURRENCY_MISMATCH,
        FindingKind.DUPLICATE_LOCAL,
        FindingKind.DUPLICATE_REMOTE,
        FindingKind.FEE_GROSS_NET,
        FindingKind.IN_FLIGHT,
        FindingKind.MISSING_JOURNAL,
        FindingKind.MISSING_LOCALLY,
        FindingKind.MISSING_REMOTELY,
        FindingKind.PARKED_STALE,
        FindingKind.PARTIAL_STATE_DIVERGENCE,
        FindingKind.STATUS_MISMATCH,
        FindingKind.UNSETTLED_PAST_SLA,
    }
)


@dataclass(frozen=True)
class Request:
    """With neither `figures` nor `changes`, it takes the provider's figures."""

    finding: int
    version: int | None = None
    figures: Mapping[str, int] = field(default_factory=dict)  # what each should be
    changes: Mapping[str, int] = field(default_factory=dict)  # by how much each should change


class CorrectedFigure(BaseModel):
    figure: str
    before: int
    after: int


class CorrectionEntry(BaseModel):
    effective_on: date
    merchant: str
    account: str
    currency: str
    amount: int = Field(description="A debit is positive.")


class Correction(BaseModel):
    finding: int
    version: int
    currency: str
    figures: list[CorrectedFigure]
    entries: list[CorrectionEntry]
    closes: bool = Field(description="Whether the finding is gone after it.")
    remaining: list[str] = Field(description="What still differs after it.")
    token: str
    repeated: bool


@dataclass(frozen=True)
class Sides:
    """The ledger's figures, and the provider's."""

    currency: str
    ours: dict[str, int]
    theirs: dict[str, list[int]]  # only those that differ
    examined: ComparedPayment | None = None


def read_changes(texts: Sequence[str]) -> dict[str, int]:
    changes = {}
    for text in texts:
        match = re.fullmatch(r"(\w+)=([+-]\d{1,18})", text.strip())
        if not match or match[1] not in CORRECTABLE or abs(int(match[2])) > MAX_AMOUNT:
            raise BadInputError(
                f"{text!r} is not a correction such as captured=+1 or refunded=-250, in minor "
                f"units; it can change: {', '.join(CORRECTABLE)}"
            )
        changes[match[1]] = int(match[2])
    return changes


def read_figures(texts: Mapping[str, str], currency: str) -> dict[str, int]:
    """Parse amounts that a person typed in major units into minor units."""
    spelled = {
        name.strip().lower().replace("authorised", "authorized"): v for name, v in texts.items()
    }
    return {name: corrections.read_amount(text, currency) for name, text in spelled.items()}


async def currency_of(runtime: Runtime, finding_id: int) -> str:
    """A closed finding is accepted too, since its correction may be submitted twice."""
    async with runtime.pool.acquire() as db:
        found = await findings.by_id(db, finding_id)
        ref = found["provider_ref"]
        ours = (await payments.load(db, found["connection"], [ref])).get(ref) if ref else None
    if not (currency := ours.position.currency if ours else found["currency"]):
        raise BadInputError("the finding has no figures to correct")
    return str(currency)


async def sides(runtime: Runtime, finding_id: int) -> Sides:
    """Raises BadInputError where the finding cannot be corrected."""
    async with runtime.pool.acquire() as db:
        found = await findings.by_id(db, finding_id)
        return await _sides(runtime, db, _connection_of(runtime, found), found)


async def preview(runtime: Runtime, request: Request) -> Correction:
    """The correction is posted and rolled back, so the preview is just what `correct` does."""
    async with runtime.pool.acquire() as db, rolled_back(db):
        return await _post(runtime, db, await _lock(db, request), request, "preview", "preview")


async def correct(
    runtime: Runtime, request: Request, person: str, note: str, token: str | None = None
) -> Correction:
    """With a preview's `token`, the correction is refused unless its journal is the one shown."""
    check_signed(person, note)
    asked = {"note": note, "figures": dict(request.figures), "corrections": dict(request.changes)}
    async with runtime.transaction() as db:
        found = await _lock(db, request)
        if found["state"] != "open" and (earlier := await audit.find(db, _key(found))):
            detail = earlier["detail"]
            if found["resolved_by"] == person and asked.items() <= detail.items():
                return Correction(**detail["posted"] | {"repeated": True})
        posted = await _post(runtime, db, found, request, person, note)
        if token not in (None, posted.token):
            raise changed("the journal is no longer the one that was shown, so nothing was posted")
        detail = {"findings": [found["id"]], **asked, "posted": posted.model_dump(mode="json")}
        await audit.write(db, person, "findings_resolved", detail, _key(found))
    return posted


def _key(found: Finding) -> str:
    return f"finding:{found['id']}:{found['version']}"


async def _lock(db: Db, request: Request) -> Finding:
    """Locks the connection, merchant and finding in the same order as a run, to avoid deadlock."""
    name = (await findings.by_id(db, request.finding))["connection"]
    await reports.lock(db, name)
    await connections.lock(db, name)
    await findings.lock_merchants_of(db, [request.finding])
    found = await findings.by_id(db, request.finding, lock=True)
    check_version(found["id"], found["version"], request.version)
    return found


def _connection_of(runtime: Runtime, found: Finding) -> ProviderConnection:
    if found["connection"] not in runtime.connections:
        raise BadInputError("the finding is about no connection's figures, so has none to correct")
    return runtime.connection(found["connection"])


async def _sides(runtime: Runtime, db: Db, connection: ProviderConnection, found: Finding) -> Sides:
    if found["kind"] == FindingKind.BALANCE_MISMATCH and found["subject"].startswith("balance:"):
        return Sides(found["currency"], {"balance": found["ours"]}, {"balance": [found["theirs"]]})
    if found["subject"].startswith(SUBJECT_PREFIX):
        raise BadInputError(
            "an order is no evidence for the books; mend it, or resolve the finding"
        )
    ref = found["provider_ref"]
    examined = await _examine(runtime, db, connection, ref) if ref else None
    if examined is None or examined.payment is None:
        raise BadInputError(
            "the finding is about no payment of ours; healing brings in a missing one"
        )
    observed = _observed(runtime, examined).get(found["kind"])
    if found["kind"] in _PER_PAYMENT and (observed is None or observed.detail != found["detail"]):
        raise changed(
            "the payment or its reports have changed since this finding was made",
            "reconcile, and look at it again",
        )
    history = history_of(examined.payment.facts)
    theirs = corrections.providers_figures(history, examined.judgement.discrepancies)
    return Sides(history.currency, corrections.figures_of(history), theirs, examined)


async def _examine(
    runtime: Runtime, db: Db, connection: ProviderConnection, ref: str
) -> ComparedPayment:
    rules = await run_rules(runtime, db, connection.name)
    return (await examine(db, connection.name, [ref], rules))[0]


def _observed(runtime: Runtime, examined: ComparedPayment) -> dict[str, ObservedFinding]:
    """The payment's findings as a run would now have them, by kind."""
    return {each.kind: each for each in of_payment(examined, runtime.settings.policy.grading)}


def _wanted(both: Sides, request: Request, found: Finding) -> dict[str, int]:
    if unknown := {*request.figures, *request.changes} - both.ours.keys():
        raise BadInputError(
            f"this finding has no figure {min(unknown)[:40]!r}; it has: {', '.join(both.ours)}"
        )
    moved = {name: both.ours[name] + change for name, change in request.changes.items()}
    wanted = {**request.figures, **moved} or corrections.default_figures(both.theirs, both.currency)
    ours = both.examined.payment if both.examined else None
    limit = abs(found["delta"] or 0) or max([f.amount for f in ours.facts] if ours else [0])
    for name, amount in wanted.items():
        theirs = both.theirs.get(name, [])
        corrections.check_figure(name, both.ours[name], amount, theirs, limit, both.currency)
    if all(both.ours[name] == amount for name, amount in wanted.items()):
        raise BadInputError("those are our figures already, so there is nothing to correct")
    return wanted


async def _post(
    runtime: Runtime, db: Db, found: Finding, request: Request, person: str, note: str
) -> Correction:
    if found["state"] != "open":
        raise ConflictError(f"finding {found['id']} is {found['state']}, so nothing was posted")
    connection, now = _connection_of(runtime, found), runtime.now()
    both = await _sides(runtime, db, connection, found)
    wanted = _wanted(both, request, found)
    await findings.resolve(db, [found["id"]], person, note)
    if (before := both.examined) and before.payment:
        if found["kind"] != FindingKind.DUPLICATE_REMOTE:  # a second charge is the customer's
            wanted = corrections.with_authorization(history_of(before.payment.facts), wanted)
        figures, entries = await _correct_payment(
            db, connection, before.payment, before.judgement.discrepancies, wanted, now
        )
        agreed, remaining = await _compare_again(runtime, db, connection, found, before)
    else:
        figures, entries = wanted, await _correct_balance(db, found, wanted["balance"], now)
        agreed, remaining = [found["id"]] if wanted["balance"] == found["theirs"] else [], []
    await findings.resolve(db, agreed, person, note, "closed")
    posted = Correction(
        finding=found["id"],
        version=found["version"],
        currency=both.currency,
        figures=[
            CorrectedFigure(figure=name, before=was, after=figures[name])
            for name, was in both.ours.items()
            if was != figures[name]
        ],
        entries=entries,
        closes=found["id"] in agreed,
        remaining=remaining,
        token="",
        repeated=False,
    )
    posted.token = sha256(posted.model_dump_json().encode()).hexdigest()[:16]
    return posted


async def _correct_balance(
    db: Db, found: Finding, wanted: int, now: datetime
) -> list[CorrectionEntry]:
    account, change = found["subject"].split(":")[1], wanted - found["ours"]
    row = balance_rows.unverified_row(
        _key(found), RowKind.ADJUSTMENT, now, account, found["currency"], change
    )
    await balance_rows.book_unverified_rows(
        db, found["connection"], [row], f"correction of finding {found['id']}"
    )
    today = await calendar_db.today(db, now)
    total = RowTotal(row.kind, found["currency"], found["currency"], change, change, 0, change)
    return [
        CorrectionEntry(
            effective_on=today,
            merchant=HOUSE,
            account=p.account,
            currency=p.currency,
            amount=p.amount,
        )
        for p in row_postings(total, "")
    ]


async def _correct_payment(
    db: Db,
    connection: ProviderConnection,
    ours: Payment,
    discrepancies: Sequence[Discrepancy],
    wanted: Mapping[str, int],
    now: datetime,
) -> tuple[dict[str, int], list[CorrectionEntry]]:
    """The correction is one more input to the payment's fold, so that replay repeats it."""
    key_of, earlier = connection.adapter.fact_key, len(await journals.entries_of(db, ours.id))
    facts = corrections.correction_facts(
        ours.facts, wanted, discrepancies, key_of, int(now.timestamp())
    )
    await apply_updates(db, connection, [PaymentUpdate(ours.ref, facts, is_final_ref=False)])
    entries = (await journals.entries_of(db, ours.id))[earlier:]
    figures = corrections.figures_of(history_of([*ours.facts, *facts]))
    return figures, [CorrectionEntry(**row) for row in entries]


async def _compare_again(
    runtime: Runtime,
    db: Db,
    connection: ProviderConnection,
    found: Finding,
    before: ComparedPayment,
) -> tuple[list[int], list[str]]:
    """Returns the findings that are gone, and what still differs.

    Agreeing with one source can mean differing from the other. That finding is raised at once.
    """
    was = _observed(runtime, before)
    remains = _observed(runtime, await _examine(runtime, db, connection, before.ref))
    others = [each for kind, each in remains.items() if kind != found["kind"]]
    await findings.raise_now(db, connection.name, others)
    which = Filter(state="any", connection=connection.name, payment=before.ref)
    agreed = [
        row["id"]
        async for row in findings.listing(db, which)
        if row["kind"] in was.keys() - remains.keys()
        and (row["state"] == "open" or row["id"] == found["id"])
    ]
    return agreed, [each.detail for kind, each in remains.items() if kind != FindingKind.IN_FLIGHT]
