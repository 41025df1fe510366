"""Bring evidence in: import a file, or heal payments from the provider's own records."""

import asyncio
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from aiohttp import web
from aiohttp.http import HttpProcessingError
from pydantic import BaseModel, Field

from api.v1.endpoints import Call, ConnectionName, Day, Input, Name, Routes
from api.v1.problems import unavailable
from cells.routing import routed
from domain.access.roles import OPERATORS
from domain.errors import BadInputError, NotFoundError, UnreachableError
from domain.evidence.files import ReadOptions
from services.evidence import healing, mappings
from services.evidence.files import import_any

routes = Routes()
_MAX_FILE_BYTES = 512 * 2**20
_CHUNK_BYTES = 2**18


class ImportQuery(Input):
    filename: Name = Field(default="upload", description="For messages and the audit trail.")
    connection: ConnectionName | None = Field(
        default=None, description="Needed where several have that provider."
    )
    first: Day | None = Field(default=None, alias="from", description="The first day it covers.")
    last: Day | None = Field(default=None, alias="to", description="By default, as its rows show.")
    mapping: Name | None = Field(default=None, description="The name of a saved mapping.")
    timezone: Name | None = Field(default=None, description="For times that name no zone.")
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Name | None = None


class ImportedFile(BaseModel):
    file: str
    format: str
    connection: str
    source: str
    rows: int
    new: int
    restated: int
    problems: list[str]


class Healing(Input):
    payments: list[Name] = Field(
        default=[],
        min_length=1,
        max_length=1000,
        description="The provider's ids. Left out, all that are past grace.",
    )
    connection: ConnectionName | None = None
    include_young: bool = Field(default=False, description="Also those still within grace.")


class Healed(BaseModel):
    healed: int
    within_grace: int = Field(description="How many were left for that reason.")
    left_alone: dict[str, str] = Field(description="Why each named payment was not healed.")


@routes.post(
    "/v1/imports", OPERATORS, query=ImportQuery, takes_file=True, max_body_bytes=_MAX_FILE_BYTES
)
async def import_file(call: Call) -> ImportedFile:
    """Import the body: a report, a bank's file or a list of orders. A repeated row counts once."""
    query, runtime = call.query(ImportQuery), call.runtime
    days = (query.first, query.last) if query.first and query.last else None
    if (query.first or query.last) and not (days and days[0] <= days[1]):
        raise BadInputError("give both `from` and `to`, the earlier first", field="from")
    # Looked up by name alone: a caller may not name a file on this machine.
    mapping = (await routed(mappings.saved)(runtime)).get(query.mapping) if query.mapping else None
    if query.mapping and mapping is None:
        raise NotFoundError("no mapping is saved under that name")
    options = ReadOptions(query.timezone, query.date_order, query.decimal, query.encoding)
    name = re.sub(r"[^A-Za-z0-9 ().+_-]", "_", query.filename)[-120:].strip(". ") or "upload"
    with TemporaryDirectory() as folder:
        await _store_body(call.request, path := Path(folder, name))
        try:
            async with call.turn("import"):
                (done,) = await routed(import_any)(
                    runtime,
                    [path],
                    options,
                    actor=call.actor,
                    connection_name=query.connection,
                    mapping=mapping,
                    days=days,
                )
        except BadInputError as error:
            error.args = (str(error).replace(f"{folder}/", ""),)
            raise
    problems = [each.replace(f"{folder}/", "") for each in done.problems]
    return ImportedFile(**vars(done) | {"problems": problems})


async def _store_body(request: web.Request, path: Path) -> None:
    if request.content_type.startswith("multipart/"):
        raise BadInputError("send the file itself as the body, and not a form", code="invalid")
    with await asyncio.to_thread(path.open, "wb") as file:
        try:
            async for chunk in request.content.iter_chunked(_CHUNK_BYTES):
                if file.tell() + len(chunk) > _MAX_FILE_BYTES:
                    raise web.HTTPRequestEntityTooLarge(_MAX_FILE_BYTES, file.tell())
                await asyncio.to_thread(file.write, chunk)
        except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
            raise BadInputError("the body was cut short or damaged", code="invalid") from None


@routes.post("/v1/findings/heal", OPERATORS, body=Healing)
async def heal_payments(call: Call) -> Healed | web.Response:
    """Book what the provider has and no webhook told us. The next run closes the findings."""
    body, runtime = call.json(Healing), call.runtime
    chosen = [runtime.connection(name) for name in filter(None, [body.connection])]
    try:
        async with call.turn("heal"):
            healed, young, left_alone = await routed(healing.heal_on_request)(
                runtime,
                chosen or list(runtime.connections.values()),
                call.actor,
                body.payments,
                include_young=body.include_young,
            )
    except UnreachableError as error:
        return unavailable("unavailable", f"Healing stopped, and can be tried again: {error}")
    return Healed(healed=healed, within_grace=young, left_alone=left_alone)
