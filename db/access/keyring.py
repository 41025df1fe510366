"""Envelope encryption: data keys seal what we store, and a master key wraps the data keys.

A sealed value is a header (format, data key, hour), a random nonce, and the value after LZ4 and
AES-256-GCM. The header and a label, which names the value's row, are authenticated with it.
"""

import hmac
import os
import struct
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from asyncpg import Record
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from lz4 import block as lz4

from db.postgres.pool import Db
from domain.access.master_key import KEY_BYTES, MasterKey
from domain.errors import BrokenSealError, MissingKeyError

_HEADER = struct.Struct(">BII")
_FORMAT = 1
_NONCE_BYTES = 12
_TAG_BYTES = 16
_NO_KEY = (
    "there is no encryption key: set encryption_keys, or TALLYGATE_ENCRYPTION_KEYS. "
    "If this database has never had one, `tallygate encryption new-key` makes one"
)


class Keyring:
    """Loads the data keys when first needed, and again when a value names an unknown key."""

    def __init__(self, masters: Sequence[MasterKey]) -> None:
        self.masters = masters  # the first wraps, and all unwrap
        self._keys: dict[int, bytes] = {}
        self._locked: dict[int, str] = {}  # data keys we cannot unwrap, and their master keys
        self._newest = 0

    async def seal(self, db: Db, label: str, plain: bytes) -> bytes:
        if not self._newest:
            await self.check(db)
        header = _HEADER.pack(_FORMAT, self._newest, int(time.time()) // 3600)
        cipher = _cipher(self._keys[self._newest], header)
        return header + _encrypt(cipher, lz4.compress(plain), header + label.encode())

    async def open(self, db: Db, label: str, sealed: bytes) -> bytes:
        """MissingKeyError ends once the key is configured. BrokenSealError means altered data."""
        if len(sealed) >= _HEADER.size + _NONCE_BYTES + _TAG_BYTES:
            header = sealed[: _HEADER.size]
            key_id = _HEADER.unpack(header)[1]
            if key := self._keys.get(key_id) or await self._key(db, key_id):
                try:
                    packed = _decrypt(
                        _cipher(key, header), sealed[_HEADER.size :], header + label.encode()
                    )
                except InvalidTag:
                    pass
                else:
                    plain: bytes = lz4.decompress(packed)
                    return plain
        raise BrokenSealError(f"the stored {label} has been altered")

    async def secret_for(self, db: Db, purpose: str) -> bytes:
        """It comes from the first data key, so no rotation changes it."""
        if 1 not in self._keys:
            await self.check(db)
        return hmac.digest(self._keys[1], f"secret for {purpose}".encode(), "sha256")

    async def _key(self, db: Db, key_id: int) -> bytes | None:
        if key_id not in self._keys:
            await self.load(db)
            if key_id in self._locked:
                raise self._missing()
        return self._keys.get(key_id)

    async def load(self, db: Db) -> None:
        """Unwrapped keys are kept, so a running process survives a change of master key."""
        keys, locked = {}, {}
        for row in await data_keys(db):
            if key := self._unwrap(row) or self._keys.get(row["id"]):
                keys[row["id"]] = key
            else:
                locked[row["id"]] = row["master"]
        self._keys, self._locked, self._newest = keys, locked, max(keys, default=0)

    async def check(self, db: Db) -> None:
        """Raises MissingKeyError unless everything stored can be opened, and more sealed."""
        await self.load(db)
        if self._locked or not self._keys:
            raise self._missing()

    async def start(self, db: Db) -> None:
        """Check the keys, after making the first data key where there is none."""
        self.demand_master()
        if not await data_keys(db):
            await self._add(db, 1)
        await self.check(db)

    async def rotate(self, db: Db) -> int:
        """Wrap every data key with the first master key, and add one. Needs a transaction."""
        await db.execute("SELECT pg_advisory_xact_lock(hashtext('tallygate data keys'))")
        await self.start(db)
        keys = self._keys
        await db.executemany(
            "UPDATE data_keys SET master = $2, wrapped = $3 WHERE id = $1",
            [self._wrap(key_id, key) for key_id, key in keys.items()],
        )
        await self._add(db, added := max(keys) + 1)
        return added

    def demand_master(self) -> None:
        if not self.masters:
            raise MissingKeyError(_NO_KEY)

    async def _add(self, db: Db, key_id: int) -> None:
        await db.execute(
            "INSERT INTO data_keys VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
            *self._wrap(key_id, os.urandom(KEY_BYTES)),
        )

    def _wrap(self, key_id: int, key: bytes) -> tuple[int, str, bytes]:
        master = self.masters[0]
        wrapped = _encrypt(AESGCM(master.secret), key, b"data key %d" % key_id)
        return key_id, master.fingerprint, wrapped

    def _unwrap(self, row: Record) -> bytes | None:
        for master in self.masters:
            with suppress(InvalidTag):
                return _decrypt(AESGCM(master.secret), row["wrapped"], b"data key %d" % row["id"])
        return None

    def _missing(self) -> MissingKeyError:
        if not self.masters:
            return MissingKeyError(_NO_KEY)
        if not self._locked:
            return MissingKeyError("the database has no data key yet: run `tallygate migrate`")
        needed = ", ".join(sorted(set(self._locked.values())))
        given = ", ".join(master.fingerprint for master in self.masters)
        return MissingKeyError(
            f"wrong encryption key: this database needs the key with the fingerprint {needed}, "
            f"and was given {given}"
        )


async def data_keys(db: Db) -> list[Record]:
    return await db.fetch("SELECT * FROM data_keys ORDER BY id")


@lru_cache(maxsize=256)
def _cipher(data_key: bytes, header: bytes) -> AESGCM:
    """Random nonces are safe for 2**32 values under one key, so each hour has a key of its own."""
    return AESGCM(hmac.digest(data_key, header, "sha256"))


def _encrypt(cipher: AESGCM, plain: bytes, bound_to: bytes) -> bytes:
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + cipher.encrypt(nonce, plain, bound_to)


def _decrypt(cipher: AESGCM, encrypted: bytes, bound_to: bytes) -> bytes:
    return cipher.decrypt(encrypted[:_NONCE_BYTES], encrypted[_NONCE_BYTES:], bound_to)
