"""The /v1 API: who may call an endpoint, what it takes and what it gives, each declared once."""

import asyncio
import math
import re
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from dataclasses import dataclass, field
from datetime import date
from http import HTTPStatus
from typing import Annotated, Any, LiteralString, TypeVar, get_args, get_type_hints

import structlog
from aiohttp import web
from msgspec import json
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import PydanticCustomError

from api.v1.problems import Fault, problem, unavailable
from cells.routing import routed
from cells.scope import check_chosen, scoped
from cells.statistics import refresh_statistics
from domain.access.operators import token_digest
from domain.access.roles import READERS, KeyHolder, Role
from domain.cells import CellDownError
from domain.errors import BadInputError, ConflictError, NotFoundError
from domain.settlement.approvals import Caller
from domain.text.visible import is_visible
from services.access import keys
from services.database import OUTAGE_ERRORS, first_rows
from services.runtime import Runtime

log = structlog.get_logger()
M = TypeVar("M", bound=BaseModel)
_KEY_CACHED_SECONDS = 1  # a revoked key works for at most this long
_MAX_BODY_BYTES = 64_000
_REFUSED = "refused"
# Long jobs take turns, since each holds database connections that webhooks need too.
TURNS = web.AppKey("turns", defaultdict[str, asyncio.Lock])


def refusal(message: LiteralString) -> PydanticCustomError:
    """For a validator's rule that no schema can state, which answers 422 and not 400."""
    return PydanticCustomError(_REFUSED, message)


def _refuse_decimal_point(amount: object) -> object:
    """JSON Schema counts 10.0 as an integer, but a client that sends it means major units."""
    if isinstance(amount, float) and amount.is_integer():
        raise refusal("is in minor units, so it has no decimal point")
    return amount


def _read_day(text: object) -> date:
    """pydantic alone would take a number for a Unix time."""
    if not (isinstance(text, str) and re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text)):
        raise ValueError("is not a day such as 2030-01-31")
    if not 1970 <= (day := date.fromisoformat(text)).year < 2200:
        raise refusal("is not between the years 1970 and 2200")
    return day


MINOR_UNITS = BeforeValidator(_refuse_decimal_point)
# To JSON Schema, 2.0 is an integer.
WHOLE = BeforeValidator(lambda n: int(n) if isinstance(n, float) and n.is_integer() else n)
RowId = Annotated[int, Field(ge=1, lt=2**53), WHOLE]
Name = Annotated[str, Field(max_length=255, pattern=r"^[^\x00]*$")]
ConnectionName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,48}$")]
Day = Annotated[date, BeforeValidator(_read_day)]


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Limited(Input):
    limit: int = Field(default=50, ge=1, le=500)


class PageQuery(Limited):
    after: int | None = Field(
        default=None, ge=0, lt=2**53, description="`next_after` of the page before."
    )


async def page(
    rows: AsyncIterator[dict[str, Any]],
    limit: int,
    key: str = "id",
    names: tuple[str, str] = ("data", "next_after"),
) -> dict[str, Any]:
    """The rows and the next cursor, under `names`. Ask the service for `limit + 1` rows."""
    found = await first_rows(rows, limit + 1)
    return {names[0]: found[:limit], names[1]: found[limit - 1][key] if found[limit:] else None}


@dataclass(frozen=True)
class Call:
    runtime: Runtime
    request: web.Request
    holder: KeyHolder
    body: bytes

    @property
    def actor(self) -> str:
        """The caller's name in the audit trail."""
        return self.holder.operator.name if self.holder.operator else f"key {self.holder.key_id}"

    @property
    def caller(self) -> Caller:
        return Caller(self.actor, self.holder.operator, self.holder.key_id)

    def turn(self, job: str) -> asyncio.Lock:
        return self.request.app[TURNS][job]

    def path(self, name: str) -> str:
        value = self.request.match_info[name]
        if not is_visible(value):
            raise NotFoundError(f"nothing has that {name}")
        return value

    def path_id(self, name: str) -> int:
        if not re.fullmatch(r"[0-9]{1,18}", text := self.path(name)):
            raise NotFoundError(f"no {name} has that id")
        return int(text)

    def query(self, model: type[M]) -> M:
        """A parameter that is given twice becomes a list, which no model accepts."""
        given = {name: self.request.query.getall(name) for name in set(self.request.query)}
        if self.runtime.settings.cells:
            given.pop("cell", None)  # the guard has read it
        return model.model_validate({k: v[0] if len(v) == 1 else v for k, v in given.items()})

    def json(self, model: type[M]) -> M:
        return model.model_validate_json(self.body or b"{}", strict=True)

    def require_merchant(self, merchant: str | None, what: str) -> None:
        """A merchant's key gets 404 for another merchant's object, as if it did not exist."""
        if not self.holder.may_see(merchant):
            raise NotFoundError(f"no {what} has that id")


