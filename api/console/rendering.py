"""The templates, how values read in them, and the two static files."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from hashlib import sha256
from importlib.resources import files
from urllib.parse import urlencode

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from markupsafe import Markup

from api.console.wording import linked, reworded, signposted
from cells.scope import current_scope
from domain.evidence.reports import SOURCE_TITLES
from domain.money import currency_codes, shown

ROOT = "/console"
_TYPES = {"console.css": "text/css", "icon.svg": "image/svg+xml"}
ASSETS = {name: (files(__package__) / "static" / name).read_bytes() for name in _TYPES}
_VERSION = sha256(b"".join(ASSETS.values())).hexdigest()[:12]
_TONES = {
    "good": "OK ok applied matched paid approved verified active closed resolved",
    "bad": "MISMATCH critical dead failed returned mismatch unreachable held too_late",
    "serious": "break needs_release sent_unknown unknown",
    "warn": "DEGRADED warn parked overdue no_reports incomplete awaiting overridden invited "
    "reversal_pending",
}
# The fields of stored documents that are amounts of the document's `currency`.
_AMOUNTS = frozenset(
    {"amount", "balance", "delta", "difference", "fee", "gross", "net", "ours", "owed", "theirs"}
    | {"authorized", "captured", "refunded", "disputed", "refundable", "debit", "credit"}
    | {"before", "after"}
)
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}


async def serve_asset(request: web.Request) -> web.Response:
    name = request.path.rpartition("/")[2]
    headers = {"Cache-Control": "public, max-age=31536000, immutable"}  # its address is versioned
    return web.Response(body=ASSETS[name], content_type=_TYPES[name], headers=headers)


def url(path: str = "", **fields: object) -> str:
    query = urlencode({name: value for name, value in fields.items() if value is not None})
    return f"{ROOT}{path}?{query}".removesuffix("?")


def money(amount: int | Decimal | None, currency: str | None, sign: str = "-") -> str:
    if amount is None:
        return ""
    grouped = f"{Decimal(shown(int(amount), currency)):{sign if amount else '-'},f}"
    return grouped.replace("-", "\N{MINUS SIGN}")


def span(seconds: float) -> str:
    """A duration as text, rounded down to two units at most."""
    minutes = int(seconds // 60)
    (days, hours), rest = divmod(minutes // 60, 24), minutes % 60
    if days:
        return f"{days} d {hours} h" if days < 3 and hours else f"{days} d"
    if hours:
        return f"{hours} h {rest} min" if rest else f"{hours} h"
    return f"{minutes} min" if minutes else f"{max(0, int(seconds))} s"


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def words(name: str | None) -> str:
    return (name or "").replace("_", " ")


def percent(basis_points: int) -> str:
    return f"{Decimal(basis_points).scaleb(-2).normalize():f}"


def _entry(name: str, value: object, currency: object) -> str:
    """One field of a stored document, with money in major units."""
    if isinstance(value, int) and not isinstance(value, bool):
        if len(name) == 3 and name.isupper() and name in currency_codes():
            return f"{money(value, name)} {name}"
        if name in _AMOUNTS and isinstance(currency, str):
            return f"{words(name)}: {money(value, currency)} {currency}"
        if name.endswith("basis_points"):
            rate = words(name.removesuffix("basis_points").rstrip("_")) or "rate"
            return f"{rate}: {percent(value)}%"
    return f"{words(name)}: {brief(value, currency)}"


def brief(value: object, currency: object = None) -> str:
    """A stored document on one line. Long lists are cut, and say so."""
    if isinstance(value, Mapping):
        filled = {name: each for name, each in value.items() if each not in (None, "", [], {})}
        currency = value.get("currency", currency)
        return " · ".join(_entry(str(name), each, currency) for name, each in filled.items())
    if isinstance(value, list):
        more = f" and {len(value) - 8:,} more" if value[8:] else ""
        return ", ".join(brief(each, currency) for each in value[:8]) + more
    return str(value)


def _labelled(cells: Markup, headings: Sequence[str]) -> Markup:
    """Gives each cell its column's name, for a narrow screen, where rows are stacked."""
    named = zip(headings, cells.split("<td")[1:], strict=True)
    cell = Markup('<td data-label="{}"{}')
    return Markup().join(cell.format(heading.rstrip(">"), rest) for heading, rest in named)


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=lambda value: "" if value is None else value,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"url": url, "cell_scope": current_scope, "version": _VERSION}
_templates.filters |= {
    "money": money,
    "span": span,
    "counted": counted,
    "words": words,
    "brief": brief,
    "reworded": reworded,
    "linked": lambda text: linked(text, ROOT),
    "signposted": lambda text: signposted(text, ROOT),
    "labelled": _labelled,
    "month": "{:%B %Y}".format,
    "grouped": "{:,}".format,
    "source_title": SOURCE_TITLES.get,
    "tone": lambda word: _TONE_OF.get(word, "plain"),
    "local": pass_context(lambda page, at: at.astimezone(page["zone"])),
    "since": pass_context(lambda page, at: span((page["now"] - at).total_seconds())),
    "until": pass_context(lambda page, at: span((at - page["now"]).total_seconds())),
}


def render(template: str, **context: object) -> str:
    return _templates.get_template(f"{template}.html").render(context)
