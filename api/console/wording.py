"""The services' messages as the console words them: with its own fields and pages, and links."""

import re
from collections.abc import Callable

from markupsafe import Markup, escape

from domain.restore import HOW_TO_ACCEPT

_ASK = "ask whoever runs Tallygate"  # for work that needs the server
# The services also speak to people at a command line.
_REWORDINGS = [
    (re.compile(pattern), words)
    for pattern, words in (
        (r"pass --timezone", "fill in Time zone"),
        (r"pass --date-order dmy or mdy", 'choose what "01/02/2030 is"'),
        (r"(pass|give) --decimal( \. or --decimal ,)?", "choose the Decimal mark"),
        (r"with --encoding", "under Encoding"),
        (r"--timezone (?=['\"])", "the time zone "),
        (r"with --mapping NAME", "under Saved mapping"),
        (r"give --mapping NAME", "choose its Saved mapping"),
        (r"say which with --cell", "choose its Cell"),
        (r"(say which|name one) with --connection", "choose the connection"),
        (r": `--full` reads them all", ""),
        (r"see `merchants update --paid-by`", "change who pays it under Money, Merchants"),
        (r": see `tallygate ledger chart`, ", ": choose another, "),
        (r"with `tallygate rates import`", "under Money, Month close"),
        (r"until `tallygate classify` says", "until someone says, under Money, Proof of cash,"),
        (r"`tallygate inspect` says why", "upload it under Money, Files to see why"),
        (r"`tallygate runs` will show", "Money, Runs will show"),
        (r"say so with `import --from --to`", "import an empty one with its first and last day"),
        (r"only `tallygate rates import` takes it", f"{_ASK} to import it"),
        (r"needs paid_from, the day we take over", 'needs a day under "We pay it from"'),
        (r"(?<=stays set aside until rule )(\d+ is removed)", r"\1 under Money, Bank, Rules"),
        (re.escape(HOW_TO_ACCEPT), f"Please {_ASK} to review the restore and accept it."),
        (r"Run `tallygate ledger verify`", f"Please {_ASK} to verify the ledger"),
        (r"see `tallygate restore accept`", f"{_ASK} to accept the restore"),
        (r"run `tallygate migrate`", f"{_ASK} to migrate it"),
        (r"(?<![\d,.])\b(1 [a-z ]{1,30})\(s\)", r"\1"),
        (r"(\d [a-z ]{1,30})\(s\)", r"\1s"),
        (r"`([^`]+)`", r"\1"),
    )
]
_FILE_NAME = re.compile(r"[^:]*\.[A-Za-z]\w*[^:]*: ")
_MENTION = re.compile(
    r"\b(?:(?:(?:bank )?line|manual journal) [0-9]+|payout [\w-]*[0-9_][\w-]*|req_\w+)"
)
_PAGES = {
    "Deliveries, Unknown payments": "/deliveries/unknown",
    "Deliveries": "/deliveries",
    "Money, Bank": "/money/bank",
    "Money, Fees": "/money/fees",
    "Money, Files": "/money/files",
    "Money, Merchants": "/money/merchants",
    "Money, Proof of cash": "/money/cash",
    "Money, Settlements": "/money/settlements",
    "Orders": "/orders",
}
_PAGE = re.compile("|".join(_PAGES))


def reworded(message: object) -> str:
    text = str(message or "")
    for pattern, words in _REWORDINGS:
        text = pattern.sub(words, text)
    return text


def sentence(message: object) -> str:
    text = reworded(message).rstrip()
    # A leading file or field name is the user's own text, and keeps its case.
    begins_with_name = not text.partition(" ")[0].isalpha() or _FILE_NAME.match(text)
    initial = text[:1] if begins_with_name else text[:1].upper()
    return initial + text[1:] + ("" if text.endswith(".") else ".")


def linked(message: str, root: str) -> Markup:
    """A text in which each bank line, manual journal, payout and request is a search for it."""
    return _with_links(
        reworded(message), _MENTION, lambda name: f"{root}/payments?q={name.replace(' ', '+')}"
    )


def signposted(advice: str, root: str) -> Markup:
    """A text in which each of the console's pages is a link."""
    return _with_links(advice, _PAGE, lambda name: root + _PAGES[name])


def _with_links(text: str, pattern: re.Pattern[str], address_of: Callable[[str], str]) -> Markup:
    pieces, end = [], 0
    for mention in pattern.finditer(text):
        link = Markup('<a href="{}">{}</a>').format(address_of(mention[0]), mention[0])
        pieces += [escape(text[end : mention.start()]), link]
        end = mention.end()
    return Markup().join([*pieces, text[end:]])
