"""TOML that a person wrote: the settings, or the mapping of a bank's CSV."""

import re
import tomllib
from typing import Any, BinaryIO

MAX_TOML_BYTES = 2**20
_MOST_KEY_PARTS = 50
# The parser's memory grows with the square of a key's parts.
_LONG_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|'[^'\n]*+'|"(?:[^"\\\n]|\\.)*+")[ \t]*+){{{_MOST_KEY_PARTS}}}"""
)


def read_toml(file: BinaryIO) -> dict[str, Any]:
    """Whatever is wrong with the content, the error is a ValueError."""
    content = file.read(MAX_TOML_BYTES + 1)
    if len(content) > MAX_TOML_BYTES:
        raise ValueError(f"it is over the limit of {MAX_TOML_BYTES >> 20} MB")
    text = content.decode("utf-8-sig")
    if _LONG_KEY.search(text):
        raise ValueError(f"a key is over the limit of {_MOST_KEY_PARTS} parts")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
