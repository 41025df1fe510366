"""The settings of the archive."""

import re
from datetime import timedelta
from pathlib import Path

from pydantic import HttpUrl, SecretStr, field_validator, model_validator

from settings.section import Duration, Section

_BUCKET_AND_PREFIX = re.compile(r"s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/[\w.-]+)*/?", re.ASCII)


class Archive(Section):
    store: str | None = None
    schedule: str = "0 3 * * *"
    keep_bodies_for: Duration = timedelta(days=90)
    endpoint_url: HttpUrl | None = None
    region: str | None = None
    access_key_id: str | None = None
    secret_access_key: SecretStr | None = None

    @field_validator("store")
    @classmethod
    def _names_one_place(cls, store: str | None) -> str | None:
        if store is None or Path(store).is_absolute() or _BUCKET_AND_PREFIX.fullmatch(store):
            return store
        raise ValueError("give a folder's full path, or s3://BUCKET/PREFIX")

    @model_validator(mode="after")
    def _has_a_whole_key(self) -> "Archive":
        if (self.access_key_id is None) != (self.secret_access_key is None):
            raise ValueError("access_key_id and secret_access_key go together")
        return self