Handler = Callable[[Call], Awaitable[BaseModel | web.StreamResponse]]
_Decorator = Callable[[Handler], Handler]


@dataclass(frozen=True)
class Endpoint:
    """/openapi.json describes it from these models, and the handler's docstring and return type."""

    method: str
    path: str
    handler: Handler
    roles: Collection[Role]
    query: type[BaseModel] | None = None
    body: type[BaseModel] | None = None
    status: int = HTTPStatus.OK
    required_headers: tuple[str, ...] = ()
    text_type: str | None = None  # of an answer that is not JSON
    max_body_bytes: int = _MAX_BODY_BYTES
    takes_file: bool = False  # the handler streams the body itself

    @property
    def response(self) -> type[BaseModel] | None:
        returned = get_type_hints(self.handler)["return"]
        kinds = get_args(returned) or [returned]
        return next((kind for kind in kinds if issubclass(kind, BaseModel)), None)


class Routes(list[Endpoint]):
    """A module's endpoints. Each method is a decorator, and `more` is fields of `Endpoint`."""

    def add(self, method: str, path: str, roles: Collection[Role], **more: Any) -> _Decorator:
        def register(handler: Handler) -> Handler:
            self.append(Endpoint(method, path, handler, roles, **more))
            return handler

        return register

    def get(self, path: str, roles: Collection[Role] = READERS, **more: Any) -> _Decorator:
        return self.add("GET", path, roles, **more)

    def post(self, path: str, roles: Collection[Role], **more: Any) -> _Decorator:
        return self.add("POST", path, roles, **more)


@dataclass
class _CachedKey:
    holder: KeyHolder
    checked_at: float
    tokens: float
    filled_at: float = field(default_factory=time.monotonic)


