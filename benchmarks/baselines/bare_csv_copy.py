"""The least that an import of a bank's CSV can do: take each row apart, and copy it to Postgres."""

import asyncio
import csv
import sys

from benchmarks.baselines.bare_text import copy

if __name__ == "__main__":
    path, url = sys.argv[1:]
    with open(path, newline="") as file:  # noqa: PTH123
        next(rows := csv.reader(file))
        entries = (
            (day, int(amount.replace(",", "").replace(".", "")), name, text)
            for day, name, text, amount, _ in rows
        )
        sys.stdout.write(f"{asyncio.run(copy(url, entries))}\n")
