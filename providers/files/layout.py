"""Recognising a report by its column names."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from domain.errors import BadInputError
from providers.files.limits import MAX_COLUMNS, MAX_ROWS_BEFORE_HEADER


def fold(word: str) -> str:
    """A name without its case, spacing and punctuation: `Created (UTC)` is `created_utc`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", word).casefold()))


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns of one kind of report. Columns that it does not name are never read."""

    title: str
    marks: tuple[str, ...]  # together, these tell it from every other report
    required: tuple[str, ...]
    optional: tuple[str, ...]
    type_column: str  # filled in on every row of data
    number_columns: tuple[str, ...]
    aliases: Mapping[str, str] = field(default_factory=dict)  # another name -> ours
    renamed: Mapping[str, str] = field(default_factory=dict)  # ours -> the only name it has here
    # A column that repeats with different meanings -> the column that the one we want is next to.
    beside: Mapping[str, str] = field(default_factory=dict)
    has_totals: bool = True  # whether a row that begins with "Total" is a sum, and not data

    def heading(self, name: str) -> str:
        return self.renamed.get(name, name)

    def headings(self, names: Iterable[str]) -> str:
        return ", ".join(repr(self.heading(name)) for name in names)


@dataclass(frozen=True)
class Header:
    layout: Layout
    row: int  # counted from 1, as a spreadsheet does
    names: Sequence[str]
    places: Mapping[str, Sequence[int]]  # each known column's positions; a name can repeat

    @property
    def wanted(self) -> list[int]:
        # The first column is where a totals row says what it is.
        return sorted({0}.union(*self.places.values()))


def match_header(
    file: str, row: int, names: Sequence[str], layouts: Iterable[Layout]
) -> Header | None:
    """The header that these cells make, if they name a report that we know."""
    if len(names) > MAX_COLUMNS:
        raise BadInputError(f"{file}, row {row}: over the limit of {MAX_COLUMNS:,} columns")
    folded = [fold(name[:100]) for name in names]
    for layout in layouts:
        places = _places(layout, folded)
        if not all(name in places for name in layout.marks):
            continue
        if missing := [name for name in layout.required if name not in places]:
            raise BadInputError(
                f"{file}, row {row}: this {layout.title} has no column "
                f"{layout.headings(missing)}; add that to the export"
            )
        return Header(layout, row, names, places)
    return None


def _places(layout: Layout, folded: Sequence[str]) -> dict[str, list[int]]:
    names = layout.marks + layout.required + layout.optional
    known = {fold(layout.heading(name)): name for name in names}
    known |= {fold(alias): name for alias, name in layout.aliases.items()}
    places: dict[str, list[int]] = defaultdict(list)
    for place, name in enumerate(folded):
        if name in known:
            places[known[name]].append(place)
    for name, neighbour in layout.beside.items():
        if name in places and neighbour in places:
            just_after = places[neighbour][0] + 0.5
            places[name] = [min((abs(place - just_after), place) for place in places[name])[1]]
    return dict(places)


class UnknownFormatError(BadInputError):
    """The file holds no report that we know. It may still be something else, like a statement."""

    def __init__(self, file: str, layouts: Iterable[Layout]) -> None:
        known = "; ".join(f"{layout.title} ({layout.headings(layout.marks)})" for layout in layouts)
        super().__init__(
            f"{file}: none of the first {MAX_ROWS_BEFORE_HEADER} rows is the header of a known "
            f"report. Reports are known by these columns: {known}"
        )
