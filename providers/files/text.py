"""A file's text, plain or gzipped, within the size limits."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from domain.errors import BadInputError
from domain.text.visible import tidy
from providers.files import limits

# Given more to choose from, the library takes a short French text for a Czech or a Russian one.
_LIKELY_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp932")
_SAMPLE_BYTES = 2**16
_PIECE_CHARS = 2 * 2**20


class Text:
    """Hands out whole lines, each ending in a line feed whatever the file used."""

    def __init__(self, path: Path, stream: TextIO, max_chars: int) -> None:
        self._path = path
        self._stream = stream
        self._chars_left = max_chars
        self.ends_mid_line = False

    def line(self) -> str:
        return self._finish_line("").removeprefix("\N{BYTE ORDER MARK}")

    def many_lines(self, chars: int) -> str:
        return self._finish_line(self._stream.read(min(chars, limits.MAX_LINE_CHARS)))

    def piece(self) -> str:
        """For formats that may have no line ends at all."""
        return tidy(self._stream.read(_PIECE_CHARS)).replace("\N{BYTE ORDER MARK}", "")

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
        if text and not text.endswith("\n"):
            self.ends_mid_line, text = True, text + "\n"
        return tidy(text)


def encoding_of(path: Path, gzipped: bool, first_bytes: int | None = None) -> str:
    """The library judges by the first part that is not ASCII, since ASCII tells it nothing."""
    with _reading(path), (gzip.open if gzipped else open)(path, "rb") as file:
        for _ in range((first_bytes or limits.ENCODING_SEARCH_BYTES) // _SAMPLE_BYTES):
            if not (sample := file.read(_SAMPLE_BYTES)):
                break
            if not sample.isascii():
                import chardet

                sample += file.readline(_SAMPLE_BYTES)
                found = chardet.detect(sample, include_encodings=_LIKELY_ENCODINGS)
                return found["encoding"] or "utf-8"
    return "utf-8"


@contextmanager
def open_text(path: Path, gzipped: bool, encoding: str | None = None) -> Iterator[Text]:
    encoding = encoding or encoding_of(path, gzipped)
    with _reading(path):
        max_chars = limits.MAX_FILE_BYTES
        if gzipped:
            unpacked = path.stat().st_size * limits.MAX_GZIP_RATIO
            max_chars = min(max_chars, max(unpacked, limits.GZIP_ALLOWANCE_BYTES))
        with (gzip.open if gzipped else open)(path, "rt", encoding=encoding) as stream:
            yield Text(path, stream, max_chars)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise BadInputError(
            f"{path}: cannot be read as text ({error}); name its encoding with --encoding, or "
            "save it as UTF-8"
        ) from error
    except (OSError, EOFError, zlib.error) as error:
        raise BadInputError(f"{path}: is damaged or cannot be read: {error}") from error
