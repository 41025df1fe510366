"""One request to the console: who makes it, what they typed, and the ways to answer."""

import asyncio
import hmac
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import date
from typing import Any, TypeVar
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from aiohttp import web

from api.addresses import client_address
from api.console.rendering import ROOT, render
from api.console.temporal_ui import TemporalUi
from api.console.wording import sentence
from domain.access.roles import OPERATORS, STAFF, Operator, Role, Session
from domain.errors import BadInputError, NotFoundError, UnreachableError
from services.access import sessions
from services.database import first_rows
from services.runtime import Runtime

COOKIE = "__Host-tallygate"
TOKEN = re.compile(r"[A-Za-z0-9_-]{43}")
PAGE_ROWS = 25
PROVIDER_SECONDS = 20
ADMINS = frozenset({Role.ADMIN})
_NEVER_KEPT = ("password", "code_from_app", "csrf", "form_id", "back")
_OWN_ADDRESS = re.compile(rf"{ROOT}([/?][!-~]{{0,2000}})?")


@dataclass(frozen=True)
class Fields:
    """The fields of a query string or a form. An empty one counts as absent."""

    given: Mapping[str, list[str]] = field(default_factory=dict)

    def raw(self, name: str) -> str:
        return self.given.get(name, [""])[0]

    def text(self, name: str) -> str:
        return self.raw(name).strip()

    def optional(self, name: str) -> str | None:
        return self.text(name) or None

    def choice(self, name: str, among: Collection[str]) -> str | None:
        if (value := self.optional(name)) and value not in among:
            raise BadInputError(f"the {name} is one of: {', '.join(among)}")
        return value

    def day(self, name: str) -> date:
        try:
            return date.fromisoformat(self.text(name))
        except ValueError:
            raise BadInputError("a day is written as 2031-03-15") from None

    def ids(self, name: str) -> list[int]:
        texts = [text for text in self.given.get(name, []) if text]
        if not all(re.fullmatch("[0-9]{1,18}", text) for text in texts):
            raise BadInputError(f"`{name}` is not the id of a row")
        return [int(text) for text in texts]

    def id(self, name: str) -> int | None:
        return next(iter(self.ids(name)), None)


@dataclass(frozen=True)
class Page:
    rows: list[dict[str, Any]]
    first: str | None  # the addresses of the other pages
    next: str | None


