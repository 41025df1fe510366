"""Runs of rows as columns of text: the shape that every kind of file is read into."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, islice
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from providers.files.columns import Column

ROWS_PER_BLOCK = 10_000


class Block(NamedTuple):
    rows: Sequence[int]  # each row's number in the file, for messages
    columns: Mapping[int, "Column"]  # by position in the header; an empty cell is null

    def only(self, mask: "Column") -> "Block":
        """Numbers and columns are picked out when they are asked for, which most never are."""
        return Block(_KeptRows(self.rows, mask), _KeptColumns(self.columns, mask))


@dataclass
class _KeptRows(Sequence[int]):
    numbers: Sequence[int]
    mask: "Column"

    def __len__(self) -> int:
        return int(self.mask.true_count)

    def __getitem__(self, index: Any) -> Any:
        return self._kept[index]

    @cached_property
    def _kept(self) -> list[int]:
        return list(compress(self.numbers, self.mask.to_pylist()))


@dataclass
class _KeptColumns(Mapping[int, "Column"]):
    columns: Mapping[int, "Column"]
    mask: "Column"

    def __len__(self) -> int:
        return len(self.columns)

    def __iter__(self) -> Iterator[int]:
        return iter(self.columns)

    def __getitem__(self, place: int) -> "Column":
        return self.columns[place].filter(self.mask)


def gather(rows: Iterable[tuple[int, Sequence[str]]], wanted: Sequence[int]) -> Iterator[Block]:
    """Turn numbered rows into blocks."""
    import pyarrow as pa  # it is slow to load

    narrowed = ((number, *[cells[place] or None for place in wanted]) for number, cells in rows)
    while run := list(islice(narrowed, ROWS_PER_BLOCK)):
        numbers, *columns = zip(*run, strict=True)
        arrays = (pa.array(column, pa.string()) for column in columns)
        yield Block(numbers, dict(zip(wanted, arrays, strict=True)))


def read_ahead(blocks: Iterator[Block]) -> Iterator[Block]:
    """A thread splits the next block while the caller works on this one."""
    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(next, blocks, None)
        while (block := reading.result()) is not None:
            reading = thread.submit(next, blocks, None)
            yield block
