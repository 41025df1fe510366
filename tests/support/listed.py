"""Read the rows of providers' lists back out of their blocks."""

from db.evidence.listed import packing, reading


async def listed_rows(site, connection="shop"):
    async with site.pool.acquire() as db:
        batches = reading.every_row(db, site.runtime.keyring, connection)
        return [row async for batch in batches for row in packing.as_rows(batch)]
