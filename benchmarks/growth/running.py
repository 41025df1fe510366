"""Take the steps, timing each and counting the pages that Postgres reads for it."""

import asyncio
import html
import json
import re
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aiohttp import ClientSession, FormData
from click.testing import CliRunner

from api.console.visit import COOKIE
from benchmarks.growth.lookups import LOOKUPS
from benchmarks.growth.scene import PASSWORD, Scene
from benchmarks.growth.steps import Script, Step
from benchmarks.harness.bench import WrongResultError
from cli.access.caller import KEY_VARIABLE
from cli.main import tallygate
from domain.access.operators import LINK_PATH
from services.access import operators
from workers.local.ports import LOOPBACK

_READS_REPEATED = 3
_NAME = re.compile(r"\{([\w.]+)\}")
_NOTICES_ON = "/console/operators"
_STATEMENTS = """
    SELECT shared_blks_hit + shared_blks_read + local_blks_hit + local_blks_read AS pages,
           calls, query
    FROM pg_stat_statements WHERE query !~* 'pg_stat_|analyze' ORDER BY 1 DESC"""


@dataclass(frozen=True)
class Cost:
    step: Step
    ms: float
    pages: int
    heaviest: str  # the statement that read most of them


class Runner:
    def __init__(self, scene: Scene, http: ClientSession) -> None:
        self._scene, self._site, self._http = scene, scene.site, http
        self._last = ""
        self._page = ""
        self._csrf: dict[str, str] = {}

    async def run(self, script: Script) -> dict[str, Cost]:
        """By step. Of one that comes twice, the first counts."""
        costs: dict[str, Cost] = {}
        failures = []
        for step in script:
            if isinstance(step, str):
                await self._site.pool.execute(step)
            elif not isinstance(step, Step):
                await step(self._scene)
            else:
                try:
                    costs.setdefault(step.line, await self._measure(step))
                except WrongResultError as error:
                    failures.append(f"{step.line}: {error}")
        if failures:
            raise WrongResultError("\n".join(failures))
        return costs

    async def _measure(self, step: Step) -> Cost:
        words = [str(each) for each in await self._filled(step.line.split())]
        body = await self._filled(step.body)
        if step.line.startswith("POST /console"):
            body = {"csrf": await self._token(step.by), "password": PASSWORD} | body
        costs, pool = [], self._site.pool
        for _ in range(_READS_REPEATED if step.method == "GET" and not step.is_linear else 1):
            await pool.execute("SELECT pg_stat_statements_reset()")
            began = time.perf_counter()
            answer = await (
                self._request(step, words[1], body) if step.method else self._run(step, words)
            )
            ms = 1000 * (time.perf_counter() - began)
            rows = await pool.fetch(_STATEMENTS)
            heaviest = "{} in {} of: {}".format(*rows[0]) if rows else ""
            costs.append(Cost(step, ms, sum(row[0] for row in rows), " ".join(heaviest.split())))
        await self._keep(step, answer)
        return min(costs, key=lambda cost: cost.ms)

    async def _run(self, step: Step, words: list[str]) -> str:
        """In this process, so that Python's start-up hides nothing."""
        if start := {"serve": self._site.serve, "worker": self._site.work}.get(step.line):
            await asyncio.to_thread(start)
            return ""
        words = [*self._site.options, *words, "--json"]
        key = {KEY_VARIABLE: self._scene.keys[step.by]}
        result = await asyncio.to_thread(CliRunner().invoke, tallygate, words, env=key)
        has_crashed = not isinstance(result.exception, SystemExit | None)
        if has_crashed or result.exit_code > step.finds_faults:
            raise WrongResultError(f"{result.exception!r}: {result.output[-400:]}")
        return result.stdout

    async def _request(self, step: Step, address: str, body: dict[str, Any]) -> str:
        file = await asyncio.to_thread(Path(body.pop("file")).read_bytes) if "file" in body else b""
        sent: dict[str, Any] = {"data": file} if file else {"json": body} if body else {}
        headers = {"Authorization": f"Bearer {self._scene.keys[step.by]}"}
        headers["Idempotency-Key"] = secrets.token_hex()
        if address.startswith("/console"):
            headers = {"Cookie": f"{COOKIE}={self._scene.sessions[step.by]}"}
            sent = {"data": _form(body, file)} if body else {}
        elif address.startswith("/webhooks"):
            webhook = self._scene.world.accounts[address.rpartition("/")[2]].webhooks[0]
            content, headers = webhook.signed()
            sent = {"data": content}
        url = f"http://{LOOPBACK}:{self._site.port}{address}"
        async with self._http.request(
            step.method or "GET", url, headers=headers, allow_redirects=False, **sent
        ) as response:
            text = (await response.read()).decode(errors="replace")
        is_signed_out = "sign-in?" in response.headers.get("Location", "")
        if COOKIE in response.cookies:
            self._scene.sessions[step.by] = response.cookies[COOKIE].value
            self._csrf.pop(step.by, None)
        if response.status >= 400 or is_signed_out:
            raise WrongResultError(f"{response.status}: {text.rpartition('<main')[2][:400]}")
        return text

    async def _keep(self, step: Step, answer: str) -> None:
        """A form that is refused says so only on the next page."""
        if answer.startswith("{") and step.method:
            self._last = answer
        elif step.line.startswith("GET /console") or "<html" in answer:
            self._page = answer
        is_console = step.line.partition(" ")[2].startswith("/console")
        if is_console and not answer and not step.line.endswith("/sign-out"):
            page = await self._notices(step.by)
            if refusal := re.search(r'class="notice bad"[^>]*>([^<]*)', page):
                raise WrongResultError(html.unescape(refusal[1]))

    async def _notices(self, operator: str) -> str:
        return await self._request(Step(f"GET {_NOTICES_ON}", by=operator), _NOTICES_ON, {})

    async def _token(self, operator: str) -> str:
        if operator not in self._csrf:
            self._csrf[operator] = _field(await self._notices(operator), "csrf")
        return self._csrf[operator]

    async def _filled(self, given: Any) -> Any:
        """Text that is only a name gives the value itself, which may be a number."""
        if isinstance(given, Mapping):
            return {name: await self._filled(each) for name, each in given.items()}
        if isinstance(given, list):
            return [await self._filled(each) for each in given]
        if not isinstance(given, str):
            return given
        values = {name: await self._value(name) for name in _NAME.findall(given)}
        if (only := _NAME.fullmatch(given)) and isinstance(values[only[1]], int):
            return values[only[1]]
        return _NAME.sub(lambda found: str(values[found[1]]), given)

    async def _value(self, name: str) -> object:
        source, *path = name.split(".")
        if source == "shown":
            return _field(self._page, path[0])
        if source == "link":
            link = await operators.link(self._site.runtime, "benchmark", "newcomer")
            return link.removeprefix(LINK_PATH)
        if source == "last":
            value = json.loads(self._last)
            try:
                for part in path:
                    value = value[int(part) if part.isdigit() else part]
            except (LookupError, TypeError):
                raise WrongResultError(f"no {name} in {self._last[:400]}") from None
            return value
        value = (
            await self._site.value(LOOKUPS[name]) if name in LOOKUPS else self._scene.names[name]
        )
        if value is None:
            raise WrongResultError(f"the books have no {name}")
        return value


def _form(fields: Mapping[str, Any], file: bytes) -> FormData:
    form = FormData({name: str(value) for name, value in {**fields, "back": _NOTICES_ON}.items()})
    if file:
        form.add_field("file", file, filename="upload.csv")
    return form


def _field(page: str, name: str) -> str:
    if not (found := re.search(rf'name="{name}"[^>]*?value="([^"]*)"', page)):
        raise WrongResultError(f"the page before has no field {name}")
    return html.unescape(found[1])
