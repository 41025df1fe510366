"""A step is one command or request, with the growth that its job allows.

In a step, `{name}` is filled in from `lookups.py` or the scene's own names, `{last.id}` from the
last JSON answer, and `{shown.token}` from a field of the last page.
"""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from benchmarks.growth.scene import Scene

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


@dataclass(frozen=True)
class Step:
    line: str  # a command's words, or a method and an address
    body: Mapping[str, Any] = field(default_factory=dict)  # a `file` in it is uploaded
    is_linear: bool = False
    by: str = "clerk"  # the operator whose key or session is used
    finds_faults: bool = False  # the command may exit with 1

    @property
    def method(self) -> str | None:
        return next((each for each in _METHODS if self.line.startswith(f"{each} ")), None)

    def uses(self, name: str) -> bool:
        """`name` is a command's, or a method and a route's path."""
        if self.method:
            return _shape(self.line.partition("?")[0]) == _shape(name)
        return f"{self.line} ".startswith(f"{name} ")


# What is not timed: some SQL, or a function of the scene.
Arrangement = str | Callable[["Scene"], Awaitable[object]]
Script = tuple[Step | Arrangement, ...]


def flat(line: str, body: Mapping[str, Any] | None = None, **more: Any) -> Step:
    """Its job is one object, or one page of a list, however large the books are."""
    return Step(line, body or {}, **more)


def linear(line: str, body: Mapping[str, Any] | None = None, **more: Any) -> Step:
    """Its job grows with the books: it reads a period, a whole list or a file."""
    return Step(line, body or {}, is_linear=True, **more)


def _shape(path: str) -> str:
    return re.sub(r"\{[^}]*\}", "{}", path)