class Guard:
    """Checks keys and their rates, and turns each kind of error into an HTTP response."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._cache: dict[bytes, _CachedKey] = {}
        self._lookups: dict[bytes, asyncio.Task[_CachedKey | None]] = {}

    def route(self, endpoint: Endpoint) -> web.RouteDef:
        async def handle(request: web.Request) -> web.StreamResponse:
            try:
                if self._runtime.settings.cells:
                    return await self._answer_over_cells(endpoint, request)
                return await self._answer(endpoint, request)
            except ValidationError as error:
                return _invalid(error)
            except BadInputError as error:
                return _refused(error)
            except web.HTTPRequestEntityTooLarge:
                return _too_large(endpoint)
            except CellDownError as error:
                return unavailable("unavailable", f"{error} Try again.")
            except OUTAGE_ERRORS:
                return unavailable("unavailable", "The database cannot be reached. Try again.")
            except Exception:
                log.exception("request_failed", method=endpoint.method, route=endpoint.path)
                if request.writer.output_size:  # a stream has begun, and can only be cut short
                    raise
                detail = "This is a fault of ours, and the server's log has more."
                return problem(HTTPStatus.INTERNAL_SERVER_ERROR, "internal_error", detail)

        return web.route(endpoint.method, endpoint.path, handle)

    async def _answer_over_cells(
        self, endpoint: Endpoint, request: web.Request
    ) -> web.StreamResponse:
        """`cell` in the query narrows it, and an answer that lacks a cell names it."""
        with scoped(request.query.getall("cell", [])) as scope:
            answer = await self._answer(endpoint, request)
        if scope.missing and isinstance(answer, web.Response):
            answer.headers["Tallygate-Missing-Cells"] = ", ".join(scope.missing)
            if answer.content_type == "application/json" and isinstance(answer.body, bytes):
                document = json.decode(answer.body) | {"missing_cells": list(scope.missing)}
                answer.body = json.encode(document)
        return answer

    async def _answer(self, endpoint: Endpoint, request: web.Request) -> web.StreamResponse:
        cached = await self._identify(request)
        if cached is None:
            detail = "Send an API key as `Authorization: Bearer KEY`."
            return problem(
                HTTPStatus.UNAUTHORIZED, "bad_key", detail, {"WWW-Authenticate": "Bearer"}
            )
        if wait := self._take_token(cached):
            detail, headers = "This key is over its rate.", {"Retry-After": str(math.ceil(wait))}
            return problem(HTTPStatus.TOO_MANY_REQUESTS, "rate_limited", detail, headers)
        if cached.holder.role not in endpoint.roles:
            return problem(HTTPStatus.FORBIDDEN, "forbidden", "This key's role may not do that.")
        if self._runtime.settings.cells:
            check_chosen(self._runtime.settings.cell_names)
        body = await request.read() if request.body_exists and not endpoint.takes_file else b""
        size = request.content_length or 0 if endpoint.takes_file else len(body)
        if size > endpoint.max_body_bytes:
            return _too_large(endpoint)
        if endpoint.method == "GET" and not request.match_info:  # a list, or a total
            await refresh_statistics(self._runtime)
        answer = await endpoint.handler(Call(self._runtime, request, cached.holder, body))
        if isinstance(answer, web.StreamResponse):
            return answer
        return web.Response(
            status=endpoint.status,
            body=answer.__pydantic_serializer__.to_json(answer),
            headers={"Content-Type": "application/json", "Cache-Control": "no-store"},
        )

    async def _identify(self, request: web.Request) -> _CachedKey | None:
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        digest = token_digest(key.strip())
        cached = self._cache.get(digest)
        if cached and time.monotonic() - cached.checked_at <= _KEY_CACHED_SECONDS:
            return cached
        # When a busy key's cache entry expires, its concurrent requests share one query.
        if digest not in self._lookups:
            self._lookups[digest] = asyncio.create_task(self._look_up(digest))
        return await asyncio.shield(self._lookups[digest])

    async def _look_up(self, digest: bytes) -> _CachedKey | None:
        now = time.monotonic()
        try:
            holder = await routed(keys.holder)(self._runtime, digest)
        finally:
            del self._lookups[digest]
        if holder is None:
            self._cache.pop(digest, None)
            return None
        cached = self._cache.setdefault(digest, _CachedKey(holder, now, holder.per_second))
        cached.holder, cached.checked_at = holder, now
        return cached

    @staticmethod
    def _take_token(cached: _CachedKey) -> float:
        """Seconds until the key may call again. Each process has a token bucket of one second."""
        now, rate = time.monotonic(), cached.holder.per_second
        cached.tokens = min(rate, cached.tokens + (now - cached.filled_at) * rate)
        cached.filled_at = now
        if cached.tokens < 1:
            return (1 - cached.tokens) / rate
        cached.tokens -= 1
        return 0


def _too_large(endpoint: Endpoint) -> web.Response:
    detail = f"The body is over the limit of {endpoint.max_body_bytes:,} bytes."
    return problem(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "too_large", detail)


def _invalid(error: ValidationError) -> web.Response:
    """Names each field, and never repeats its value: that could be a card number."""
    found = error.errors(include_input=False)[:20]
    faults = [
        Fault(field=_field_name(fault["loc"]), message=fault["msg"].removeprefix("Value error, "))
        for fault in found
    ]
    detail = "; ".join(f"{fault.field}: {fault.message}" for fault in faults)
    # A validator of the whole model holds a rule across fields, which the schema does not state.
    if all(f["type"] == _REFUSED or (f["type"], f["loc"]) == ("value_error", ()) for f in found):
        return problem(HTTPStatus.UNPROCESSABLE_ENTITY, _REFUSED, detail, errors=faults)
    return problem(HTTPStatus.BAD_REQUEST, "invalid", detail, errors=faults)


def _field_name(location: tuple[int | str, ...]) -> str:
    named = [re.sub(r"\d{6,}|[^\w-]", "?", str(part)) for part in location]
    return ".".join(named)[:100] or "body"


def _refused(error: BadInputError) -> web.Response:
    status, code = HTTPStatus.UNPROCESSABLE_ENTITY, _REFUSED
    if error.code == "invalid":
        status = HTTPStatus.BAD_REQUEST
    elif error.code == "forbidden":
        status = HTTPStatus.FORBIDDEN
    elif isinstance(error, NotFoundError):
        status, code = HTTPStatus.NOT_FOUND, "not_found"
    elif isinstance(error, ConflictError) or error.code == "changed":
        status, code = HTTPStatus.CONFLICT, "conflict"
    errors = [Fault(field=error.field, message=str(error))] if error.field else []
    return problem(status, error.code or code, str(error), errors=errors)
