"""With cells, `cell` in a page's address narrows it, and a page that lacks a cell names it."""

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from cells.scope import scoped
from settings.model import Settings


def scoping(settings: Settings) -> list[Middleware]:
    @web.middleware
    async def in_scope(request: web.Request, handler: Handler) -> web.StreamResponse:
        with scoped([name for name in request.query.getall("cell", []) if name in known]):
            return await handler(request)

    known = settings.cell_names
    return [in_scope] if settings.cells else []
