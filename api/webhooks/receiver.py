"""Receive a webhook: check the signature, commit the bytes, and only then answer 200."""

from collections.abc import Awaitable, Mapping
from http import HTTPStatus

from aiohttp import web

from api.addresses import client_address, is_within
from api.v1.problems import problem, unavailable
from cells.group import runtime_of
from domain.cells import CellDownError
from domain.errors import SignatureError, UnreachableError
from services.delivery.intake import Intake
from services.group_commit import OverloadedError
from services.runtime import Runtime

MAX_BODY_BYTES = 1_000_000
_CAUSES = {
    "missing_signature": "The request carries no signature.",
    "malformed_signature": "The signature header has no timestamp, or no v1 signature.",
    "malformed_body": "The body is not a list of notification items, so no signature can be read.",
    "bad_signature": "The signature matches none of this connection's secrets.",
    "bad_basic_auth": "The user name or password is wrong.",
    "stale_timestamp": "The signature's timestamp is outside the replay window.",
}


class WebhookReceiver:
    def __init__(self, runtime: Runtime, intake: Intake) -> None:
        self._runtime = runtime
        self._intake = intake

    async def receive(self, request: web.BaseRequest, name: str) -> web.Response:
        connection = self._runtime.connections.get(name)
        if connection is None or not connection.adapter.receives_webhooks:
            return problem(HTTPStatus.NOT_FOUND, "not_found", "No connection receives here.")
        if (allowed := connection.settings.allow_from) and not is_within(
            address := client_address(request, self._runtime.settings.trusted_proxies), allowed
        ):
            self._intake.count(name, "address_not_allowed")
            detail = f"This connection takes nothing from {address or 'an unknown address'}."
            return problem(HTTPStatus.FORBIDDEN, "address_not_allowed", detail)
        if (body := await _read(request)) is None:
            self._intake.count(name, "too_large")
            detail = f"The body is over the limit of {MAX_BODY_BYTES:,} bytes."
            return problem(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "too_large", detail)
        try:
            await self._intake.receive(connection, request.headers, body)
        except SignatureError as error:
            self._intake.count(name, error.cause)
            return problem(error.status, error.cause, _CAUSES.get(error.cause, error.cause))
        except OverloadedError:
            self._intake.count(name, "overloaded")
            return unavailable("overloaded", "Too much is waiting to be stored. Send it again.")
        except UnreachableError:
            cell = self._runtime.settings.cell
            database = f"The database of the cell {cell}" if cell else "The database"
            return unavailable("not_stored", f"{database} cannot be reached. Send it again.")
        return web.Response(body=b"[accepted]", content_type="text/plain")


class Receivers:
    """Each cell has a receiver and commits of its own, so one that is down delays no other."""

    def __init__(self, runtime: Runtime, intakes: Mapping[Runtime, Intake]) -> None:
        self._runtime = runtime
        self._of_cells = {each: WebhookReceiver(each, intake) for each, intake in intakes.items()}

    async def routed(self, request: web.Request) -> web.Response:
        return await self._receive(request, request.match_info["connection"])

    def shortcut(self, request: web.BaseRequest) -> Awaitable[web.Response] | None:
        """Routing costs a webhook a tenth of its time here. Only the router answers `Expect`."""
        name = request.raw_path.removeprefix("/webhooks/")
        is_webhook = request.method == "POST" and name in self._runtime.connections
        return (
            self._receive(request, name) if is_webhook and "Expect" not in request.headers else None
        )

    async def _receive(self, request: web.BaseRequest, name: str) -> web.Response:
        try:
            own = runtime_of(self._runtime, name)
        except CellDownError as error:
            return unavailable("not_stored", f"{error} Send it again.")
        return await self._of_cells[own].receive(request, name)


async def _read(request: web.BaseRequest) -> bytes | None:
    if (request.content_length or 0) > MAX_BODY_BYTES:
        return None
    try:
        body = await request.read()
    except web.HTTPRequestEntityTooLarge:
        return None
    return body if len(body) <= MAX_BODY_BYTES else None
