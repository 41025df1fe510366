"""tallygate findings"""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from cells.routing import routed
from cli.options import by_person, number, options, output_format, paged
from cli.output import print_result, print_rows, printable
from cli.running import group, opened_database, runtime
from domain.errors import BadInputError
from domain.findings.kinds import FindingKind, Severity
from domain.findings.selection import STATES, Filter, Selection, read_versions
from domain.money import shown, with_currency
from services.findings import reading, resolving

if TYPE_CHECKING:
    from services.findings.correcting import Correction, Request
    from services.runtime import Runtime

COLUMNS = "id severity kind provider_ref currency ours theirs delta age_seconds detail"
_filters = options(
    click.option("--kind", type=click.Choice([each.value for each in FindingKind])),
    click.option("--severity", type=click.Choice([each.value for each in Severity])),
    click.option("--connection", metavar="NAME"),
    click.option("--payment", metavar="ID", help="Any of its ids."),
)
_selected = options(click.argument("ids", nargs=-1, metavar="[ID[@VERSION]]..."), _filters)
_signed = options(by_person, click.option("--note", required=True, help="Why, for the record."))
_confirmed = options(
    click.option("--yes", is_flag=True, help="Do not ask first."),
    click.option("--dry-run", is_flag=True, help="Only show what would be done."),
    click.option("--token", help="Do just what the preview with this token showed."),
)


@group()
def findings() -> None:
    """List, resolve and correct what does not add up."""


@findings.command("list")
@_filters
@click.option("--state", type=click.Choice(STATES), default="open", show_default=True)
@paged
async def list_(state: str, limit: int | None, after: str | None, **filters: Any) -> None:
    """Findings, oldest first."""
    columns = COLUMNS.replace("id ", "id version ", 1)
    columns += "" if state == "open" else " state resolved_by"
    async with opened_database() as database:
        rows = routed(reading.list_findings)(
            database, Filter(state=state, **filters), number(after), limit
        )
        await print_rows(rows, columns, limit=limit)


def _can_ask() -> bool:
    return sys.stdin.isatty() and output_format() == "table"


def _versions(ids: Sequence[str], filters: dict[str, Any]) -> dict[int, int | None]:
    if not ids and not any(filters.values()):
        raise click.UsageError("name the findings by id, or by at least one filter")
    return read_versions(ids)


def _described(selection: Selection) -> str:
    sums = ", ".join(with_currency(amount, code) for code, amount in selection.sums.items())
    return f"{selection.count:,} finding(s)" + (f", with differences of {sums}" if sums else "")


async def _print_selection(verb: str, selection: Selection) -> None:
    message = f"Already {verb}:" if selection.repeated else verb.capitalize()
    document = {verb: selection.count, "sums": selection.sums, "repeated": selection.repeated}
    await print_result(document, f"{message} {_described(selection)}.")


@findings.command()
@_selected
@_signed
@click.option(
    "--correct",
    "changes",
    multiple=True,
    metavar="FIGURE=±N",
    help="Also change a figure by so many minor units, such as captured=+1.",
)
@_confirmed
async def resolve(
    ids: tuple[str, ...],
    person: str,
    note: str,
    changes: tuple[str, ...],
    *,
    yes: bool,
    dry_run: bool,
    token: str | None,
    **filters: Any,
) -> None:
    """Resolve findings by id or by filter, which releases their holds.

    At a terminal it first shows their count and sum, and resolves only those. A finding named as
    ID@VERSION is refused if it has changed. A resolution lapses if the compared values change.
    """
    from services.findings import correcting

    versions, which = _versions(ids, filters), Filter(**filters)
    amounts, asks = correcting.read_changes(changes), _can_ask() and not (yes or token)
    async with runtime(writes=bool(changes)) as opened:
        if amounts:
            if (one := await routed(resolving.only_one)(opened, which, versions)) is None:
                await print_result({"resolved": 0}, "No open finding matches.")
                return
            request = correcting.Request(*one, changes=amounts)
            await _correct(opened, request, person, note, token, asks=asks, posts=not dry_run)
            return
        if asks or dry_run:
            matching = await routed(resolving.preview)(opened, which, versions)
            token = matching.token
            if dry_run:
                document = {"resolved": 0, "matching": matching.count, "sums": matching.sums}
                message = f"Would resolve {_described(matching)}. To do so, give --token {token}"
                await print_result(document | {"token": token}, message)
                return
            if matching.count:
                click.confirm(f"Resolve {_described(matching)}?", abort=True)
        done = await routed(resolving.resolve)(opened, which, versions, person, note, token)
    await _print_selection("resolved", done)


