"""Read the next part of a file in a thread while Postgres stores the last, so both cores work."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from typing import TypeVar

T = TypeVar("T")


async def read_ahead(parts: Iterator[T]) -> AsyncGenerator[T, None]:
    def read_next() -> "asyncio.Future[T | None]":
        return asyncio.get_running_loop().run_in_executor(None, next, parts, None)

    reading = read_next()
    try:
        while (part := await asyncio.shield(reading)) is not None:
            reading = read_next()
            yield part
    finally:
        # The file may be read again, so its thread must have ended.
        await asyncio.gather(reading, return_exceptions=True)
