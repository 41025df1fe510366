"""A site whose connections are in cells."""

from cells.group import open_cells
from db.postgres.pool import open_pool, session
from services.operations.setup import service_url
from settings.loading import load
from tests.support.site import Site, section


class CellSite(Site):
    """`servers` has, for each cell beside `main`, the owner's address of its template database."""

    def __init__(self, name, folder, servers, *arguments, **more):
        self._servers = servers
        self._urls = {
            cell: f"/{name}_{cell}".join(url.rsplit("/tallygate", 1))
            for cell, url in servers.items()
        }
        super().__init__(name, folder, *arguments, **more)

    async def __aenter__(self):
        for cell in self._servers:
            await self._on_server_of(cell, "CREATE DATABASE {} TEMPLATE tallygate")
            self._stack.push_async_callback(self._on_server_of, cell, "DROP DATABASE {} (FORCE)")
        await super().__aenter__()
        for url in self._urls.values():
            self.pools.append(pool := await open_pool(url, 4))
            self._stack.callback(pool.terminate)
        return self

    async def _on_server_of(self, cell, statement):
        async with session("/postgres".join(self._servers[cell].rsplit("/tallygate", 1))) as db:
            await db.execute(statement.format(f"{self.name}_{cell}"))

    def _open_runtime(self, locations):
        return open_cells(locations, self.clock, load(locations))

    def _write(self, settings):
        cells = (section(f"cells.{c}", database_url=service_url(u)) for c, u in self._urls.items())
        super()._write(settings + "".join(cells))
