"""An audit entry's detail, with its ids as links and its amounts in major units."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from markupsafe import Markup

from api.console.rendering import brief, url, words
from api.console.visit import Visit
from domain.evidence.reports import SOURCE_TITLES

# The fields that hold row numbers, and the noun by which the search finds each.
_NUMBERS = {
    "finding": "finding",
    "findings": "finding",
    "ids": "delivery",
    "line": "line",
    "lines": "line",
    "override": "override",
    "payout": "payout",
    "request": "request",
    "reverses": "manual journal",
    "rule": "rule",
    "settlement": "batch",
    "settlements": "batch",
}
_REFERENCES = frozenset(
    {"end_to_end_id", "order_id", "payment", "payments", "payout", "provider_ref", "request"}
)
_FOR_PROGRAMS = frozenset({"token", "version", "versions", "figures", "posted"})
_TIMES = frozenset({"from", "covers_from", "covers_to", "expires_at"})
_MOST_LISTED = 25


def fields_of(visit: Visit, action: str, detail: Mapping[str, Any]) -> Iterator[str]:
    for name, value in detail.items():
        if name in _FOR_PROGRAMS or value in (None, "", [], {}):
            continue
        if name in ("corrections", "delta") and "currency" not in detail:
            if "posted" not in detail:  # an older entry, which does not name its currency
                yield f"{brief({name: value})}, in minor units"
            continue
        values = value if isinstance(value, list) else [value]
        if all(addresses := [_address(action, name, each) for each in values[:_MOST_LISTED]]):
            links = map(Markup('<a href="{}">{}</a>').format, addresses, values)
            more = f" and {len(values) - _MOST_LISTED:,} more" if values[_MOST_LISTED:] else ""
            yield Markup("{}: {}{}").format(words(name), Markup(", ").join(links), more)
        else:
            yield brief({name: _readable(visit, name, value)}, detail.get("currency"))
    if posted := detail.get("posted"):  # a correction
        for each in posted["figures"]:
            change = {"before": each["before"], "after": each["after"]}
            yield f"{each['figure']} {brief(change, posted['currency'])}"


def _address(action: str, name: str, value: object) -> str | None:
    if type(value) is int:
        is_numbered = name in _NUMBERS and action != "run_requested"  # that one has no page
        return url("/payments", q=f"{_NUMBERS[name]} {value}") if is_numbered else None
    if not isinstance(value, str):
        return None
    if name == "merchant" or (action, name) == ("merchant_saved", "id"):
        return url("/money/merchant", id=value)
    if name == "month":
        return url("/money/months", month=value)
    is_reference = name in _REFERENCES or (action, name) == ("restore.payout", "id")
    return url("/payments", q=value) if is_reference and "refused" not in action else None


def _readable(visit: Visit, name: str, value: Any) -> object:
    if name == "source":
        return SOURCE_TITLES.get(value, value)
    if name == "sha256":
        return f"{value[:12]}…"
    if name in _TIMES and "T" in str(value):
        with suppress(ValueError, OverflowError):
            at = datetime.fromisoformat(str(value))
            return f"{at.astimezone(visit.zone):%F %R}" if at.timestamp() else "the start"
    return value
