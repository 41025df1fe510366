"""Where settings come from: the environment, then the file, then a running embedded stack."""

import json
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import EnvSettingsSource, SettingsError

from domain.errors import BadInputError
from settings.model import Settings

DEFAULT_FILE = "tallygate.toml"


@dataclass(frozen=True)
class Locations:
    config: Path | None  # as the user named it
    data: Path

    def stack(self) -> dict[str, Any]:
        try:
            described: dict[str, Any] = json.loads((self.data / "stack.json").read_text())
        except FileNotFoundError:
            return {}
        return described

    def file(self) -> Path:
        """Commands read the same file as the stack they talk to, from whatever folder."""
        return (self.config or Path(self.stack().get("config") or DEFAULT_FILE)).absolute()


def load(locations: Locations) -> Settings:
    path, stack = locations.file(), locations.stack()
    values: dict[str, Any] = {}
    if stack:
        values["database_url"] = stack["database_url"]
        values["temporal"] = {"address": stack["temporal_address"]}
    try:
        if locations.config or path.exists():
            _overlay(values, tomllib.loads(path.read_text(encoding="utf-8-sig")))
        _overlay(values, EnvSettingsSource(Settings)())
        return Settings.model_validate(values)
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError, SettingsError) as error:
        raise BadInputError(f"cannot read the settings in {path}: {error}") from None
    except ValidationError as error:
        raise BadInputError(f"bad settings in {path}: {explain(error)}") from None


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
