"""Bring the planner's statistics up to date in every cell, before a command or a page."""

import asyncio
from typing import TYPE_CHECKING, cast

from services import statistics
from services.database import Database

if TYPE_CHECKING:
    from services.runtime import Runtime


async def refresh_statistics(database: Database) -> None:
    await asyncio.gather(*map(statistics.refresh_statistics_if_due, _databases(database)))


def _databases(database: Database) -> list[Database]:
    if database.other_cells is None:
        return [database]
    from cells.group import runtimes_of  # it loads the providers

    return list(runtimes_of(cast("Runtime", database)))
