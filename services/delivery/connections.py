"""The connection that a list is narrowed to."""

from db.delivery import connections
from db.postgres.pool import Db
from domain.errors import NotFoundError
from settings.model import Settings


async def check_connection(db: Db, settings: Settings, name: str | None) -> None:
    """A mistyped name would give an empty list, which reads as nothing being wrong.

    One that has left the settings still has rows, and so have `(bank)` and its like.
    """
    if not name or name in settings.placement or name.startswith("("):
        return
    if name not in await connections.providers(db):
        known = ", ".join(settings.placement) or "none"
        raise NotFoundError(f"no connection is named {name!r}; the settings have: {known}")
