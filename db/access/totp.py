"""The secrets of operators' authenticator apps, which are stored encrypted."""

from db.access.keyring import Keyring
from db.postgres.pool import Db
from domain.access.operators import token_digest


def _label(operator_id: int) -> str:
    return f"second factor of operator {operator_id}"


async def opened(db: Db, keyring: Keyring, operator_id: int, sealed: bytes) -> str:
    return (await keyring.open(db, _label(operator_id), sealed)).decode()


async def offer(db: Db, keyring: Keyring, operator_id: int, token: str, secret: str) -> str:
    """The secret that this session is enrolling: the one it was offered before, or else this."""
    sealed = await keyring.seal(db, _label(operator_id), secret.encode())
    query = """UPDATE operator_sessions SET new_totp_secret = coalesce(new_totp_secret, $2)
               WHERE digest = $1 RETURNING new_totp_secret"""
    offered = await db.fetchval(query, token_digest(token), sealed)
    return await opened(db, keyring, operator_id, offered or sealed)


async def enrol(db: Db, token: str, step: int) -> bool:
    """False where the operator has a second factor already, or the session has ended."""
    query = """UPDATE operators o SET totp_secret = new_totp_secret, totp_step = $2
               FROM operator_sessions WHERE digest = $1 AND o.id = operator_id
                AND totp_secret IS NULL AND issuer IS NULL RETURNING true"""
    return bool(await db.fetchval(query, token_digest(token), step))


async def use_step(db: Db, operator_id: int, step: int) -> bool:
    """False where this step's code, or a later one, has been accepted before."""
    query = "UPDATE operators SET totp_step = $2 WHERE id = $1 AND totp_step < $2 RETURNING true"
    return bool(await db.fetchval(query, operator_id, step))


async def remove(db: Db, operator_id: int) -> bool:
    """False where there was none."""
    return bool(
        await db.fetchval(
            """WITH offers AS (
                   UPDATE operator_sessions SET new_totp_secret = NULL WHERE operator_id = $1)
               UPDATE operators SET totp_secret = NULL
               WHERE id = $1 AND totp_secret IS NOT NULL RETURNING true""",
            operator_id,
        )
    )
