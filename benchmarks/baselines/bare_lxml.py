"""The least that a streaming reader of a statement can do: parse it, and count its entries."""

import sys

from lxml import etree

if __name__ == "__main__":
    count = 0
    for _, entry in etree.iterparse(sys.argv[1], tag="{*}Ntry", resolve_entities=False):
        count += 1
        entry.clear()
        if (previous := entry.getprevious()) is not None:
            entry.getparent().remove(previous)  # type: ignore[union-attr]
    print(count)
