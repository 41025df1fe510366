"""Find, in the source of cli/ and api/, each call that hands a database to a service."""

import ast
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
DATABASES = {"database", "opened", "runtime", "visit.runtime", "call.runtime", "self._runtime"}


class ServiceCall(NamedTuple):
    path: Path
    node: ast.expr  # that names the service
    name: str
    service: object
    is_routed: bool


def service_calls():
    for path in sorted([*ROOT.glob("cli/**/*.py"), *ROOT.glob("api/**/*.py")]):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        imported = {
            alias.asname or alias.name: f"{node.module}.{alias.name}"
            for node in nodes
            if isinstance(node, ast.ImportFrom) and node.module.startswith("services")
            for alias in node.names
        }
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            called, arguments = call.func, call.args
            if ast.unparse(called) == "partial":
                called, *arguments = arguments
            is_routed = isinstance(called, ast.Call) and ast.unparse(called.func) == "routed"
            called = called.args[0] if is_routed else called
            head, dot, rest = ast.unparse(called).partition(".")
            has_database = arguments and ast.unparse(arguments[0]) in DATABASES
            if head in imported and has_database and "(" not in rest:
                module, _, name = f"{imported[head]}{dot}{rest}".rpartition(".")
                service = getattr(import_module(module), name)
                yield ServiceCall(path, called, f"{module}.{name}", service, is_routed)
