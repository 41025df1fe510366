"""Which characters belong in a line of text, and which hide in it or steer its display."""

import re
import unicodedata
from collections.abc import Callable

_HIDDEN_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})
_JOINER = "[\u200c\u200d]"
_NOT_ASCII = "[^\x00-\x7f\u200c\u200d]"
# Persian, Indic scripts and emoji are spelled with joiners, and some flags with tags.
_SPELLING = re.compile(
    f"(?<={_NOT_ASCII}){_JOINER}|{_JOINER}(?={_NOT_ASCII})|(?<=\U0001f3f4)[\U000e0020-\U000e007f]+"
)


def _hidden_places(text: str) -> set[int]:
    """Unlike `str.isprintable`, this allows joiners, every script's spaces and the newest emoji."""
    if text.isprintable():
        return set()
    places = {
        at for at, each in enumerate(text) if unicodedata.category(each) in _HIDDEN_CATEGORIES
    }
    return places.difference(*(range(*found.span()) for found in _SPELLING.finditer(text)))


def is_visible(text: str) -> bool:
    return not _hidden_places(text)


def replace_hidden(text: str, replacement: Callable[[str], str]) -> str:
    if not (hidden := _hidden_places(text)):
        return text
    return "".join(replacement(each) if at in hidden else each for at, each in enumerate(text))


def tidy(text: str) -> str:
    """Remove differences that nobody can see, and NULs, which Postgres cannot store."""
    return unicodedata.normalize("NFC", text).replace("\0", " ").replace("\xa0", " ")
