"""The least that a reader of MT940, OFX or BAI2 can do: take each entry apart, and total them.

It checks nothing and knows no dialect. Given a database's URL, it also copies the entries there.
"""

import asyncio
import re
import sys
from collections.abc import Iterator
from typing import TextIO

Entry = tuple[str, int, str, str]  # day, amount, the bank's reference, text
_MT940_ENTRY = re.compile(r":61:(\d{6})\d{4}([CD])(\d+),(\d\d)N...(.*)//(.*)")
_OFX_VALUE = re.compile(r"<(/?\w+)>([^<\n]*)")


def _mt940(file: TextIO) -> Iterator[Entry]:
    entry, text = None, ""
    for line in file:
        if line.startswith((":61:", ":62F:")):
            if entry:
                amount = int(entry[3] + entry[4])
                yield entry[1], amount if entry[2] == "C" else -amount, entry[6], text
            entry, text = _MT940_ENTRY.match(line), ""
        else:
            text += line.removeprefix(":86:").rstrip("\n")


def _ofx(file: TextIO) -> Iterator[Entry]:
    values: dict[str, str] = {}
    for line in file:
        for name, value in _OFX_VALUE.findall(line):
            values[name] = value
            if name == "/STMTTRN":
                amount = int(values["TRNAMT"].replace(".", ""))
                yield values["DTPOSTED"][:8], amount, values["FITID"], values["MEMO"]


def _bai2(file: TextIO) -> Iterator[Entry]:
    entry, text, day = None, "", ""
    for line in file:
        fields = line.rstrip("/\n").split(",")
        if fields[0] == "88":
            text += " " + ",".join(fields[1:])
            continue
        if entry:
            yield day, int(entry[2]) * (1 if entry[1] < "400" else -1), entry[4], text
        entry, text = fields if fields[0] == "16" else None, ",".join(fields[6:])
        day = fields[4] if fields[0] == "02" else day


async def copy(url: str, entries: Iterator[Entry]) -> int:
    import asyncpg

    db = await asyncpg.connect(url)
    await db.execute(
        """CREATE TABLE bare (id serial PRIMARY KEY, day text, amount bigint, ref text, text text);
           CREATE INDEX ON bare (day, amount)"""
    )
    await db.copy_records_to_table(
        "bare", records=entries, columns=("day", "amount", "ref", "text")
    )
    total = await db.fetchval("SELECT sum(amount) FROM bare")
    await db.close()
    return int(total)


if __name__ == "__main__":
    format_, path, *url = sys.argv[1:]
    with open(path, encoding="utf-8") as opened:  # noqa: PTH123
        found = {"mt940": _mt940, "ofx": _ofx, "bai2": _bai2}[format_](opened)
        print(asyncio.run(copy(url[0], found)) if url else sum(entry[1] for entry in found))
