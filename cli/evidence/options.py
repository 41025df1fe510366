"""The options of every command that reads a file."""

import functools
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from domain.evidence.files import ReadOptions

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
mapping_option = click.option(
    "--mapping", metavar="FILE|NAME", help="Says which column is which.  [default: by the header]"
)


def read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives the command `options`: the time zone and formats that a file may not state."""

    @click.option("--timezone", metavar="ZONE", help="For times that name no zone.")
    @click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="For 01/02/2030.")
    @click.option("--decimal", type=click.Choice([".", ","]), help="For 1.234.")
    @click.option("--encoding", metavar="NAME", help="Such as windows-1251.  [default: detected]")
    @functools.wraps(command)
    def with_options(**given: Any) -> Any:
        stated = {f.name: given.pop(f.name) for f in fields(ReadOptions) if f.name in given}
        return command(options=ReadOptions(**stated), **given)

    return with_options
