"""Options that go before or after any command."""

import os
from collections.abc import Callable
from datetime import date, datetime
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])
FIRST_PAGE = 50


def _remember(ctx: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        ctx.meta[f"tallygate.{option.name}"] = value


def options(*each: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several of click's decorators as one, in the order of --help."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(each), command)


def _given(name: str) -> Any:
    return click.get_current_context().meta.get(f"tallygate.{name}")


_SHARED: dict[str, Any] = {"callback": _remember, "expose_value": False}
SHARED_OPTIONS = (
    click.Option(["--config"], metavar="FILE", help="The settings [TALLYGATE_CONFIG].", **_SHARED),
    click.Option(["--data"], metavar="DIR", help="The stack's folder [TALLYGATE_DATA].", **_SHARED),
    click.Option(["--cell"], metavar="NAME", multiple=True, help="Only this cell.", **_SHARED),
    click.Option(["--json"], is_flag=True, help="Print one JSON document.", **_SHARED),
    click.Option(["--csv"], is_flag=True, help="Print CSV.", **_SHARED),
)


def output_format() -> str:
    return "json" if _given("json") else "csv" if _given("csv") else "table"


def chosen_cells() -> tuple[str, ...]:
    return tuple(_given("cell") or ())


def config_path() -> Path | None:
    named = _given("config") or os.environ.get("TALLYGATE_CONFIG")
    return Path(named) if named else None


def data_path() -> Path:
    if named := _given("data") or os.environ.get("TALLYGATE_DATA"):
        return Path(named).absolute()
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "tallygate"


# Gives the command `limit`, which cli/running.py sets to None for --all, and `after`.
paged = options(
    click.option("--limit", type=click.IntRange(1, 10**9), default=FIRST_PAGE, show_default=True),
    click.option("--all", "everything", is_flag=True, help="Every row, not only a first page."),
    click.option("--after", metavar="ID", help="Go on from the last row of a page."),
)


def number(text: str | None, prefix: str = "") -> int | None:
    """An id of ours, as given to --after."""
    if text is None:
        return None
    digits = text.removeprefix(prefix)
    if not (digits.isascii() and digits.isdecimal() and len(digits) < 19):
        raise click.BadParameter(f"{text!r} is not an id from this list", param_hint="--after")
    return int(digits)


ROW_ID = click.IntRange(1, 2**63 - 1)
DAY = click.DateTime(["%Y-%m-%d"])
by_person = click.option(
    "--by", "person", required=True, metavar="NAME", help="Who answers for it."
)


def period(first: datetime | None, last: datetime | None) -> tuple[date, date] | None:
    """The days that --from and --to name, both included."""
    if first and last and first <= last and last.date() < date.max:
        return first.date(), last.date()
    if first or last:
        raise click.UsageError("give both --from and --to, the earlier first")
    return None
