"""Add the cells' figures up."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import is_dataclass, replace
from decimal import Decimal
from typing import Any, TypeVar

T = TypeVar("T")


def added(parts: Sequence[Any], **how: Callable[[list[Any]], Any]) -> Any:
    """Numbers are summed, lists joined, and documents added field by field.

    Of anything else, the first is kept. None counts for nothing. `how` combines the fields that
    it names in another way.
    """
    given = [each for each in parts if each is not None]
    first: Any = given[0] if given else None
    if is_dataclass(first) and not isinstance(first, type):
        return replace(first, **added([vars(each) for each in given], **how))
    if hasattr(first, "keys"):
        names = dict.fromkeys(name for each in given for name in each.keys())  # noqa: SIM118 (a Record)
        fields = {name: [e[name] for e in given if e.get(name) is not None] for name in names}
        return {k: how[k](v) if v and k in how else added(v) for k, v in fields.items()}
    if isinstance(first, list):
        return joined(given)
    if isinstance(first, bool):
        return any(given)
    return sum(given) if isinstance(first, int | float | Decimal) else first


def joined(lists: Iterable[Iterable[T]]) -> list[T]:
    return [item for each in lists for item in each]


def distinct(lists: Iterable[Iterable[T]]) -> list[T]:
    return list({repr(item): item for each in lists for item in each}.values())


def first(values: Sequence[T]) -> T:
    return values[0]


def grouped_by(*names: str, **how: Callable[[list[Any]], Any]) -> Callable[[list[Any]], list[Any]]:
    """Joins lists of rows, adds up those that share these fields, and sorts by them."""

    def add(lists: Iterable[Iterable[Mapping[str, Any]]]) -> list[Any]:
        groups: dict[tuple[Any, ...], list[Mapping[str, Any]]] = {}
        for row in joined(lists):
            groups.setdefault(tuple(row.get(name) for name in names), []).append(row)
        in_order = sorted(groups, key=lambda key: [str(each or "") for each in key])
        return [added(groups[key], **dict.fromkeys(names, first), **how) for key in in_order]

    return add
