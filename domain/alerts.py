"""An alert, and the message that each channel is sent for it."""

import html
from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum
from typing import Any

from msgspec import Struct, json, structs

from domain.money import with_currency

MOST_LINES = 15


class Channel(StrEnum):
    WEBHOOK = "webhook"
    SLACK = "slack"
    EMAIL = "email"
    PAGERDUTY = "pagerduty"
    TEAMS = "teams"


class Urgency(StrEnum):
    INFO = "info"
    WARNING = "warning"
    CRITICAL = "critical"


class Alert(Struct, kw_only=True):
    type: str
    title: str  # what is wrong
    data: dict[str, Any]  # for programs
    money: str = ""
    command: str = ""  # that shows more
    page: str = ""  # of the console
    lines: list[str] = []
    urgency: Urgency = Urgency.CRITICAL
    incident: str = ""  # alerts that share it join one open incident

    def in_cell(self, name: str) -> "Alert":
        return structs.replace(
            self,
            title=f"cell {name}: {self.title}",
            data=self.data | {"cell": name},
            incident=self.incident and f"{self.incident} {name}",
        )


class Notice(Struct):
    """An alert in words."""

    title: str
    body: str
    urgency: Urgency
    incident: str


def amounts(by_currency: Mapping[str, int]) -> str:
    return ", ".join(with_currency(by_currency[code], code) for code in sorted(by_currency))


def message_for(channel: Channel, alert: Alert, at: datetime, console_url: object) -> str:
    """The amount and the link come before the details, which a channel may cut short."""
    places = [f"`tallygate {alert.command}`"] if alert.command else []
    if console_url and alert.page:
        site = str(console_url).rstrip("/").removesuffix("/console")
        places.append(f"{site}/console{alert.page}")
    parts = [f"Tallygate: {alert.title}", alert.money, places and f"See {' or '.join(places)}"]
    parts += [f"• {line}" for line in alert.lines[:MOST_LINES]]
    title, *body = (" ".join(str(part).split()) for part in parts if part)
    text = "\n".join([title, *body])
    message: object
    if channel is Channel.WEBHOOK:
        message = {"type": alert.type, "timestamp": at, "text": text, "data": alert.data}
    elif channel is Channel.SLACK:
        # Escaped, so that a provider's words cannot mention a channel or fake a link.
        message = {"text": html.escape(text, quote=False), "mrkdwn": False}
    else:
        incident = alert.incident or f"{alert.type} {at.isoformat()} {text}"
        message = Notice(title, "\n".join(body) or title, alert.urgency, incident)
    return json.encode(message).decode()
