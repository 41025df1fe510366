"""The house merchant is in every cell, and each of its Idempotency-Keys may be used in one.

A key is noted in every cell that is up before it is used. So a client that turns to another
connection, after a cell has failed without answering, does not charge its customer twice. A cell
that was down is told when it is back.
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
        answers = await self._ask([each.name for each in up], key, cell)
        if False in answers.values():
            return False
        if not answers.get(cell):
            raise CellDownError({cell: "it could not note the key"})
        if missed := [name for name in self._notes if not answers.get(name)]:
            await self._notes[cell].add_missed(key, missed)
        return True

    async def _ask(self, names: list[str], key: bytes, cell: str) -> dict[str, bool | None]:
        """The first to answer decides a race, so one racer wins in all."""
        for place, first in enumerate(names, 1):
            if (answer := await self._notes[first].is_for(key, cell)) is not None:
                rest = names[place:] if answer else []
                others = await asyncio.gather(*(self._notes[n].is_for(key, cell) for n in rest))
                return {first: answer, **dict(zip(rest, others, strict=True))}
        return {}
