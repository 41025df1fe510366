"""Errors as RFC 9457 problem documents."""

from collections.abc import Mapping
from http import HTTPStatus

from aiohttp import web
from msgspec import json


def problem(
    status: int, code: str, detail: str, headers: Mapping[str, str] | None = None
) -> web.Response:
    document = {
        "title": HTTPStatus(status).phrase,
        "status": status,
        "code": code,
        "detail": detail,
    }
    return web.Response(
        status=status,
        body=json.encode(document),
        content_type="application/problem+json",
        headers=headers,
    )


def unavailable(code: str, detail: str) -> web.Response:
    return problem(HTTPStatus.SERVICE_UNAVAILABLE, code, detail, {"Retry-After": "5"})
