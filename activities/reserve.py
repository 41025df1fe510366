"""The rolling reserve."""

from activities.runtime import Runtime


async def sweep(runtime: Runtime) -> dict[str, object]:
    """Called at the end of each run, after its holds are committed."""
    return {}
