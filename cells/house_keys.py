"""The house merchant is in every cell, and each of its Idempotency-Keys may be used in one.

A key is noted in every cell that is up before it is used. So a client that turns to another
connection, after a cell has failed without answering, does not charge its customer twice.
"""

import asyncio

from cells.group import Cells
from domain.cells import CellDownError
from services.payment.house_keys import KeyNotes


class HouseKeys:
    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._notes = {name: KeyNotes(each.runtime) for name, each in cells.named.items()}

    async def claim(self, cell: str, key: bytes) -> bool:
        """Whether the key is that cell's."""
        up, down = await self._cells.split(self._cells.named.values())
        if cell in down:
            raise CellDownError(down)
        notes = (self._notes[each.name] for each in up)
        for first in notes:  # the first to answer decides a race, so one racer wins in all
            if (answer := await first.is_for(key, cell)) is not None:
                rest = (each.is_for(key, cell) for each in notes)
                return answer and False not in await asyncio.gather(*rest)
        raise CellDownError({cell: "it could not note the key"})
