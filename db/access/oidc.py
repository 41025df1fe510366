"""Operators who sign in at an OpenID Connect provider, and the sign-ins that are under way."""

from collections.abc import Collection

from asyncpg import Record

from db.access.keyring import Keyring
from db.postgres.pool import Db, fetch_column
from domain.access.oidc import FLOW_LASTS, Identity
from domain.access.operators import token_digest


async def add_flow(db: Db, keyring: Keyring, state: str, cookie: str, flow: bytes) -> None:
    digest = token_digest(f"{cookie} {state}")
    await db.execute(
        """WITH lapsed AS (DELETE FROM oidc_flows WHERE began_at < now() - $3::interval)
           INSERT INTO oidc_flows VALUES ($1, $2)""",
        digest,
        await keyring.seal(db, f"sign-in {digest.hex()}", flow),
        FLOW_LASTS,
    )


async def take_flow(db: Db, keyring: Keyring, state: str, cookie: str) -> bytes | None:
    """A flow can be taken once, and only by the browser that began it."""
    digest = token_digest(f"{cookie} {state}")
    query = """DELETE FROM oidc_flows WHERE digest = $1 AND began_at > now() - $2::interval
               RETURNING flow"""
    sealed = await db.fetchval(query, digest, FLOW_LASTS)
    return await keyring.open(db, f"sign-in {digest.hex()}", sealed) if sealed else None


async def operator_of(db: Db, identity: Identity) -> Record | None:
    query = "SELECT * FROM operators WHERE issuer = $1 AND subject = $2"
    return await db.fetchrow(query, identity.issuer, identity.subject)


async def attach(db: Db, operator_id: int, identity: Identity) -> None:
    """From now on the provider is the operator's only way in."""
    await db.execute(
        """WITH links AS (DELETE FROM operator_links WHERE operator_id = $1)
           UPDATE operators SET issuer = $2, subject = $3, email = $4, role_checked_at = now(),
                                password = NULL, totp_secret = NULL
           WHERE id = $1""",
        operator_id,
        identity.issuer,
        identity.subject,
        identity.email,
    )


async def note_claims(db: Db, operator_id: int, identity: Identity) -> None:
    query = """UPDATE operators SET role_checked_at = CASE WHEN $2 THEN now() END,
                                    email = coalesce($3, email) WHERE id = $1"""
    await db.execute(query, operator_id, identity.role is not None, identity.email)


async def at_provider(db: Db, operator_ids: Collection[int]) -> list[int]:
    """Those of these operators who sign in at a provider."""
    query = "SELECT id FROM operators WHERE id = ANY($1) AND issuer IS NOT NULL"
    return await fetch_column(db, query, list(operator_ids))
