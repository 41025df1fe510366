"""The operators' web console, which is mounted at /console."""

from aiohttp import web

from activities.runtime import Runtime


def build_console(runtime: Runtime) -> web.Application:
    return web.Application()
