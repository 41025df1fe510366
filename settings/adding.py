"""Add a connection to the settings file, leaving what is there as it was written."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from domain.errors import BadInputError
from settings.connections import Connection
from settings.loading import explain
from settings.model import Settings


def checked_connection(name: str, values: Mapping[str, Any]) -> Connection:
    try:
        settings: Settings = Settings.model_validate({"connections": {name: dict(values)}})
    except ValidationError as error:
        raise BadInputError(f"bad connection: {explain(error)}") from None
    return settings.connections[name]


def make_private_file(path: Path) -> None:
    """Makes the file and its folder if they are absent. Only its owner can then read it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        path.chmod(path.stat().st_mode & 0o700)
    except OSError as error:
        raise BadInputError(f"cannot write {path}: {error.strerror}") from None


def add_connection(path: Path, name: str, values: Mapping[str, Any]) -> None:
    lines = [f"{key} = {_toml(value)}" for key, value in values.items()]
    section = "\n".join(["", f"[connections.{name}]", *lines, ""])
    try:
        tomllib.loads((path.read_text("utf-8-sig") if path.exists() else "") + section)
        make_private_file(path)
        with path.open("a", encoding="utf-8") as file:
            file.write(section)
    except OSError as error:
        raise BadInputError(f"cannot write {path}: {error.strerror}") from None
    except tomllib.TOMLDecodeError as error:
        raise BadInputError(f"cannot add [connections.{name}] to {path}: {error}") from None


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_toml(each)}' for key, each in value.items())} }}"
    return json.dumps(value)
