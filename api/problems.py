"""Errors as RFC 9457 problem documents."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus

from aiohttp import web
from msgspec import json


def problem(
    status: int,
    code: str,
    detail: str,
    headers: Mapping[str, str] | None = None,
    errors: Sequence[Mapping[str, str]] = (),
) -> web.Response:
    title = HTTPStatus(status).phrase
    document = {
        "title": title,
        "status": int(status),
        "code": code,
        "detail": detail,
        "errors": errors,
    }
    return web.Response(
        status=status,
        body=json.encode(document),
        content_type="application/problem+json",
        headers=headers,
    )


def unavailable(code: str, detail: str) -> web.Response:
    return problem(HTTPStatus.SERVICE_UNAVAILABLE, code, detail, {"Retry-After": "5"})
