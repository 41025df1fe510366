"""Where settings come from: the environment, then the file, then a running embedded stack."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_settings import EnvSettingsSource

from domain.access.master_key import MasterKey
from domain.errors import BadInputError, UnreachableError
from domain.text.toml import read_toml
from settings.model import Settings

DEFAULT_FILE = "tallygate.toml"
STACK_FILE = "stack.json"
KEY_FILE = "encryption.key"
ARCHIVE_FOLDER = "archive"


@dataclass(frozen=True)
class Locations:
    config: Path | None  # as the user named it
    data: Path
    cell: str | None = None  # the settings are narrowed to it

    @property
    def key_file(self) -> Path:
        return self.data / KEY_FILE

    def stack(self) -> dict[str, Any]:
        try:
            described: dict[str, Any] = json.loads((self.data / STACK_FILE).read_text())
        except FileNotFoundError:
            return {}
        return described

    def file(self, *, with_stack: bool = True) -> Path:
        """Commands read the same file as the stack they talk to, from whatever folder."""
        of_stack = self.stack().get("config") if with_stack else None
        return (self.config or Path(of_stack or DEFAULT_FILE)).absolute()


class _Environment(EnvSettingsSource):
    def decode_complex_value(self, field_name: str, field: FieldInfo, value: Any) -> Any:
        """A secret that happens to be all digits is still text."""
        is_json = value.lstrip().startswith(("[", "{"))
        return super().decode_complex_value(field_name, field, value) if is_json else value


def load(locations: Locations, *, with_stack: bool = True, may_be_absent: bool = False) -> Settings:
    settings = _load_whole(locations, with_stack=with_stack, may_be_absent=may_be_absent)
    return settings.of_cell(locations.cell) if locations.cell else settings


def _load_whole(locations: Locations, *, with_stack: bool, may_be_absent: bool) -> Settings:
    path = locations.file(with_stack=with_stack)
    stack = locations.stack() if with_stack else {}
    values: dict[str, Any] = {}
    if stack:
        values["database_url"] = stack["database_url"]
        values["temporal"] = dict.fromkeys(
            ("address", "embedded_address"), stack["temporal_address"]
        )
    try:
        if (locations.config and not may_be_absent) or path.exists():
            with path.open(encoding="utf-8-sig") as file:
                _overlay(values, read_toml(file))
        _overlay(values, _Environment(Settings)())
        for name, url in stack.get("cells", {}).items():
            values.setdefault("cells", {}).setdefault(name, {}).setdefault("database_url", url)
        settings: Settings = Settings.model_validate(values)
    except ValidationError as error:
        raise BadInputError(f"bad settings in {path}: {explain(error)}") from None
    except (OSError, ValueError, RecursionError) as error:
        raise BadInputError(f"cannot read the settings in {path}: {error}") from None
    # The key and the archive of a stack on this machine must never serve some other database.
    if stack and values["database_url"] == stack["database_url"]:
        keys = [*settings.encryption_keys, *read_keys(locations.key_file)]
        store = settings.archive.store or str(locations.data.absolute() / ARCHIVE_FOLDER)
        archive = settings.archive.model_copy(update={"store": store})
        return settings.model_copy(update={"encryption_keys": keys, "archive": archive})
    return settings


def read_keys(path: Path) -> list[MasterKey]:
    """The file has one key on each line."""
    try:
        return [MasterKey.read(line) for line in path.read_text(errors="replace").split()]
    except FileNotFoundError:
        return []
    except (OSError, ValueError) as error:
        raise BadInputError(f"cannot read the encryption keys in {path}: {error}") from None


def database_url(settings: Settings, locations: Locations) -> str:
    if settings.database_url is None and settings.cell and locations.stack():
        raise UnreachableError(
            f"the cell {settings.cell} has no database: restart `tallygate up`, "
            "or set its database_url"
        )
    if settings.database_url is None:
        raise UnreachableError(
            f"no stack is running in {locations.data}: start `tallygate up`, or set database_url"
        )
    return settings.database_url.get_secret_value()


def explain(error: ValidationError, within: str = "") -> str:
    """Names each key, and never its value, which may be a secret."""
    wording = {"extra_forbidden": "unknown key", "missing": "required"}
    return "; ".join(
        f"{within}{'.'.join(map(str, fault['loc']))}: {wording.get(fault['type'], fault['msg'])}"
        for fault in error.errors()
    )


def _overlay(values: dict[str, Any], stronger: dict[str, Any]) -> None:
    """The environment's names have no case or hyphens, so they take the file's spelling."""
    spelled = {key.lower().replace("-", "_"): key for key in values}
    for name, value in stronger.items():
        key = spelled.get(name, name)
        if isinstance(value, dict) and isinstance(values.get(key), dict):
            _overlay(values[key], value)
        else:
            values[key] = value
