"""Webhook endpoints, and what has become of their messages."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, AwareDatetime, BaseModel, Field

from api.v1.endpoints import Call, Input, Limited, Routes, page, refusal
from cells.routing import routed
from domain.access.roles import PAYERS
from domain.outgoing import MessageState
from domain.text.duration import parse_duration
from services.outgoing.endpoints import Webhooks

routes = Routes()


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise refusal("is not between the years 1 and 9999 in UTC") from None


class NewWebhook(Input):
    url: str
    merchant: str | None = Field(default=None, description="Without one, the key's own, or all.")
    events: list[str] = Field(default=[], description="Such as `refund.*`. Empty means all.")


class WebhookChange(Input):
    url: str | None = None
    events: list[str] | None = None
    enabled: bool | None = None


class Rotation(Input):
    overlap: str = Field(
        default="24h",
        pattern=r"^([0-9]{1,9}(ms|[smhdw])){1,6}$",
        description="Such as `0s` or `2h`.",
    )


class Replay(Input):
    ids: list[str] = Field(default=[], max_length=1000)
    state: MessageState = MessageState.DEAD
    since: Annotated[AwareDatetime, AfterValidator(_in_utc)] | None = None


class WebhookQuery(Limited):
    after: str | None = Field(default=None, description="`next` of the page before.")


class MessageQuery(WebhookQuery):
    state: MessageState | None = None


class Webhook(BaseModel):
    id: str
    merchant: str | None
    url: str
    events: list[str]
    enabled: bool
    created_at: datetime


class WebhookWithSecret(Webhook):
    secret: str


class WebhookPage(BaseModel):
    webhooks: list[Webhook]
    next: str | None


class Message(BaseModel):
    id: str
    type: str
    timestamp: datetime
    merchant: str | None
    data: dict[str, Any]
    state: MessageState
    attempts: int
    attempted_at: datetime | None
    error: str | None
    due_at: datetime | None


class MessagePage(BaseModel):
    messages: list[Message]
    next: str | None


class Replayed(BaseModel):
    replayed: int


def _webhooks(call: Call) -> Webhooks:
    return routed(Webhooks)(call.runtime, call.actor, call.holder.merchant)


@routes.post("/v1/webhooks", PAYERS, body=NewWebhook, status=201)
async def add_webhook(call: Call) -> WebhookWithSecret:
    """Have events sent to an address. Only this answer shows the secret that signs them."""
    new = call.json(NewWebhook)
    return WebhookWithSecret(**await _webhooks(call).add(new.url, new.merchant, new.events))


@routes.get("/v1/webhooks", query=WebhookQuery)
async def list_webhooks(call: Call) -> WebhookPage:
    """Webhook endpoints, oldest first."""
    query = call.query(WebhookQuery)
    rows = _webhooks(call).endpoints(query.after, query.limit + 1)
    return WebhookPage(**await page(rows, query.limit, names=("webhooks", "next")))


@routes.get("/v1/webhooks/{endpoint}")
async def show_webhook(call: Call) -> Webhook:
    """One webhook endpoint, without its secret."""
    return Webhook(**await _webhooks(call).endpoint(call.path("endpoint")))


@routes.add("PATCH", "/v1/webhooks/{endpoint}", PAYERS, body=WebhookChange)
async def change_webhook(call: Call) -> Webhook:
    """Change the address or the event types, or switch sending off or on."""
    name, change = call.path("endpoint"), call.json(WebhookChange)
    return Webhook(**await _webhooks(call).change(name, change.url, change.events, change.enabled))


@routes.add("DELETE", "/v1/webhooks/{endpoint}", PAYERS)
async def remove_webhook(call: Call) -> Webhook:
    """Remove a webhook endpoint and its messages."""
    return Webhook(**await _webhooks(call).remove(call.path("endpoint")))


@routes.post("/v1/webhooks/{endpoint}/rotate", PAYERS, body=Rotation)
async def rotate_webhook_secret(call: Call) -> WebhookWithSecret:
    """Replace the secret. During the overlap, messages carry a signature from each."""
    name, overlap = call.path("endpoint"), parse_duration(call.json(Rotation).overlap)
    return WebhookWithSecret(**await _webhooks(call).rotate(name, overlap))


@routes.get("/v1/webhooks/{endpoint}/messages", query=MessageQuery)
async def list_webhook_messages(call: Call) -> MessagePage:
    """An endpoint's messages and what has become of them, newest first."""
    name, query = call.path("endpoint"), call.query(MessageQuery)
    rows = await _webhooks(call).messages(name, query.state, query.after, query.limit + 1)
    return MessagePage(**await page(rows, query.limit, names=("messages", "next")))


@routes.post("/v1/webhooks/{endpoint}/replay", PAYERS, body=Replay)
async def replay_webhook_messages(call: Call) -> Replayed:
    """Send again the events in `ids`, or else every message in `state`."""
    name, which = call.path("endpoint"), call.json(Replay)
    return Replayed(
        replayed=await _webhooks(call).replay(name, which.ids, which.state, which.since)
    )
