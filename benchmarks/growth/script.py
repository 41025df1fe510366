"""All the steps in order, and what the product has that none of them uses."""

from collections.abc import Iterator

import click

from api import console
from api.server import ENDPOINTS
from benchmarks.growth import commands, pages, routes, scene
from benchmarks.growth.steps import Script, Step, flat
from cli.main import tallygate

SCRIPT: Script = (
    *commands.OPENING,
    *commands.READING,
    *commands.CHANGING,
    scene.skip_background_work,
    flat("serve"),
    *routes.ROUTES,
    *pages.PAGES,
    *pages.FORMS,
    scene.stop_processes,
    *commands.ENDING,
)
# These start a stack of their own, and then do what `backfill` and `reconcile` do.
_OWN_STACK = ("up", "demo", "connect stripe", "connect adyen")
# These need an identity provider or an authenticator app, and read one operator's rows.
_OTHER_SIGN_IN = (
    "GET /console/oidc/start",
    "GET /console/oidc/callback",
    "POST /console/account/provider",
    "POST /console/account/totp",
    "POST /console/account/totp/remove",
)


def untimed(script: Script = SCRIPT) -> list[str]:
    names = [
        *command_names(tallygate),
        *(f"{each.method} {each.path}" for each in ENDPOINTS),
        *(f"{each.method} /console{each.path}" for each in console.ROUTES),
    ]
    steps = [each for each in script if isinstance(each, Step)]
    return [
        name
        for name in names
        if name not in _OWN_STACK + _OTHER_SIGN_IN and not any(step.uses(name) for step in steps)
    ]


def command_names(group: click.Group) -> Iterator[str]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from (f"{name} {inner}" for inner in command_names(command))
        else:
            yield name
