"""Group more items by name than memory holds, by way of temporary files."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar
from zlib import crc32

from lz4 import block as lz4
from msgspec import Raw, msgpack

from domain.errors import BadInputError

T = TypeVar("T")
_HELD_ITEMS = 50_000
_LENGTH_BYTES = 4
_encode = msgpack.Encoder().encode


@dataclass(frozen=True)
class Folder:
    """Items of one name land in the same bucket, whatever their kind and whoever writes them."""

    path: Path
    buckets: int


class Spill(Generic[T]):
    def __init__(self, folder: Folder, kind: type[T]) -> None:
        self._folder, self._kind = folder, kind
        self._held: defaultdict[int, list[Raw]] = defaultdict(list)
        self._count = 0

    def add(self, name: str, item: T) -> None:
        self._held[crc32(name.encode()) % self._folder.buckets].append(Raw(_encode(item)))
        self._count += 1
        if self._count == _HELD_ITEMS:
            self.flush()

    def flush(self) -> None:
        try:
            for bucket, items in self._held.items():
                packed = lz4.compress(_encode(items))
                (folder := self._path(bucket)).mkdir(exist_ok=True)
                with (folder / str(os.getpid())).open("ab") as file:
                    file.write(len(packed).to_bytes(_LENGTH_BYTES) + packed)
        except OSError as error:
            where = self._folder.path.parent
            raise BadInputError(
                f"temporary files cannot be written in {where} ({error.strerror}): "
                "set TMPDIR to a folder with more room"
            ) from None
        self._held.clear()
        self._count = 0

    def read(self, bucket: int) -> Iterator[T]:
        """In no order."""
        decode = msgpack.Decoder(list[self._kind]).decode  # type: ignore[name-defined]
        for path in self._path(bucket).glob("*"):
            with path.open("rb") as file:
                while length := int.from_bytes(file.read(_LENGTH_BYTES)):
                    yield from decode(lz4.decompress(file.read(length)))

    def _path(self, bucket: int) -> Path:
        return self._folder.path / f"{self._kind.__name__}-{bucket}"
