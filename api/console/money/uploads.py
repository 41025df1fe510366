"""Upload a report or a bank's file, see what was read, then import it."""

import asyncio
import re
import secrets
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from aiohttp import BodyPartReader, web
from aiohttp.http import HttpProcessingError

from api.console.money.mapping_form import MappingForm
from api.console.rendering import counted, url
from api.console.visit import Fields, Routes, Visit, redirect
from api.console.wording import sentence
from cells.routing import routed
from domain.access.roles import OPERATORS
from domain.errors import BadInputError
from domain.evidence.files import ReadOptions
from services.evidence import mappings
from services.evidence.digests import last_import
from services.evidence.files import KINDS, NeedsMappingError, import_any, inspect_file

routes = Routes()
MAX_UPLOAD_BYTES = 512 * 2**20
_KEPT_SECONDS = 3600
_CHUNK_BYTES = 2**18
_MAX_FIELD_BYTES = 1000
_MAX_PARTS = 10
_FILES = url("/money/files")


@dataclass
class Upload:
    folder: TemporaryDirectory[str] = field(default_factory=TemporaryDirectory)
    id: str = field(default_factory=secrets.token_hex)
    paths: dict[str, Path] = field(default_factory=dict)  # the `file`, and perhaps its `mapping`
    size: int = 0
    options: ReadOptions = field(default_factory=ReadOptions)
    preview: dict[str, Any] = field(default_factory=dict)  # empty until it could be read
    imported: dict[str, Any] | None = None  # the last import of the same bytes
    mapping: mappings.ColumnMapping | None = None
    draft: MappingForm | None = None  # where a person is to confirm the mapping

    @contextmanager
    def hiding_folder_in_errors(self) -> Iterator[None]:
        try:
            yield
        except BadInputError as error:
            raise BadInputError(self.without_folder(str(error))) from None

    def without_folder(self, message: str) -> str:
        return re.sub(rf"{re.escape(self.folder.name)}/\w+/", "", message)


class PendingUploads:
    """Each operator's latest upload, until it is imported or an hour has passed."""

    def __init__(self) -> None:
        self._uploads: dict[int, Upload] = {}

    def of(self, operator_id: int) -> Upload | None:
        return self._uploads.get(operator_id)

    def put(self, operator_id: int, upload: Upload) -> None:
        if earlier := self.of(operator_id):
            self.discard(operator_id, earlier.id)
        self._uploads[operator_id] = upload
        asyncio.get_running_loop().call_later(_KEPT_SECONDS, self.discard, operator_id, upload.id)

    def discard(self, operator_id: int, upload_id: str) -> None:
        if (upload := self.of(operator_id)) and upload.id == upload_id:
            self._uploads.pop(operator_id).folder.cleanup()

    async def clear(self, app: web.Application) -> None:
        while self._uploads:
            self._uploads.popitem()[1].folder.cleanup()


PENDING = web.AppKey("uploads", PendingUploads)


@routes.view("/money/files", OPERATORS)
async def show(visit: Visit) -> web.Response:
    upload = visit.request.app[PENDING].of(visit.person.id)
    saved = await routed(mappings.saved)(visit.runtime)
    return visit.show("files", upload=upload, saved=saved, limit_mb=MAX_UPLOAD_BYTES >> 20)


@routes.add("POST", "/money/files", OPERATORS, streams_body=True)
async def receive(visit: Visit) -> web.Response:
    visit.form, upload = Fields({"back": [_FILES]}), Upload()
    try:
        fields = await read_parts(visit, upload)
        if "file" not in upload.paths:
            raise BadInputError("choose a file")
        upload.options, saved = _options(fields), await routed(mappings.saved)(visit.runtime)
        upload.imported = await routed(last_import)(visit.runtime, upload.paths["file"])
        with upload.hiding_folder_in_errors():
            if name := fields.choice("saved_mapping", saved):
                upload.mapping = saved[name]
            elif written := upload.paths.get("mapping"):
                upload.mapping = await asyncio.to_thread(mappings.named, written, {}, KINDS)
            try:
                upload.preview = await asyncio.to_thread(_inspect, upload, saved)
            except NeedsMappingError as unknown:
                upload.draft = MappingForm(unknown.suggestion.mapping, unknown.suggestion.rows)
    except BaseException:
        upload.folder.cleanup()
        raise
    visit.request.app[PENDING].put(visit.person.id, upload)
    return redirect(_FILES)


def _options(fields: Fields) -> ReadOptions:
    date_order: Any = fields.choice("date_order", ("dmy", "mdy"))
    decimal: Any = fields.choice("decimal", (".", ","))
    return ReadOptions(
        fields.optional("timezone"), date_order, decimal, fields.optional("encoding")
    )


async def read_parts(visit: Visit, upload: Upload) -> Fields:
    """The CSRF token comes first, so that nothing is written before it has been checked."""
    fields: dict[str, list[str]] = {}
    if visit.request.content_type != "multipart/form-data":
        visit.check_csrf("")
    try:
        parts = await visit.request.multipart()
        for _ in range(_MAX_PARTS):
            if not isinstance(part := await parts.next(), BodyPartReader):
                break
            if part.name in ("file", "mapping"):
                visit.check_csrf(Fields(fields).raw("csrf"))
                if part.filename and part.name not in upload.paths:
                    await _store(part, upload)
            else:
                fields[part.name or ""] = [await _read_field(part)]
    except (ValueError, HttpProcessingError):
        raise BadInputError("the upload was cut short, or is not a form") from None
    visit.check_csrf(Fields(fields).raw("csrf"))
    return Fields(fields)


