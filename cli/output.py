"""Print rows and documents as a table, JSON or CSV, a page at a time."""

import csv
import sys
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import click
from msgspec import json

from cells.scope import current_scope
from cli.options import output_format
from domain.evidence.reports import SOURCE_TITLES
from domain.money import shown
from domain.paged import Paged
from domain.text.csv_cell import csv_cell
from domain.text.visible import replace_hidden

Row = Mapping[str, Any]
Rows = Iterable[Row] | AsyncIterable[Row]
_SETTLED = ("gross", "fee", "net")
_POSITION = ("authorized", "captured", "refunded", "disputed", "suspense")
_MONEY = frozenset(
    {"amount", "balance", "ours", "theirs", "delta", "credited", *_SETTLED, *_POSITION}
    | {"tax", "without_payment"}
)
_ROWS_THAT_SET_WIDTHS = 500
_encode = json.Encoder(decimal_format="number").encode


class _Amount(str):
    """A formatted amount. Its column is aligned to the right, with the heading."""

    __slots__ = ()


async def _each(rows: Iterable[Any] | AsyncIterable[Any]) -> AsyncIterator[Any]:
    if isinstance(rows, AsyncIterable):
        async for row in rows:
            yield row
    else:
        for row in rows:
            yield row


async def as_list(rows: Iterable[Any] | AsyncIterable[Any]) -> list[Any]:
    return [row async for row in _each(rows)]


async def count(rows: Iterable[Any] | AsyncIterable[Any]) -> int:
    total = 0
    async for _ in _each(rows):
        total += 1
    return total


async def print_json(document: object) -> None:
    """Wherever the document has an asynchronous iterator, that is streamed as an array."""
    if isinstance(document, dict) and (missing := current_scope().missing):
        unproved = {"ok": False} if "ok" in document else {}
        document = document | unproved | {"missing_cells": list(missing)}
    await _write_json(document)
    sys.stdout.buffer.write(b"\n")


async def _write_json(value: object) -> None:
    write = sys.stdout.buffer.write
    if isinstance(value, AsyncIterable):
        opening, items, encode = b"[", value, _encode
        if isinstance(value, Paged):
            items, encode = value.pages, lambda page: b",\n".join(map(_encode, page))
        async for item in items:
            write(opening + encode(item))
            opening = b",\n"
        write(b"[]" if opening == b"[" else b"]")
    elif isinstance(value, dict) and value:
        for index, (key, item) in enumerate(value.items()):
            write((b",\n" if index else b"{") + _encode(key) + b":")
            await _write_json(item)
        write(b"}")
    else:
        write(_encode(value))


async def print_rows(
    rows: Rows, columns: str, *, limit: int | None = None, empty: str = "None."
) -> None:
    """The table shows `columns`. JSON and CSV have every field, with amounts in minor units."""
    if output_format() == "json":
        await print_json(_each(rows))
    elif output_format() == "csv":
        await print_csv(rows, columns.split())
    elif await print_table(rows, columns, empty) == limit:
        click.echo("There may be more: use --all, or --after with the last id.", err=True)


async def print_result(document: Row, sentence: str, notes: Iterable[object] = ()) -> None:
    if output_format() == "json":
        await print_json(dict(document))
    elif output_format() == "csv":
        await print_csv([document], list(document))
    else:
        click.echo("\n  ".join(printable(str(line)) for line in (sentence, *notes)))


async def print_csv(rows: Rows, header_if_empty: Sequence[str]) -> None:
    writer, headed = csv.writer(sys.stdout), False
    async for row in _each(rows):
        if not headed:
            writer.writerow(row)
            headed = True
        writer.writerow([csv_cell(value) for value in row.values()])
    if not headed:
        writer.writerow(header_if_empty)


async def print_table(rows: Rows, columns: str, empty: str = "None.") -> int:
    """Ids are never cut short to fit the terminal, since people copy them."""
    names = columns.split()
    page: list[list[str]] = [[name.removesuffix("_seconds") for name in names]]
    widths: list[int] = []
    printed, to_right = 0, set(_MONEY)
    async for row in _each(rows):
        printed += 1
        if not widths:
            to_right.update(name for name in names if isinstance(row.get(name), _Amount))
        page.append([_table_cell(row, name) for name in names])
        if len(page) > _ROWS_THAT_SET_WIDTHS:
            widths, page = _print_page(page, names, widths, to_right), []
    if printed:
        _print_page(page, names, widths, to_right)
    else:
        click.echo(empty)
    return printed


def _print_page(
    page: list[list[str]], names: list[str], widths: list[int], to_right: set[str]
) -> list[int]:
    is_first = not widths
    widths = widths or [max(map(len, column)) for column in zip(*page, strict=True)]
    template = "  ".join(
        f"{{:{'>' if name in to_right else '<'}{width}}}"
        for name, width in zip(names, widths, strict=True)
    )
    lines = [template.format(*cells).rstrip() for cells in page]
    if is_first:
        lines[0] = click.style(lines[0], dim=True)
    if lines:
        click.echo("\n".join(lines))
    return widths


def _table_cell(row: Row, name: str) -> str:
    value = row.get(name)
    if value is None:
        return ""
    if name in _MONEY:
        return shown(int(value), row.get("net_currency" if name in _SETTLED else "currency"))
    if name == "source":
        return printable(SOURCE_TITLES.get(value, str(value)))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, datetime):
        return f"{value:%F %T %z}".removesuffix("+0000").rstrip()
    if name.endswith("_seconds"):
        return _duration(value)
    if isinstance(value, dict):
        value = _encode(value).decode()
    return printable(", ".join(map(str, value)) if isinstance(value, list) else str(value))


def _duration(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f}{unit}"
    return f"{seconds:.0f}s"


def printable(text: str) -> str:
    """Escape control characters, so that a provider's text cannot steer the terminal."""
    return replace_hidden(text, lambda each: ascii(each)[1:-1])


def heading(title: str) -> None:
    click.secho(f"\n{title}", bold=True)


def in_major_units(rows: Iterable[dict[str, Any]], columns: str) -> Iterator[dict[str, Any]]:
    """Format the amounts in `columns` for a table, right-aligned."""
    for row in rows:
        amounts = (name for name in columns.split() if row[name] is not None)
        yield row | {name: _Amount(shown(row[name], row["currency"])) for name in amounts}
