"""A run of data rows, read by column name, with errors that say where they are."""

from collections.abc import Callable
from typing import Generic, NoReturn, Self, TypeVar

import pyarrow as pa

from domain.errors import BadInputError
from providers.files.blocks import Block
from providers.files.columns import (
    NO_TEXT,
    Column,
    any_of,
    is_constant,
    longest,
    may_contain,
    only_where,
    pc,
)
from providers.files.layout import Header
from providers.files.limits import MAX_ID_BYTES, MAX_TEXT_CHARS
from providers.files.notation import Notation

Value = TypeVar("Value")

# 4.55557E+15, 4,555,568,860,022,701 or 4555568860022701.0
_ID_AS_NUMBER = r"^(\d([.,]\d+)?[eE]\+\d+|\d{1,3}([,. ]\d{3}){5,}|\d{15,}[.,]0+)$"
_SPREADSHEET_ERROR = r"^#[A-Z/0]+[!?]?$"
_FIRST = pa.scalar(0, pa.int32())


class Words(Generic[Value]):
    """A column of few distinct values, each interpreted once."""

    def __init__(self, values: list[Value], indices: Column) -> None:
        self.values = values
        self.indices = indices

    def column(self, pick: Callable[[Value], object], kind: pa.DataType) -> Column:
        picked: Column = pa.array([pick(value) for value in self.values], kind)
        if len(picked) == 1:
            return pa.repeat(picked[0], len(self.indices))
        return picked.take(self.indices)

    def only(self, mask: Column) -> Self:
        return type(self)(self.values, self.indices.filter(mask))

    def text(self, pick: Callable[[Value], str | None]) -> Column:
        return self.column(pick, pa.string())

    def where(self, test: Callable[[Value], bool]) -> Column:
        return self.column(test, pa.bool_())


class Cells:
    """An empty cell is null, and so is every cell of a column that the file lacks."""

    def __init__(self, file: str, header: Header, block: Block, notation: Notation) -> None:
        self.notation = notation
        self._file = file
        self._header = header
        self._block = block
        self._trimmed: dict[str, Column] = {}

    def __len__(self) -> int:
        return len(self._block.rows)

    def place(self, index: int) -> str:
        return f"{self._file}, row {self._block.rows[index]}"

    def has(self, name: str) -> bool:
        return name in self._header.places

    def first_column(self) -> Column:
        return _trim(self._block.columns[0])

    def only(self, mask: Column) -> "Cells":
        if not (mask.false_count or mask.null_count):
            return self
        return Cells(self._file, self._header, self._block.only(mask), self.notation)

    def row(self, index: int) -> "Cells":
        one = slice(index, index + 1)
        columns = {place: each[one] for place, each in self._block.columns.items()}
        return Cells(self._file, self._header, Block(self._block.rows[one], columns), self.notation)

    def fail(self, index: int, name: str, cause: str) -> NoReturn:
        raise BadInputError(self.fault(index, name, cause))

    def fault(self, index: int, name: str, cause: str) -> str:
        value = self.raw(name)[index].as_py()
        shown = "the cell" if value is None else repr(value[:60])
        if name not in self._header.places:
            return f"{self.place(index)}: needs the column {name!r}, which is absent"
        heading = self._header.names[self._header.places[name][0]].strip()
        return f"{self.place(index)}, column {heading!r}: {shown} {cause}"

    def refuse(self, mask: Column, name: str, cause: str) -> None:
        if any_of(mask):
            self.fail(pc.index(mask, True).as_py(), name, cause)

    def require(self, name: str, where: Column | None = None) -> None:
        empty = self.raw(name).is_null()
        self.refuse(empty if where is None else pc.and_(empty, where), name, "is empty")

    def raw(self, name: str) -> Column:
        if name not in self._trimmed:
            places = self._header.places.get(name, ())
            copies = [_trim(self._block.columns[place]) for place in places]
            first, *others = copies or [pa.nulls(len(self), pa.string())]
            merged = self._trimmed[name] = pc.coalesce(first, *others) if others else first
            for other in others:
                cause = "differs from another column of the same name; remove one of them"
                self.refuse(pc.not_equal(merged, other), name, cause)
        return self._trimmed[name]

    def text(self, name: str) -> Column:
        """Free text, which identifies nothing and so may be cut to length."""
        values = self.raw(name)
        if longest(values) <= MAX_TEXT_CHARS:
            return values
        return pc.utf8_slice_codeunits(values, 0, MAX_TEXT_CHARS)

    def ids(self, name: str, where: Column | None = None) -> Column:
        """Ids, refused if damaged. Outside `where`, the column is free text."""
        values = self.raw(name) if where is None else only_where(where, self.raw(name))
        if longest(values) > MAX_ID_BYTES:
            too_long = pc.greater(pc.binary_length(values), MAX_ID_BYTES)
            self.refuse(too_long, name, f"is over the limit of {MAX_ID_BYTES} bytes for an id")
        if may_contain(values, b"+.,# "):
            self.refuse(
                pc.match_substring_regex(values, f"{_ID_AS_NUMBER}|{_SPREADSHEET_ERROR}"),
                name,
                "is an id that a spreadsheet has rewritten, so digits may be lost; use the "
                "provider's original file, or open this column as text",
            )
        return self.text(name)

    def words(
        self, name: str, interpret: Callable[[str], Value], part: Column | None = None
    ) -> Words[Value]:
        """`interpret` gets "" for an empty cell, and raises ValueError with the cause.

        `part` is what to interpret, where that is not the whole of each cell.
        """
        text = self.text(name) if part is None else part
        if is_constant(text):
            distinct, indices = text[:1], pa.repeat(_FIRST, len(text))
        else:
            encoded = text.dictionary_encode(null_encoding="encode")
            distinct, indices = encoded.dictionary, encoded.indices
        values: list[Value] = []
        for code, word in enumerate(distinct.to_pylist()):
            try:
                values.append(interpret(word or ""))
            except ValueError as error:
                self.fail(pc.index(indices, code).as_py(), name, str(error))
        return Words(values, indices)


def _trim(values: Column) -> Column:
    if not may_contain(values, b" \t\n\r"):
        return values
    trimmed = pc.ascii_trim_whitespace(values)
    filled = pc.binary_length(trimmed).cast(pa.bool_())
    return pc.if_else(filled, trimmed, NO_TEXT) if filled.false_count else trimmed