async def _read_field(part: BodyPartReader) -> str:
    value = b""
    while len(value) <= _MAX_FIELD_BYTES and not part.at_eof():
        value += await part.read_chunk()
    return value[:_MAX_FIELD_BYTES].decode(errors="replace").replace("\0", "")


async def _store(part: BodyPartReader, upload: Upload) -> None:
    role = str(part.name)
    plain = re.sub(r"[^\w ().+-]", "_", unicodedata.normalize("NFC", part.filename or ""))
    name = plain.encode()[-200:].decode(errors="ignore").strip(". ") or role
    path = upload.paths[role] = Path(upload.folder.name, role, name)
    await asyncio.to_thread(path.parent.mkdir)
    with await asyncio.to_thread(path.open, "wb") as file:
        while not part.at_eof():
            upload.size += len(chunk := await part.read_chunk(_CHUNK_BYTES))
            if upload.size > MAX_UPLOAD_BYTES:
                raise BadInputError(
                    f"an upload may have {MAX_UPLOAD_BYTES >> 20} MB at most; "
                    "gzip the file, or export a shorter period"
                )
            await asyncio.to_thread(file.write, chunk)


def _inspect(upload: Upload, saved: mappings.Saved) -> dict[str, Any]:
    found, is_report = inspect_file(upload.paths["file"], upload.options, upload.mapping, saved)
    problems = filter(None, [*found["problems"], found.get("unimportable")])
    return found | {
        "is_report": is_report,
        "problems": [upload.without_folder(problem) for problem in problems],
    }


def _stated_days(form: Fields) -> tuple[date, date] | None:
    if not form.text("from") and not form.text("to"):
        return None
    with suppress(ValueError):
        first, last = (date.fromisoformat(form.text(name)) for name in ("from", "to"))
        if first <= last < date.max:
            return first, last
    raise BadInputError("give both the first and the last day, the earlier first")


def _pending(visit: Visit) -> Upload:
    upload = visit.request.app[PENDING].of(visit.person.id)
    if upload is None or upload.id != visit.form.text("upload"):
        raise BadInputError("that upload is no longer here; send the file again")
    return upload


@routes.action("/money/files/discard")
async def discard(visit: Visit) -> web.Response:
    visit.request.app[PENDING].discard(visit.person.id, visit.form.text("upload"))
    return await visit.done("Discarded the upload. Nothing of it was imported.")


@routes.action("/money/files/mapping")
async def try_mapping(visit: Visit) -> web.Response:
    upload = _pending(visit)
    if upload.draft is None:
        raise BadInputError("that file needs no mapping")
    upload.preview, upload.options, path = {}, _options(visit.form), upload.paths["file"]
    with upload.hiding_folder_in_errors():
        upload.mapping = await asyncio.to_thread(
            upload.draft.submit, visit.form, path, upload.options
        )
        if upload.mapping:
            upload.preview = await asyncio.to_thread(_inspect, upload, {})
    return redirect(_FILES)


@routes.confirmed("/money/files/mappings/remove")
async def remove_mapping(visit: Visit) -> web.Response:
    await routed(mappings.remove)(visit.runtime, name := visit.form.text("name"), visit.person.name)
    return await visit.done(f"Removed the mapping {name}.")


@routes.confirmed("/money/files/import")
async def import_upload(visit: Visit) -> web.Response:
    upload, form = _pending(visit), visit.form
    if not upload.preview or (upload.draft and upload.draft.version != form.text("version")):
        raise BadInputError("the mapping has changed since that page was shown; look at it again")
    if name := form.optional("save_as"):
        mappings.check_name(name)
        if name in await routed(mappings.saved)(visit.runtime):
            raise BadInputError(f"a mapping is already saved as {name}", field="save_as")
    with upload.hiding_folder_in_errors():
        (result,) = await routed(import_any)(
            visit.runtime,
            [upload.paths["file"]],
            upload.options,
            actor=visit.person.name,
            connection_name=form.optional("connection"),
            mapping=upload.mapping,
            days=_stated_days(form),
        )
        if name and upload.mapping:
            mapping = await asyncio.to_thread(
                mappings.with_header, upload.paths["file"], upload.options, upload.mapping
            )
            is_processors = mapping.kind in ("payments", "settlement")
            mapping = mappings.amended(mapping, connection=is_processors and result.connection)
            await routed(mappings.save)(visit.runtime, name, mapping, visit.person.name)
    visit.request.app[PENDING].discard(visit.person.id, upload.id)
    problems = [sentence(upload.without_folder(problem)) for problem in result.problems]
    listed = f" It has {counted(len(problems), 'problem')}: {' '.join(problems[:10])}"
    return await visit.done(
        f"Imported {result.file}: {counted(result.rows, 'row')}, "
        f"{result.new:,} new and {result.restated:,} restated.{listed if problems else ''}",
        "warn" if problems else "good",
    )
