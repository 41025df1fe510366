"""Operators, their one-time links and their sessions. Of each secret, only a hash is stored."""

import secrets
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from asyncpg import Record

from db.postgres.pool import Db, DbOrPool, RowStream, fetch_value, stream
from domain.access import operators as rules
from domain.access.oidc import SESSION_TRUSTS_ROLE_FOR
from domain.access.operators import token_digest
from domain.access.roles import Operator, Role


def as_operator(row: Record) -> Operator:
    issued = frozenset(row["issued_by"]), row["issued_at"]
    return Operator(row["id"], row["name"], Role(row["role"]), *issued, row["issuer"], row["email"])


async def lock_all(db: Db) -> None:
    await db.execute("SELECT pg_advisory_xact_lock(hashtext('tallygate operators'))")


async def first_added_at(db: Db) -> datetime | None:
    return await fetch_value(db, "SELECT min(created_at) FROM operators")


async def add(db: Db, name: str, role: Role) -> Operator | None:
    """None where the name is taken."""
    query = "INSERT INTO operators (name, role) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING *"
    row = await db.fetchrow(query, name, role)
    return as_operator(row) if row else None


async def named(db: Db, name: str) -> Record | None:
    return await db.fetchrow("SELECT * FROM operators WHERE lower(name) = lower($1)", name)


def listing(db: Db, after: int | None, limit: int | None) -> RowStream:
    return stream(
        db,
        """SELECT id, name, role, created_at, signed_in_at, issuer, subject,
                  CASE WHEN disabled THEN 'disabled'
                       WHEN issuer IS NULL AND password IS NULL THEN 'invited'
                       WHEN issuer IS NOT NULL AND role_checked_at IS NULL THEN 'no_role'
                       ELSE 'active' END AS state,
                  CASE WHEN issuer IS NOT NULL THEN 'provider'
                       WHEN totp_secret IS NULL THEN 'password'
                       ELSE 'password_and_code' END AS signs_in_with
           FROM operators WHERE id > $1::bigint ORDER BY id LIMIT $2""",
        after or 0,
        limit,
    )


async def without_totp(db: Db) -> list[str]:
    query = "SELECT name FROM operators WHERE password IS NOT NULL AND totp_secret IS NULL"
    return sorted(row["name"] for row in await db.fetch(query))


async def enable(db: Db, operator_id: int) -> None:
    await db.execute("UPDATE operators SET disabled = false WHERE id = $1", operator_id)


async def set_role(db: Db, operator_id: int, role: Role) -> None:
    await db.execute("UPDATE operators SET role = $2 WHERE id = $1", operator_id, role)


async def set_password(db: Db, operator_id: int, password: str | None) -> None:
    """A password of None disables the operator. Either way, their sessions and links end."""
    await db.execute(
        """WITH sessions AS (DELETE FROM operator_sessions WHERE operator_id = $1),
                links AS (DELETE FROM operator_links WHERE operator_id = $1)
           UPDATE operators SET password = $2, disabled = $2::text IS NULL WHERE id = $1""",
        operator_id,
        password,
    )


async def set_issuers(db: Db, operator_id: int, issued_by: Collection[int]) -> None:
    """Record who may have seen the link with which the operator has just set a password."""
    query = "UPDATE operators SET issued_by = $2, issued_at = now() WHERE id = $1"
    await db.execute(query, operator_id, list(issued_by))


async def new_link(db: Db, operator_id: int | None, issued_by: Collection[int]) -> str:
    """Returns the link's token. Their earlier link stops working."""
    token = secrets.token_urlsafe(32)
    await db.execute(
        """WITH earlier AS (DELETE FROM operator_links WHERE operator_id IS NOT DISTINCT FROM $2)
           INSERT INTO operator_links VALUES ($1, $2, now() + $3, $4)""",
        token_digest(token),
        operator_id,
        rules.LINK_LASTS,
        list(issued_by),
    )
    return token


async def link(db: Db, token: str) -> Record | None:
    """A valid link's operator. The first admin's has none, and is void once an operator exists."""
    return await db.fetchrow(
        """SELECT id, name, role, l.issued_by, issued_at, issuer, email, totp_secret
           FROM operator_links l LEFT JOIN operators ON id = operator_id
           WHERE digest = $1 AND expires_at > now()
             AND (id IS NOT NULL OR NOT EXISTS (SELECT FROM operators))""",
        token_digest(token),
    )


async def begin_session(db: Db, operator_id: int) -> str:
    token = secrets.token_urlsafe(32)
    await db.execute(
        """WITH lapsed AS (DELETE FROM operator_sessions WHERE began_at < now() - $3::interval),
                noted AS (UPDATE operators SET signed_in_at = now() WHERE id = $2)
           INSERT INTO operator_sessions (digest, operator_id) VALUES ($1, $2)""",
        token_digest(token),
        operator_id,
        rules.SESSION_LASTS,
    )
    return token


async def session(db: Db, token: str, step_up_lasts: timedelta) -> Record | None:
    """A valid session's operator and pending notice. Reading it resets the idle timeout."""
    row = await db.fetchrow(
        """SELECT id, name, role, issued_by, issued_at, issuer, email, notice,
                  totp_secret IS NOT NULL AS has_totp,
                  (stepped_up_at > now() - $4::interval) IS TRUE AS is_stepped_up,
                  (role_checked_at < now() - $5::interval) IS TRUE AS needs_role_check,
                  seen_at < now() - interval '1 minute' AS was_idle
           FROM operator_sessions JOIN operators ON id = operator_id
           WHERE digest = $1 AND NOT disabled
             AND began_at > now() - $2::interval AND seen_at > now() - $3::interval""",
        token_digest(token),
        rules.SESSION_LASTS,
        rules.SESSION_IDLES,
        step_up_lasts,
        SESSION_TRUSTS_ROLE_FOR,
    )
    if row and row["was_idle"]:
        query = "UPDATE operator_sessions SET seen_at = now() WHERE digest = $1"
        await db.execute(query, token_digest(token))
    return row


async def set_notice(db: Db, token: str, notice: Mapping[str, object] | None) -> None:
    query = "UPDATE operator_sessions SET notice = $2 WHERE digest = $1"
    await db.execute(query, token_digest(token), notice)


async def end_session(db: Db, token: str) -> None:
    await db.execute("DELETE FROM operator_sessions WHERE digest = $1", token_digest(token))


async def end_sessions(db: Db, operator_id: int, but: str = "") -> None:
    query = "DELETE FROM operator_sessions WHERE operator_id = $1 AND digest <> $2"
    await db.execute(query, operator_id, token_digest(but))


async def note_step_up(db: DbOrPool, token: str, at: datetime | None) -> None:
    query = "UPDATE operator_sessions SET stepped_up_at = $2 WHERE digest = $1"
    await db.execute(query, token_digest(token), at)


async def count_attempt(db: Db, counter: str) -> int:
    """Returns the recent attempts on this counter, this one included."""
    query = "DELETE FROM password_attempts WHERE since < now() - $1::interval"
    await db.execute(query, rules.ATTEMPTS_COUNT_FOR)
    return await fetch_value(
        db,
        """INSERT INTO password_attempts AS a VALUES ($1, 1)
           ON CONFLICT (digest) DO UPDATE SET count = a.count + 1 RETURNING count""",
        token_digest(counter),
    )


async def forgive_attempts(db: DbOrPool, counter: str, count: int | None = None) -> None:
    """Take `count` attempts off the counter, or all of them."""
    query = "UPDATE password_attempts SET count = greatest(count - $2::int, 0) WHERE digest = $1"
    await db.execute(query, token_digest(counter), count)
