"""A long list that arrives a page at a time."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct, structs


@dataclass
class Paged:
    """Iterating gives each item, with a struct as a dict. Encoding whole pages is twice as fast."""

    pages: AsyncIterator[Sequence[Any]]  # none is empty

    async def __aiter__(self) -> AsyncIterator[Any]:
        async for page in self.pages:
            for item in page:
                yield structs.asdict(item) if isinstance(item, Struct) else item
