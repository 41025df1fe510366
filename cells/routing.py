"""The one way in which a command, a route or a page calls a service that is about the books."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from services.database import Database

F = TypeVar("F", bound=Callable[..., Any])


def routed(service: F) -> F:
    """With cells, the service's rule in cells/rules/ runs it in one, or adds up several."""

    def call(database: "Database", /, *arguments: object, **named: object) -> Any:
        if database.other_cells is None:
            return service(database, *arguments, **named)
        from cells.rules import apply_rule

        return apply_rule(service, database, arguments, named)

    return cast("F", call)
