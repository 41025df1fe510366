"""A list of any length as CSV."""

import csv
import io
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from decimal import Decimal
from typing import Any

from aiohttp import web

from cells.scope import require_whole
from domain.money import shown
from domain.text.csv_cell import csv_cell

_ROWS_AT_ONCE = 2000
Read = Callable[[int | None, int], AsyncIterator[dict[str, Any]]]


async def send_csv(
    request: web.Request,
    columns: Sequence[str],
    *lists: Read,
    key: str,
    filename: str = "",
    in_major: Sequence[str] = (),
) -> web.StreamResponse:
    """Lists are read in pages, as `read(after, limit)`, so a slow client holds no connection."""
    response = web.StreamResponse(headers=_headers(filename))
    writer = csv.writer(text := io.StringIO())

    async def flush() -> None:
        require_whole()
        await response.prepare(request)  # only now, so that a failed first read gets an error page
        await response.write(text.getvalue().encode())
        text.truncate(text.seek(0))

    writer.writerow(columns)
    for read in lists:
        after = None
        while rows := [row async for row in read(after, _ROWS_AT_ONCE)]:
            writer.writerows(_cells(row, columns, in_major) for row in rows)
            await flush()
            after = rows[-1][key]
    await flush()
    return response


async def spooled_csv(
    columns: Sequence[str],
    rows: AsyncIterator[dict[str, Any]],
    filename: str,
    in_major: Sequence[str] = (),
) -> web.Response:
    """For a list that can be read only whole. A slow client then reads it from a file."""
    spool = io.TextIOWrapper(tempfile.TemporaryFile(), "utf-8", newline="")  # noqa: SIM115
    writer = csv.writer(spool)
    writer.writerow(columns)
    async for row in rows:
        writer.writerow(_cells(row, columns, in_major))
    require_whole()
    spool.seek(0)
    return web.Response(body=spool.detach(), headers=_headers(filename))  # which closes it


def _cells(row: dict[str, Any], columns: Sequence[str], in_major: Sequence[str]) -> list[object]:
    """The columns `in_major` are amounts of the row's currency, written as people read them."""
    return [
        Decimal(shown(int(row[name]), row["currency"]))
        if name in in_major and row[name] is not None
        else csv_cell(row[name])
        for name in columns
    ]


def _headers(filename: str) -> dict[str, str]:
    headers = {"Content-Type": "text/csv; charset=utf-8", "Cache-Control": "no-store"}
    if filename:
        headers["Content-Disposition"] = f"attachment; filename={filename}"
    return headers
