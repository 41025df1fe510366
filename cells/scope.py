"""What one command or request has asked of the cells, and what it has had to do without."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from domain.cells import CellDownError
from domain.errors import BadInputError


@dataclass(frozen=True)
class Scope:
    only: list[str] = field(default_factory=list)  # the cells that it is narrowed to
    missing: dict[str, str] = field(default_factory=dict)  # why each that its answer lacks is down


_SCOPE: ContextVar[Scope] = ContextVar("scope")


def current_scope() -> Scope:
    return _SCOPE.get(None) or Scope()


@contextmanager
def scoped(only: Collection[str] = ()) -> Iterator[Scope]:
    token = _SCOPE.set(scope := Scope(list(only)))
    try:
        yield scope
    finally:
        _SCOPE.reset(token)


def check_chosen(known: Collection[str]) -> None:
    for name in current_scope().only:
        if name not in known:
            message = f"no cell is named {name!r}; the settings have: {', '.join(known)}"
            raise BadInputError(message, field="cell")


def require_whole() -> None:
    """For a file, which has no place to name a cell that it lacks."""
    if missing := current_scope().missing:
        raise CellDownError(missing)
