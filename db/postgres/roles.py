"""The role that the services run as. It owns nothing, and can only add to the ledger."""

from db.postgres.pool import Db
from domain.errors import BadInputError

# Worked out from the catalogue, so that a new table needs no grant of its own. A view is only
# read, because a write through one is made with its owner's rights.
_GRANTS = """
    SELECT format('REVOKE ALL ON %1$s FROM %2$I; GRANT %3$s ON %1$s TO %2$I;',
        c.oid::regclass, r.rolname, CASE
            WHEN c.relkind = 'S' THEN 'SELECT, USAGE'
            WHEN c.relkind IN ('v', 'm') THEN 'SELECT'
            WHEN c.relname IN ('migrations', 'service_roles', 'retirement', 'retired_digests')
                THEN 'SELECT'
            WHEN c.relname = 'accounts' THEN 'SELECT, INSERT, UPDATE (seq, hash, balance)'
            WHEN EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = 'append_only')
                THEN 'SELECT, INSERT'
            ELSE 'SELECT, INSERT, UPDATE, DELETE'
        END)
    FROM pg_class c JOIN pg_class ours USING (relnamespace, relowner),
        service_roles s JOIN pg_roles r ON r.rolname = s.name
    WHERE ours.oid = 'migrations'::regclass AND c.relkind IN ('r', 'p', 'v', 'm', 'S')
    UNION ALL
    SELECT format('GRANT EXECUTE ON FUNCTION %s TO %I;', f.oid::regprocedure, r.rolname)
    FROM pg_proc f, pg_class ours, service_roles s JOIN pg_roles r ON r.rolname = s.name
    WHERE ours.oid = 'migrations'::regclass AND f.prosecdef
      AND (f.pronamespace, f.proowner) = (ours.relnamespace, ours.relowner)"""

_ENTRY = """
    SELECT format(
        'GRANT CONNECT, TEMPORARY ON DATABASE %1$I TO %3$I; GRANT USAGE ON SCHEMA %2$I TO %3$I',
        current_database(), current_schema(), $1::text)"""

# Checks every role that this role can become. A schema's or database's owner can drop its tables.
_CAN_ALTER_LEDGER = """
    SELECT EXISTS (
        SELECT FROM pg_roles r, pg_database d,
            pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE pg_has_role(coalesce($1::name, current_user), r.oid, 'MEMBER')
          AND d.datname = current_database()
          AND c.oid IN ('journals'::regclass, 'entries'::regclass, 'audit'::regclass)
          AND (r.rolcreaterole OR r.oid IN (c.relowner, n.nspowner, d.datdba)
               OR r.rolname IN ('pg_write_server_files', 'pg_execute_server_program')
               OR has_table_privilege(r.oid, c.oid, 'UPDATE, DELETE, TRUNCATE, TRIGGER'))
    )"""


async def exists(db: Db, role: str) -> bool:
    return bool(await db.fetchval("SELECT true FROM pg_roles WHERE rolname::text = $1", role))


async def create(db: Db, role: str, password: str) -> None:
    statement = "SELECT format('CREATE ROLE %I LOGIN PASSWORD %L', $1::text, $2::text)"
    await db.execute(await db.fetchval(statement, role, password))


async def require(db: Db, role: str) -> None:
    if not await exists(db, role):
        raise BadInputError(f"Postgres has no role {role!r}: make it with CREATE ROLE ... LOGIN")


async def admit(db: Db, role: str) -> None:
    """Give a role what the services need, now and after each later migration."""
    await require(db, role)
    async with db.transaction():
        await db.execute("INSERT INTO service_roles VALUES ($1) ON CONFLICT DO NOTHING", role)
        await db.execute(await db.fetchval(_ENTRY, role))
        await renew_grants(db)
        if await can_alter_ledger(db, role):
            raise BadInputError(
                f"the role {role!r} could alter the ledger: name one that owns nothing, "
                "is a member of no role that does, and has neither SUPERUSER nor CREATEROLE"
            )


async def renew_grants(db: Db) -> None:
    if grants := await db.fetch(_GRANTS):
        await db.execute("".join(row[0] for row in grants))


async def can_alter_ledger(db: Db, role: str | None = None) -> bool:
    """Checks the session's own role, unless `role` names another."""
    return bool(await db.fetchval(_CAN_ALTER_LEDGER, role))
