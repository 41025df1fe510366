"""Which cell answers for a bank line, when each has a copy of the statement."""

from collections.abc import Collection, Mapping, Sequence
from enum import IntEnum

ELSEWHERE = "(another cell)"  # in place of who decided a line, on the copies that do not count


class Claim(IntEnum):
    NONE = 0
    FITS = 1  # one of the cell's payouts has its amount and date
    RULED = 2  # a rule for unrelated lines covers it
    NAMED = 3  # it quotes the id of one of the cell's payouts
    DECIDED = 4  # it is matched, or a person has decided it


def owners(claims: Sequence[Mapping[str, Claim]]) -> tuple[dict[str, int], set[str]]:
    """Given each cell's claims, the cell of each line: the strongest claim's, or the first.

    Also the lines that fit payouts in several cells. As with any tie, a person decides those.
    """
    found, ties = {}, set()
    for key in {key for each in claims for key in each}:
        strongest = max(each[key] for each in claims if key in each)
        found[key], *rivals = (n for n, each in enumerate(claims) if each.get(key) == strongest)
        if rivals and strongest is Claim.FITS:
            ties.add(key)
    return found, ties


def owners_among_some(
    claims: Sequence[Mapping[str, Claim]], counting: Sequence[Collection[str]]
) -> dict[str, int]:
    """`owners`, where other cells cannot be asked. `counting` has each one's lines so far.

    A line that counts in none of these is another cell's, and is left out.
    """
    theirs = set[str]().union(*counting)
    return {key: owner for key, owner in owners(claims)[0].items() if key in theirs}
