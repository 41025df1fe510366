"""The cells that a database knows of. Every command asks, so this loads nothing else."""

import asyncpg

from db.postgres.pool import DbOrPool, fetch_mapping


async def listed(db: DbOrPool) -> dict[str, int]:
    """Their numbers by name. Whatever runs next reports a schema that is old, or is barred."""
    try:
        return await fetch_mapping(db, "SELECT name, number FROM cells ORDER BY number")
    except (asyncpg.UndefinedTableError, asyncpg.InsufficientPrivilegeError):
        return {}
