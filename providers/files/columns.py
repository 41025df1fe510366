"""Small operations on Arrow arrays that the readers share."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute

# Arrow generates its kernels at import time and picks their types from the data, so neither
# they nor their results can be checked statically. The schema in rows.py is the check.
pc: Any = pyarrow.compute
Column: TypeAlias = Any

NO_TEXT = pa.scalar(None, pa.string())


def any_of(mask: Column) -> bool:
    return bool(mask.true_count)


def is_constant(values: Column) -> bool:
    """Many columns are, and this is much quicker to find out than to hash or copy each value."""
    return bool(values[:-1].equals(values[1:]))


def characters(text: Column) -> bytes:
    """Every value end to end. One search of this can save checking each value."""
    data = text.buffers()[2]
    return bytes(data.to_pybytes()) if data else b""


def may_contain(text: Column, wanted: bytes) -> bool:
    data = characters(text)
    return any(character in data for character in wanted)


def longest(text: Column) -> int:
    return int(pc.max(pc.binary_length(text)).as_py() or 0)


def magnitude(amounts: Column) -> float:
    """The sum of the absolute amounts, as a float, which cannot wrap around."""
    return float(pc.sum(pc.abs(amounts.cast(pa.float64(), safe=False))).as_py() or 0)


def positions(mask: Column) -> list[int]:
    return list(pc.indices_nonzero(mask).to_pylist())


def only_where(mask: Column, values: Column) -> Column:
    return pc.if_else(mask, values, pa.scalar(None, values.type))


def is_one_of(values: Column, choices: Iterable[str]) -> Column:
    return pc.is_in(values, value_set=pa.array(list(choices), pa.string()))


def joined(*parts: Column | str, separator: str = ":") -> Column:
    """Join row by row. An absent part keeps its place, so that parts never shift."""
    return pc.binary_join_element_wise(*parts, separator, null_handling="replace")


def grouped(
    keys: Sequence[Column], measures: Sequence[tuple[Column, str]]
) -> Iterator[tuple[Any, ...]]:
    """One tuple per group: its keys, then each (column, aggregate) measure."""
    # A sum of int64 would wrap around silently.
    exact = [(v.cast(pa.decimal128(19, 0)) if how == "sum" else v, how) for v, how in measures]
    if len(keys[0]) and all(map(is_constant, keys)):
        only = [*(key[0] for key in keys), *(pc.call_function(how, [v]) for v, how in exact)]
        return iter([tuple(each.as_py() for each in only)])
    key_names = [f"key{index}" for index in range(len(keys))]
    columns = dict(zip(key_names, keys, strict=True))
    aggregates: list[Any] = []
    for index, (values, function) in enumerate(exact):
        columns[f"value{index}"] = values
        aggregates.append((f"value{index}", function))
    groups = pa.table(columns).group_by(key_names, use_threads=False).aggregate(aggregates)
    names = key_names + [f"{name}_{function}" for name, function in aggregates]
    return zip(*(groups[name].to_pylist() for name in names), strict=True)
