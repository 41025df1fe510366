"""A name or a reason that a person types, for the audit trail."""

from domain.errors import BadInputError
from domain.text.visible import is_visible

_LONGEST = 500


def one_line(text: str, what: str) -> str:
    if not 0 < len(text := text.strip()) <= _LONGEST or not is_visible(text):
        raise BadInputError(f"the {what} is one line of 1 to {_LONGEST} characters")
    return text
