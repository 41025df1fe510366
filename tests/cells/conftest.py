import uuid
from contextlib import AsyncExitStack
from urllib.parse import urlsplit

import pytest

from tests.support.cell_site import CellSite
from tests.support.scenes import Relay


@pytest.fixture
async def open_cells(open_site, postgres, temporal, tmp_path, clock):
    """As `open_site`, with the cells east and west. `site.to_west` can cut the second off.

    With `relayed="main"`, `site.to_main` cuts the home cell off instead. It may name several.
    """
    address = urlsplit(postgres).netloc.rpartition("@")[2]
    async with AsyncExitStack() as stack:

        async def open_(settings="", *, clock=clock, relayed="west"):
            name = f"test_{uuid.uuid4().hex[:12]}"
            (folder := tmp_path / name).mkdir()
            servers = dict.fromkeys(("main", "east", "west"), postgres)
            relays = {cell: Relay(address) for cell in servers if cell in relayed}
            for cell, relay in relays.items():
                servers[cell] = postgres.replace(address, await relay.open())
                stack.callback(relay.cut)
            home = servers.pop("main")
            site = CellSite(name, folder, servers, home, temporal, settings, clock=clock)
            vars(site).update({f"to_{cell}": relay for cell, relay in relays.items()})
            return await stack.enter_async_context(site)

        yield open_
