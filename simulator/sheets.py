"""CSV as the providers write it."""

import csv
import io
from collections.abc import Iterable, Sequence

Cells = Sequence[str | int | None]


def to_csv(header: Cells, rows: Iterable[Cells], *, quote_all: bool = False) -> bytes:
    text = io.StringIO()
    writer = csv.writer(
        text, lineterminator="\n", quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    )
    writer.writerow(header)
    writer.writerows(rows)
    return text.getvalue().encode()
