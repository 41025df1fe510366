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
    """Each cell has an intake and commits of its own, so one that is down delays no other."""

    def __init__(self, runtime: Runtime, intakes: Mapping[Runtime, Intake]) -> None:
        self._runtime = runtime
        self._intakes = intakes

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
            runtime = runtime_of(self._runtime, name)
        except CellDownError as error:
            return unavailable("not_stored", f"{error} Send it again.")
        intake, connection = self._intakes[runtime], runtime.connections.get(name)
        if connection is None or not connection.adapter.receives_webhooks:
            return problem(HTTPStatus.NOT_FOUND, "not_found", "No connection receives here.")
        if (allowed := connection.settings.allow_from) and not is_within(
            address := client_address(request, runtime.settings.trusted_proxies), allowed
        ):
            intake.count(name, "address_not_allowed")
            detail = f"This connection takes nothing from {address or 'an unknown address'}."
            return problem(HTTPStatus.FORBIDDEN, "address_not_allowed", detail)
        content = request.content  # most bodies have come whole, along with their headers
        body = content.read_nowait() if content.is_eof() else await _read_rest(request)
        if body is None or len(body) > MAX_BODY_BYTES:
            intake.count(name, "too_large")
            detail = f"The body is over the limit of {MAX_BODY_BYTES:,} bytes."
            return problem(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "too_large", detail)
        try:
            await intake.receive(connection, request.headers, body)
        except SignatureError as error:
            intake.count(name, error.cause)
            return problem(error.status, error.cause, _CAUSES.get(error.cause, error.cause))
        except OverloadedError:
            intake.count(name, "overloaded")
            return unavailable("overloaded", "Too much is waiting to be stored. Send it again.")
        except UnreachableError:
            cell = runtime.settings.cell
            database = f"The database of the cell {cell}" if cell else "The database"
            return unavailable("not_stored", f"{database} cannot be reached. Send it again.")
        return web.Response(body=b"[accepted]", content_type="text/plain")


async def _read_rest(request: web.BaseRequest) -> bytes | None:
    """None if the body is too large to read."""
    if (request.content_length or 0) > MAX_BODY_BYTES:
        return None
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        return None
