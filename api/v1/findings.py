"""/v1/findings: what does not add up, and a person's decisions on it."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from api.v1.endpoints import MINOR_UNITS, WHOLE, Call, Input, Name, PageQuery, Routes, RowId, page
from cells.routing import routed
from domain.access.roles import OPERATORS, STAFF
from domain.findings.kinds import FindingKind, Severity
from domain.findings.selection import Filter
from domain.money import MAX_AMOUNT
from services.findings import correcting, reading, resolving
from services.findings.correcting import Correction

routes = Routes()
_Note = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]
_Version = Annotated[int, Field(ge=1, lt=2**31, description="As the finding was listed."), WHOLE]
_Amount = Annotated[int, Field(ge=-MAX_AMOUNT, le=MAX_AMOUNT), MINOR_UNITS]


class FindingQuery(PageQuery):
    state: Literal["open", "resolved", "closed", "any"] = "open"
    kind: FindingKind | None = None
    severity: Severity | None = None
    connection: Name | None = None
    payment: Name | None = Field(default=None, description="Any of its ids.")


class Finding(BaseModel):
    id: int
    version: int = Field(description="It rises when the compared values change.")
    state: str
    kind: str
    severity: Severity
    connection: str
    provider_ref: str | None
    merchant: str | None
    merchant_reference: str | None
    currency: str | None
    ours: int | None
    theirs: int | None
    delta: int | None
    detail: str
    holds: bool
    first_seen: datetime
    age_seconds: int
    resolved_by: str | None
    note: str | None


class FindingPage(BaseModel):
    data: list[Finding]
    next_after: int | None


class FindingVersion(Input):
    id: RowId
    version: _Version


class FindingsDecision(Input):
    findings: list[FindingVersion] = Field(min_length=1, max_length=1000)
    note: _Note

    def versions(self) -> dict[int, int]:
        return {each.id: each.version for each in self.findings}


class FindingsDecided(BaseModel):
    count: int
    sums: dict[str, int] = Field(description="Of the differences without signs, by currency.")
    repeated: bool = Field(description="It had been done already, and was not done again.")


class CorrectionDraft(Input):
    version: _Version
    figures: dict[str, _Amount] = Field(
        default={},
        description=f"What each should be, of: {', '.join(correcting.CORRECTABLE)}. "
        "By default, the provider's figures.",
    )


class CorrectionOrder(CorrectionDraft):
    token: Name = Field(description="From the preview.")
    note: _Note


@routes.get("/v1/findings", STAFF, query=FindingQuery)
async def list_findings(call: Call) -> FindingPage:
    """Findings, oldest first."""
    query = call.query(FindingQuery)
    which = Filter((), query.state, query.kind, query.severity, query.connection, query.payment)
    rows = routed(reading.list_findings)(call.runtime, which, query.after, query.limit + 1)
    return FindingPage(**await page(rows, query.limit))


@routes.post("/v1/findings/resolve", OPERATORS, body=FindingsDecision)
async def resolve_findings(call: Call) -> FindingsDecided:
    """Resolve findings, which releases their holds. If any has changed, none is resolved."""
    body = call.json(FindingsDecision)
    done = await routed(resolving.resolve)(
        call.runtime, Filter(), body.versions(), call.actor, body.note
    )
    return FindingsDecided(count=done.count, sums=done.sums, repeated=done.repeated)


@routes.post("/v1/findings/reopen", OPERATORS, body=FindingsDecision)
async def reopen_findings(call: Call) -> FindingsDecided:
    """Take back the resolution of findings. Their holds bind again."""
    body = call.json(FindingsDecision)
    done = await routed(resolving.reopen)(
        call.runtime, Filter(), body.versions(), call.actor, body.note
    )
    return FindingsDecided(count=done.count, sums=done.sums, repeated=done.repeated)


@routes.post("/v1/findings/{finding}/correction/preview", OPERATORS, body=CorrectionDraft)
async def preview_correction(call: Call) -> Correction:
    """The journal that a correction would post. Nothing is changed."""
    body = call.json(CorrectionDraft)
    request = correcting.Request(call.path_id("finding"), body.version, body.figures)
    return await routed(correcting.preview)(call.runtime, request)


@routes.post("/v1/findings/{finding}/correction", OPERATORS, body=CorrectionOrder)
async def correct_finding(call: Call) -> Correction:
    """Post the correction that a preview showed."""
    body = call.json(CorrectionOrder)
    request = correcting.Request(call.path_id("finding"), body.version, body.figures)
    return await routed(correcting.correct)(
        call.runtime, request, call.actor, body.note, body.token
    )
