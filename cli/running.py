"""Run a command: its event loop, its services, and the exit code for each way it can end."""

import asyncio
import getpass
import os
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

import click

from cells.scope import check_chosen, scoped
from cli.options import SHARED_OPTIONS, chosen_cells, config_path, data_path
from domain.cells import describe_down
from domain.errors import BadInputError, DamagedError, UnreachableError, is_failed_write

if TYPE_CHECKING:
    from services.database import Clock, Database
    from services.runtime import Runtime
    from settings.loading import Locations
    from settings.model import Settings

T = TypeVar("T")
FAULT, BAD_INPUT, UNREACHABLE = 1, 2, 3
_CUT_SHORT = 141  # as a shell reports any program whose pipe was closed


class _Command(click.Command):
    """It takes the shared options. Its function may be a coroutine, and may return an exit code."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.params += SHARED_OPTIONS

    def invoke(self, ctx: click.Context) -> None:
        is_list = "everything" in ctx.params
        if ctx.params.pop("everything", False):
            ctx.params["limit"] = None
        with _exit_codes(is_list=is_list), scoped(chosen_cells()) as scope:
            result = super().invoke(ctx)
            code = ctx.invoke(run_async, result) if asyncio.iscoroutine(result) else result
            sys.stdout.flush()
        if scope.missing:
            click.echo(f"Error: this is incomplete. {describe_down(scope.missing)}", err=True)
        sys.exit(code or UNREACHABLE if scope.missing else code)


class _Group(click.Group):
    command_class = _Command
    group_class = type  # click's way to say that subgroups are of this class too


def command(name: str | None = None) -> Callable[[Callable[..., Any]], click.Command]:
    return click.command(name, cls=_Command)


def group() -> Callable[[Callable[..., Any]], click.Group]:
    return click.group(cls=_Group)


def run_async(work: Coroutine[Any, Any, T]) -> T:
    import uvloop

    return uvloop.run(work)


@contextmanager
def _exit_codes(*, is_list: bool) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not is_failed_write(error):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # Under `| head`, only a list has done its job. Another command may have found a fault.
        if isinstance(error, BrokenPipeError):
            sys.exit(0 if is_list else _CUT_SHORT)
        click.echo(f"Error: {error.filename or 'cannot write'}: {error.strerror}", err=True)
        sys.exit(BAD_INPUT)
    except (BadInputError, UnreachableError) as error:
        click.echo(f"Error: {error}", err=True)
        if isinstance(error, DamagedError):
            sys.exit(FAULT)
        sys.exit(BAD_INPUT if isinstance(error, BadInputError) else UNREACHABLE)


def locations() -> "Locations":
    from settings.loading import Locations

    return Locations(config_path(), data_path())


def set_up_logging() -> None:
    from cli.operations import logs

    logs.configure()


@asynccontextmanager
async def runtime(
    where: "Locations | None" = None, *, writes: bool = False
) -> AsyncIterator["Runtime"]:
    from cells.statistics import refresh_statistics
    from services.database import explaining_failures
    from services.runtime import open_runtime
    from services.startup import prepare

    set_up_logging()
    settings = _settings(where := where or locations())
    opening, preparing = open_runtime(where, clock(), settings), prepare
    if settings.cells and not where.cell:
        from cells.group import open_cells, prepare_all

        opening, preparing = open_cells(where, clock(), settings), prepare_all
    with explaining_failures():
        async with opening as opened:
            if writes:
                await preparing(opened)
                refusals = (opened.refusal, *(c.refusal for c in opened.connections.values()))
                if refusal := next(filter(None, refusals), None):
                    raise refusal
            else:
                await _check_cells(opened)
            await refresh_statistics(opened)
            yield opened


@asynccontextmanager
async def opened_database() -> AsyncIterator["Database"]:
    """For commands that need no provider."""
    from cells.statistics import refresh_statistics
    from services.database import explaining_failures, open_database

    if (settings := _settings(where := locations())).cells:
        async with runtime() as cells:
            yield cells
        return
    with explaining_failures():
        async with open_database(where, clock(), settings) as opened:
            await _check_cells(opened)
            await refresh_statistics(opened)
            yield opened


async def _check_cells(database: "Database") -> None:
    """The command itself reports a database that is away or misconfigured, if it needs one."""
    from services.database import DATABASE_ERRORS, check_no_cell_is_lacking

    with suppress(ValueError, *DATABASE_ERRORS):
        async with asyncio.timeout(1):
            await check_no_cell_is_lacking(database.pool, database.settings)


def _settings(where: "Locations") -> "Settings":
    from settings.loading import load

    settings = load(where)
    check_chosen(settings.cell_names)
    return settings


def clock() -> "Clock":
    """Whoever runs a command in their own process may pass a clock as click's `obj`."""
    from services.database import wall_clock

    context = click.get_current_context(silent=True)
    return (context and context.obj) or wall_clock


def actor() -> str:
    """Who is at the keyboard, for the audit trail."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"
