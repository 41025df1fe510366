"""Source C."""

from activities.runtime import Runtime
from domain.findings import Checked


async def reconcile(runtime: Runtime) -> list[Checked]:
    """Called in each run, after the connections."""
    return []
