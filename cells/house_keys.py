"""The house merchant is in every cell, and each of its Idempotency-Keys may be used in one.

A key is noted in a majority of the cells before it is used, and any two majorities share a cell.
So a client that turns to another connection, after a cell has failed without answering, cannot
charge its customer twice.
"""

import asyncio

from cells.group import Cells
from domain.cells import CellDownError, is_majority
from services.payment.house_keys import KeyNotes


class HouseKeys:
    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._notes = {name: KeyNotes(each.runtime) for name, each in cells.named.items()}

    async def claim(self, cell: str, key: bytes) -> bool:
        """Whether the key is that cell's. Raises CellDownError if too few cells can say."""
        up, down = await self._cells.split(self._cells.named.values())
        if cell in down:
            raise CellDownError(down)
        self._require_majority_without(down)  # or a refused request would use its key up
        left, answers = (each.name for each in up), {}
        for name in left:  # the first to answer decides a race, so one racer wins in all
            answers[name] = await self._notes[name].is_for(key, cell)
            if answers[name] is False:
                return False
            if answers[name]:
                break
        rest = {name: self._notes[name].is_for(key, cell) for name in left}
        answers |= zip(rest, await asyncio.gather(*rest.values()), strict=True)
        if False in answers.values():
            return False
        silent = (name for name, answer in answers.items() if answer is None)
        self._require_majority_without(down | dict.fromkeys(silent, "it could not note the key"))
        return True

    def _require_majority_without(self, down: dict[str, str]) -> None:
        if not is_majority(self._cells.named.keys() - down, list(self._cells.named)):
            raise CellDownError(down)
