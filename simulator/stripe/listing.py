"""Objects of one kind, paged as Stripe pages them."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from operator import attrgetter
from typing import Generic, Protocol, TypeVar

from simulator.clock import Period


class Listed(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def created(self) -> int: ...


T = TypeVar("T", bound=Listed)
_created = attrgetter("created")


class Listing(Generic[T]):
    """Scripts run out of time order, so sorting and indexing wait for the first read."""

    def __init__(self) -> None:
        self.by_id: dict[str, T] = {}
        self._oldest_first: list[T] = []
        self._ranks: dict[str, int] = {}
        self._indexes: dict[str, dict[str, list[T]]] = {}
        self._changed = False

    def __getitem__(self, object_id: str) -> T:
        return self.by_id[object_id]

    def __iter__(self) -> Iterator[T]:
        self._refresh()
        return iter(self._oldest_first)

    def add(self, item: T) -> T:
        self.by_id[item.id] = item
        self._changed = True
        return item

    def remove(self, object_id: str) -> None:
        del self.by_id[object_id]
        self._changed = True

    def page(
        self,
        limit: int,
        *,
        created: Period,
        equal: Mapping[str, str],
        keep: Callable[[T], bool],
        starting_after: str | None,
        ending_before: str | None,
    ) -> tuple[list[T], bool]:
        """One page, newest first, and whether more lie in the direction of travel."""
        self._refresh()
        items = min(
            (self._index(field).get(value, []) for field, value in equal.items()),
            key=len,
            default=self._oldest_first,
        )
        low = bisect_left(items, created.start, key=_created)
        high = bisect_left(items, created.end, key=_created)
        if starting_after:
            high = min(high, bisect_left(items, self._ranks[starting_after], key=self._rank))
        if ending_before:
            low = max(low, bisect_right(items, self._ranks[ending_before], key=self._rank))
        walk = range(low, high) if ending_before else range(high - 1, low - 1, -1)
        matches = (
            item
            for item in map(items.__getitem__, walk)
            if keep(item) and all(getattr(item, field) == value for field, value in equal.items())
        )
        found = list(islice(matches, limit + 1))
        page = found[:limit]
        return page[::-1] if ending_before else page, len(found) > limit

    def _rank(self, item: T) -> int:
        return self._ranks[item.id]

    def _refresh(self) -> None:
        if self._changed:
            self._oldest_first = sorted(self.by_id.values(), key=_created)
            self._ranks = {item.id: rank for rank, item in enumerate(self._oldest_first)}
            self._indexes = {}
            self._changed = False

    def _index(self, field: str) -> dict[str, list[T]]:
        if field not in self._indexes:
            index = self._indexes[field] = defaultdict(list)
            for item in self._oldest_first:
                index[getattr(item, field)].append(item)
        return self._indexes[field]
