"""A file's text, plain or gzipped, within the size limits."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from domain.errors import BadInputError
from providers.files import limits
from providers.files.blocks import tidy


class Text:
    """Hands out whole lines, each ending in a line feed whatever the file used."""

    def __init__(self, path: Path, stream: TextIO, max_chars: int) -> None:
        self._path = path
        self._stream = stream
        self._chars_left = max_chars

    def line(self) -> str:
        return self._finish_line("")

    def many_lines(self) -> str:
        return self._finish_line(self._stream.read(limits.MAX_LINE_CHARS))

    def _finish_line(self, start: str) -> str:
        room = limits.MAX_LINE_CHARS - (len(start) - start.rfind("\n") - 1)
        rest = self._stream.readline(room + 1)
        if len(rest.removesuffix("\n")) > room:
            raise BadInputError(
                f"{self._path}: a line is over the limit of {limits.MAX_LINE_CHARS:,} characters"
            )
        text = start + rest
        self._chars_left -= len(text)
        if self._chars_left < 0:
            raise BadInputError(
                f"{self._path}: unpacks past the limit of {limits.MAX_GZIP_RATIO} times its size "
                f"or {limits.MAX_FILE_BYTES >> 30} GB; unpack it first"
            )
        return tidy(text if not text or text.endswith("\n") else text + "\n")


@contextmanager
def open_text(path: Path, gzipped: bool) -> Iterator[Text]:
    try:
        max_chars = limits.MAX_FILE_BYTES
        if gzipped:
            unpacked = path.stat().st_size * limits.MAX_GZIP_RATIO
            max_chars = min(max_chars, max(unpacked, limits.GZIP_ALLOWANCE_BYTES))
        with (gzip.open if gzipped else open)(path, "rt", encoding="utf-8-sig") as stream:
            yield Text(path, stream, max_chars)
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end + 20]
        raise BadInputError(
            f"{path}: is not UTF-8 text (near {near!r}); save it as CSV UTF-8 or as xlsx"
        ) from error
    except (OSError, EOFError, zlib.error) as error:
        raise BadInputError(f"{path}: is damaged or cannot be read: {error}") from error