@dataclass
class Visit:
    runtime: Runtime
    request: web.Request
    token: str  # the session cookie; before sign-in, it is only the CSRF token's secret
    session: Session | None = None
    query: Fields = field(default_factory=Fields)
    form: Fields = field(default_factory=Fields)
    form_id: str = field(default_factory=secrets.token_urlsafe)  # of the forms on the page it shows
    outcome: Mapping[str, Any] = field(default_factory=dict)  # the notice left for the next page

    @property
    def operator(self) -> Operator | None:
        return self.session.operator if self.session else None

    @property
    def notice(self) -> Mapping[str, Any] | None:
        return self.session.notice if self.session else None

    @property
    def signed_in(self) -> Session:
        if self.session is None:
            raise web.HTTPUnauthorized
        return self.session

    @property
    def person(self) -> Operator:
        return self.signed_in.operator

    @property
    def client_address(self) -> str:
        return str(client_address(self.request, self.runtime.settings.trusted_proxies) or "")

    async def step_up(self) -> None:
        """Raises unless the form has the password and code, or the provider's sign-in is fresh."""
        password, code = self.form.raw("password"), self.form.text("code_from_app")
        await sessions.step_up(self.runtime, self.token, self.signed_in, password, code)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.runtime.settings.books.timezone)

    @property
    def origin(self) -> str:
        """The cookie is sent only over HTTPS or to this machine, whatever a proxy then speaks."""
        host = self.request.host
        is_local = re.fullmatch(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?", host)
        return f"{self.request.scheme if is_local else 'https'}://{host}"

    @property
    def csrf(self) -> str:
        return hmac.new(self.token.encode(), b"csrf", "sha256").hexdigest()

    def check_csrf(self, given: str) -> None:
        if not hmac.compare_digest(given.encode(errors="replace"), self.csrf.encode()):
            raise web.HTTPForbidden(
                text="This form is out of date, or is not from the console. Load its page again. "
                "The console needs cookies, and so HTTPS or localhost."
            )

    @property
    def path_id(self) -> int:
        if not re.fullmatch("[0-9]{1,18}", text := self.request.match_info["id"]):
            raise NotFoundError("nothing has that id")
        return int(text)

    def address(self, **changed: object) -> str:
        """This page's URL, with some query fields changed. None drops a field."""
        fields = {name: values[0] for name, values in self.query.given.items()} | changed
        query = urlencode({name: value for name, value in fields.items() if value})
        return f"{self.request.rel_url.raw_path}?{query}".removesuffix("?")

    async def page(
        self,
        read: Callable[[int], AsyncIterator[dict[str, Any]]],
        key: str = "id",
        cursor: str = "after",
    ) -> Page:
        """`read` takes a limit. The next page's `cursor` field is the last row's `key`."""
        rows = await first_rows(read(PAGE_ROWS + 1), PAGE_ROWS + 1)
        return Page(
            rows[:PAGE_ROWS],
            self.address(**{cursor: None}) if self.query.optional(cursor) else None,
            self.address(**{cursor: rows[PAGE_ROWS - 1][key]}) if rows[PAGE_ROWS:] else None,
        )

    def show(self, template: str, status: int = 200, **context: object) -> web.Response:
        role = self.operator and self.operator.role
        text = render(
            template,
            visit=self,
            now=self.runtime.now(),
            zone=self.zone,
            sign_in=self.runtime.settings.sign_in,
            may_act=role in OPERATORS,
            is_admin=role in ADMINS,
            typed=(self.notice or {}).get("typed", {}),
            temporal=TemporalUi(self.runtime),
            **context,
        )
        return web.Response(text=text, status=status, content_type="text/html")

    async def done(self, message: str, tone: str = "good") -> web.Response:
        return await self.go_back({"tone": tone, "text": message})

    async def refuse(self, error: BadInputError) -> web.Response:
        """Lead back to the form, with what was typed still in it."""
        typed = {name: v for name, v in self.form.given.items() if name not in _NEVER_KEPT}
        return await self.go_back({"tone": "bad", "text": sentence(error), "typed": typed})

    async def go_back(self, notice: Mapping[str, object]) -> web.Response:
        """Redirect to the form's own page, which shows the notice once."""
        self.outcome = notice
        await sessions.set_notice(self.runtime, self.token, notice)
        return redirect(self.form.text("back"))


@asynccontextmanager
async def asking_provider() -> AsyncIterator[None]:
    """A person is waiting, so a provider that is down or silent is a refusal of their form."""
    try:
        async with asyncio.timeout(PROVIDER_SECONDS):
            yield
    except UnreachableError as error:
        raise BadInputError(f"nothing was healed: {error}") from None
    except TimeoutError:
        raise BadInputError(
            f"the provider's record did not come within {PROVIDER_SECONDS} seconds. Try again later"
        ) from None


def set_cookie(response: web.StreamResponse, token: str) -> None:
    response.set_cookie(COOKIE, token, secure=True, httponly=True, samesite="Lax")


def redirect(address: str) -> web.Response:
    """An address outside the console is replaced by the console's front page."""
    is_own = _OWN_ADDRESS.fullmatch(address) and not re.search(r"(?i)/(\.|%2e)|\\", address)
    return web.Response(status=303, headers={"Location": address if is_own else ROOT})


Handler = Callable[[Visit], Awaitable[web.StreamResponse]]
H = TypeVar("H", bound=Handler)
_Roles = Collection[Role] | None  # None where nobody need be signed in


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: Handler
    roles: _Roles
    asks_password: bool = False
    streams_body: bool = False  # its handler reads the body, and so checks the CSRF token


class Routes(list[Route]):
    """A module's pages and forms. Each method is a decorator."""

    def add(self, method: str, path: str, roles: _Roles, **more: bool) -> Callable[[H], H]:
        def register(handler: H) -> H:
            self.append(Route(method, path, handler, roles, **more))
            return handler

        return register

    def view(self, path: str, roles: _Roles = STAFF) -> Callable[[H], H]:
        return self.add("GET", path, roles)

    def action(self, path: str, roles: _Roles = OPERATORS) -> Callable[[H], H]:
        return self.add("POST", path, roles)

    def confirmed(self, path: str, roles: Collection[Role] = OPERATORS) -> Callable[[H], H]:
        """An action that moves money, lets it move, or changes who may. It takes a step-up."""
        return self.add("POST", path, roles, asks_password=True)
