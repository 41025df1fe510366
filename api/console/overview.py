"""Overview: is the money right?"""

from collections.abc import Mapping
from typing import Any

from aiohttp import web

from api.console import charts
from api.console.charts import Datum
from api.console.rendering import counted, url
from api.console.visit import Routes, Visit
from cells.routing import routed
from domain.findings.headline import Answer, OpenProblems, answer
from domain.findings.kinds import Verdict
from services.operations.overview import read_overview

routes = Routes()
_HEADLINES = {
    Answer.BREAKS: ("bad", "The money does not add up: {breaks} to look into"),
    Answer.STOPPED: ("bad", "No money is being sent"),
    Answer.PROBLEMS: ("warn", "No break is open, but something needs a look"),
    Answer.UNCHECKED: ("plain", "Nothing has been checked yet"),
    Answer.DEGRADED: ("warn", "Not everything could be checked"),
    Answer.STALE: ("warn", "The last check is too old to rely on"),
    Answer.UNCONFIRMED: ("warn", "No break is open now. Reconcile again to confirm it"),
    Answer.RIGHT: ("good", "The money is right"),
}
_PROBLEMS: dict[str, tuple[tuple[str, ...], str]] = {
    "warnings": (("warning",), url("/findings", severity="warn")),
    "dead_letters": (("dead letter",), url("/deliveries")),
    "stuck_deliveries": (("stuck delivery", "stuck deliveries"), url("/deliveries", queue="stuck")),
    "unknown_requests": (("unknown payment",), url("/deliveries/unknown")),
    "dead_messages": (("undelivered webhook",), url("/deliveries/outgoing")),
}


@routes.view("")
@routes.view("/")
async def show(visit: Visit) -> web.Response:
    figures = await routed(read_overview)(visit.runtime)
    ages = [
        Datum(age, n, f"{age}: {counted(n, 'finding')}") for age, n in figures["by_age"].items()
    ]
    hours = [(hour.astimezone(visit.zone), n) for hour, n in figures["hours"]]
    arrivals = [Datum(f"{hour:%R}", n, f"{hour:%R %Z}: {n:,}") for hour, n in hours]
    return visit.show(
        "overview",
        answer=_headline(visit, figures),
        to_look_at=_to_look_at(figures["problems"]),
        match_rate=charts.percentages([_match_rate(each) for each in figures["rates"]], labels=4),
        ages=charts.counts(ages, labels=len(ages)),
        arrivals=charts.counts(arrivals, labels=4),
        **figures,
    )


def _headline(visit: Visit, figures: Mapping[str, Any]) -> tuple[str, str]:
    """A tone and a text."""
    runtime, run, problems = visit.runtime, figures["run"], figures["problems"]
    stale_before = runtime.now() - runtime.settings.policy.proof_valid_for
    found = answer(
        problems,
        run and run["verdict"],
        is_stale=bool(run) and run["finished_at"] < stale_before,
        is_sending_stopped=bool(runtime.witness.held_because),
    )
    tone, text = _HEADLINES[found]
    return tone, text.format(breaks=counted(problems.breaks, "break"))


def _to_look_at(problems: OpenProblems) -> list[tuple[str, str]]:
    """What is open beside the breaks, and where."""
    return [
        (counted(count, *nouns), address)
        for name, (nouns, address) in _PROBLEMS.items()
        if (count := getattr(problems, name))
    ]


def _match_rate(run: Mapping[str, Any]) -> Datum:
    label, title = f"{run['finished_at']:%b %d}", f"Run {run['id']}"
    if run["verdict"] == Verdict.DEGRADED or not run["payments"]:
        return Datum(label, None, f"{title}: not a full comparison")
    # Rounded down, so that only a perfect match reads 100%.
    rate = 10_000 * max(0, run["payments"] - run["differing"]) // run["payments"] / 100
    return Datum(label, rate, f"{title}: {rate:g}%, {run['differing']:,} differing")
