"""An MT940 entry's free field, :86:, which each country's banks fill in their own way."""

import re
from typing import TypeAlias

_LINE_CHARS = 65
_FIRST_LINE_CHARS = _LINE_CHARS - len(":86:")  # where a bank counts the tag
_SUBFIELD_CHARS = 27
# Spaces after a line that is already full are an editor's, and end no word.
_PADDING = re.compile(
    rf"(?m)(?<=^.{{{_LINE_CHARS}}}) +$|(?<=\A.{{{_FIRST_LINE_CHARS - 1}}}\S) {{1,3}}$"
)

# Germany, Austria and Poland: a transaction code, and then subfields such as ?20 and ?32.
_NUMBERED = re.compile(r"\s?([0-9]{3})([?>~^<])[0-9]{2}")
_SUBFIELD_STARTS = {mark: re.compile(rf"\{mark}(?=[0-9]{{2}})") for mark in "?>~^<"}
_PURPOSE = {f"{number}" for number in (*range(20, 30), *range(60, 64))}
_SEPA_KEYS = "EREF|KREF|MREF|CRED|DEBT|SVWZ|ABWA|ABWE|COAM|OAMT|IBAN|BIC|PURP|MTLG"
_SEPA_KEY = re.compile(rf"(?:{_SEPA_KEYS})[+:]")
_SEPA_ID = re.compile(rf"([EK])REF[+:] ?(.{{1,35}}?) *(?=(?:{_SEPA_KEYS})[+:]|\n|$)")
_RETURN_CODES = ("109", "159")  # of a direct debit, and of a transfer

# The Netherlands and Swift: /EREF/…/NAME/…
_SLASH_KEYS = (
    "EREF|PREF|MARF|CSID|CNTP|REMI|NAME|ORDP|BENM|IBAN|BIC|TRTP|RTRN|ISDT|ULTC|ULTD|PURP|ADDR|ID"
    "|IREF|KREF|MREF|CRED|ACCW|OCMT|CHGS|EXCH|SWOC|SWOD|TRCD|CDTRREF|CDTRREFTP"
)
_SLASH_VALUE = rf"/((?:[^/]+|(?<!/)/(?!/|(?:{_SLASH_KEYS})/|$))*+)"
_KEYED = re.compile(rf"/(?:{_SLASH_KEYS})/")
_END_TO_END, _BATCH, _NAME = (re.compile(f"/{k}{_SLASH_VALUE}") for k in ("EREF", "PREF", "NAME"))
_COUNTERPARTY = re.compile("/CNTP/[^/]*/[^/]*/([^/]*)")


# The text, the end-to-end id or else the batch's, the other party, and whether it is a return.
Details: TypeAlias = tuple[str, str, str, bool]


def read_details(field: str) -> Details:
    if " \n" in field:
        field = _PADDING.sub("", field)
    if numbered := _NUMBERED.match(field):
        return _numbered(field.replace("\n", ""), *numbered.groups())
    if "/" in field and _KEYED.search(glued := field.replace("\n", "")):
        reference = _END_TO_END.search(glued) or _BATCH.search(glued)
        party = _COUNTERPARTY.search(glued) or _NAME.search(glued)
        return (
            _unwrapped(field, _FIRST_LINE_CHARS - 1),  # these banks wrap a little early too
            reference[1].strip() if reference else "",
            party[1].strip() if party else "",
            "/RTRN/" in glued,
        )
    text = _unwrapped(field, _LINE_CHARS)
    return text, _sepa_id(text) if "REF" in text else "", "", False


def _unwrapped(field: str, shortest_full: int) -> str:
    """A full line was cut wherever it ended, even within a reference. Any other ends a word."""
    text = ""
    for line in field.split("\n"):
        size = len(line)
        is_full = shortest_full <= size <= _LINE_CHARS or (size == _FIRST_LINE_CHARS and not text)
        text += line if is_full else line + " "
    # Only a plain space is printable, so this spares most texts a split into words.
    return text.strip() if "  " not in text and text.isprintable() else " ".join(text.split())


def _numbered(field: str, code: str, separator: str) -> Details:
    purpose = party = kind = ""
    for subfield in _SUBFIELD_STARTS[separator].split(field)[1:]:
        number, value = subfield[:2], subfield[2:]
        if number in _PURPOSE:
            is_new = _SEPA_KEY.match(value)
            purpose += f"\n{value}" if is_new else value
            purpose += "" if len(value) >= _SUBFIELD_CHARS else "\n"
        elif number in ("32", "33"):
            party += value if len(value) >= _SUBFIELD_CHARS else value + " "
        elif number == "00":
            kind = value
    text = " ".join((purpose.strip() or kind).split())
    return text, _sepa_id(purpose), " ".join(party.split()), code in _RETURN_CODES


def _sepa_id(purpose: str) -> str:
    found = {key: value for key, value in _SEPA_ID.findall(purpose) if value != "NOTPROVIDED"}
    return str(found.get("E") or found.get("K", "")).strip()