@findings.command()
@_selected
@_signed
async def reopen(ids: tuple[str, ...], person: str, note: str, **filters: Any) -> None:
    """Take back the resolution of findings, by id or by filter. Their holds bind again."""
    versions = _versions(ids, filters)
    async with opened_database() as database:
        done = await routed(resolving.reopen)(database, Filter(**filters), versions, person, note)
    await _print_selection("reopened", done)


@findings.command()
@click.argument("finding", metavar="ID[@VERSION]")
@click.option(
    "--to",
    "figures",
    multiple=True,
    metavar="FIGURE=AMOUNT",
    help="What a figure should be, such as captured=102.50. By default, the provider's figures.",
)
@_signed
@_confirmed
async def correct(
    finding: str,
    figures: tuple[str, ...],
    person: str,
    note: str,
    *,
    yes: bool,
    dry_run: bool,
    token: str | None,
) -> None:
    """Put our figures right, and close the finding.

    It shows the journal first, and posts it once you agree, or with --yes or --token.
    """
    from services.findings import correcting

    ((one, version),) = read_versions([finding]).items()
    if not all("=" in text for text in figures):
        raise BadInputError("--to takes a figure and what it should be, such as captured=102.50")
    async with runtime(writes=True) as opened:
        texts = dict(text.split("=", 1) for text in figures)
        wanted = correcting.read_figures(texts, await routed(correcting.currency_of)(opened, one))
        is_agreed = bool(yes or token)
        asks, posts = _can_ask() and not is_agreed, (is_agreed or _can_ask()) and not dry_run
        request = correcting.Request(one, version, wanted)
        await _correct(opened, request, person, note, token, asks=asks, posts=posts)


async def _correct(
    opened: "Runtime",
    request: "Request",
    person: str,
    note: str,
    token: str | None,
    *,
    asks: bool,
    posts: bool,
) -> None:
    from services.findings import correcting

    if asks or not posts:
        preview = await routed(correcting.preview)(opened, request)
        await _print_journal(preview)
        if not posts:
            document = {"resolved": 0, "posted": False, **preview.model_dump(mode="json")}
            message = f"Nothing was posted. To post it, give --token {preview.token}"
            await print_result(document, message)
            return
        click.confirm("Post it?", abort=True)
        token = preview.token
    done = await routed(correcting.correct)(opened, request, person, note, token)
    if not asks:
        await _print_journal(done)
    message = "It was already posted" if done.repeated else "Posted"
    state = "closed" if done.closes else "resolved, and a run reopens it if the sides still differ"
    await print_result(
        {"resolved": 1, "posted": True, **done.model_dump(mode="json")},
        f"{message}. Finding {done.finding} is {state}.",
    )


async def _print_journal(correction: "Correction") -> None:
    if output_format() == "table":
        code = correction.currency
        for each in correction.figures:
            click.echo(
                f"{each.figure}: {shown(each.before, code)} to {with_currency(each.after, code)}"
            )
        columns = "effective_on merchant account currency amount"
        await print_rows(map(dict, correction.entries), columns, empty="No money moves.")
        for detail in correction.remaining:
            click.echo(f"This then still differs: {printable(detail)}")
