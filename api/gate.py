"""GET /v1/gate/{payment}: may this payment's money be paid out?"""

from http import HTTPStatus

from aiohttp import web

from activities.gate import Answer, check_payout
from activities.runtime import Runtime
from api.problems import problem, unavailable
from db import keys
from db.pool import UNAVAILABLE
from domain.gate import Refusal


class Gate:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def ask(self, request: web.Request) -> web.Response:
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        name, connection = request.match_info["payment"], request.query.get("connection")
        if not (name + (connection or "")).isprintable():
            return problem(HTTPStatus.BAD_REQUEST, "bad_id", "An id is printable text.")
        try:
            async with self._runtime.pool.acquire() as db, db.transaction():
                holder = await keys.holder(db, key.strip()) if scheme.lower() == "bearer" else None
                if holder is None:
                    detail = "Send an API key as `Authorization: Bearer KEY`."
                    challenge = {"WWW-Authenticate": "Bearer"}
                    return problem(HTTPStatus.UNAUTHORIZED, "bad_key", detail, challenge)
                answer = await check_payout(db, self._runtime.settings.policy, name, connection)
        except UNAVAILABLE:
            return unavailable("not_checked", "The database cannot be reached. Do not pay.")
        # To a merchant, another's payment is no different from one that does not exist.
        if holder["merchant"] not in (None, answer.merchant):
            answer = Answer(None, None, Refusal.UNKNOWN)
        return web.json_response(answer.document(), headers={"Cache-Control": "no-store"})
