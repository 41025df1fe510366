"""Reading from a provider: paced, retried, and never led elsewhere by a redirect."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import TYPE_CHECKING

from domain.delivery.inbox import backoff_seconds
from domain.errors import RefusedError, UnreachableError

if TYPE_CHECKING:
    import aiohttp  # it is slow to load, and most commands call no provider

_ATTEMPTS = 4
_ATTEMPTS_WHEN_THROTTLED = 8
_LONGEST_WAIT_SECONDS = 30
_MAX_ANSWER_BYTES = 32 * 2**20  # unpacked; a page of a hundred objects has under one
Query = Sequence[tuple[str, str]]


class MissingError(RefusedError):
    """The provider has no such object."""


class BadKeyError(RefusedError):
    """The provider does not know the key."""


class ForbiddenError(RefusedError):
    """The key lacks the permission."""


_REFUSALS: dict[int, type[RefusedError]] = {
    HTTPStatus.NOT_FOUND: MissingError,
    HTTPStatus.UNAUTHORIZED: BadKeyError,
    HTTPStatus.FORBIDDEN: ForbiddenError,
}


async def read_at_most(response: "aiohttp.ClientResponse", most_bytes: int) -> bytes | None:
    body = bytearray()
    async for chunk in response.content.iter_chunked(2**18):
        body += chunk
        if len(body) > most_bytes:
            return None
    return bytes(body)


class Reader:
    def __init__(self, name: str, headers: Mapping[str, str], per_second: float) -> None:
        self._name = name
        self._headers = headers
        self._interval = 1 / per_second
        self._next_turn = 0.0
        self._session: aiohttp.ClientSession | None = None

    async def read(
        self, url: str, query: Query = (), headers: Mapping[str, str] | None = None
    ) -> bytes:
        async with self.open(url, query, headers) as response:
            if (body := await read_at_most(response, _MAX_ANSWER_BYTES)) is None:
                raise UnreachableError(
                    f"{self._name}'s answer is over the limit of {_MAX_ANSWER_BYTES >> 20} MB"
                )
            return body

    @asynccontextmanager
    async def open(
        self, url: str, query: Query = (), headers: Mapping[str, str] | None = None
    ) -> AsyncIterator["aiohttp.ClientResponse"]:
        import aiohttp

        try:
            async with await self._answer(url, query, headers) as response:
                if response.status != HTTPStatus.OK:
                    raise _REFUSALS.get(response.status, RefusedError)(
                        f"{self._name} answered {response.status} to GET {response.url.path}"
                    )
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            raise UnreachableError(f"{self._name} did not answer: {error}") from None

    async def _answer(
        self, url: str, query: Query, headers: Mapping[str, str] | None
    ) -> "aiohttp.ClientResponse":
        import aiohttp

        if self._session is None:
            timeout = aiohttp.ClientTimeout(connect=10, sock_read=30)
            self._session = aiohttp.ClientSession(headers=self._headers, timeout=timeout)
        attempt = 0
        while True:
            attempt += 1
            await self._wait_for_rate_limit()
            wait = backoff_seconds(attempt, 0.25, _LONGEST_WAIT_SECONDS, random.random())
            try:
                response = await self._session.get(
                    url, params=query, headers=headers, allow_redirects=False
                )
            except (aiohttp.ClientError, TimeoutError):
                if attempt >= _ATTEMPTS:
                    raise
            else:
                throttled = response.status == HTTPStatus.TOO_MANY_REQUESTS
                if not throttled and response.status < HTTPStatus.INTERNAL_SERVER_ERROR:
                    return response
                response.release()
                if attempt >= (_ATTEMPTS_WHEN_THROTTLED if throttled else _ATTEMPTS):
                    raise UnreachableError(f"{self._name} keeps answering {response.status}")
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    wait += min(int(asked[:9]), _LONGEST_WAIT_SECONDS)
            await asyncio.sleep(wait)

    async def _wait_for_rate_limit(self) -> None:
        now = time.monotonic()
        turn = max(now, self._next_turn)
        self._next_turn = turn + self._interval
        await asyncio.sleep(turn - now)

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()
            self._session = None
