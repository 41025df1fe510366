"""Takes sole charge of a folder that holds a service's data."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from domain.errors import BadInputError
from workers.local.leftovers import end_leftovers


@contextmanager
def claim_folder(folder: Path) -> Iterator[Path]:
    """Make and lock the folder, end what a crashed run left running, and yield its full path."""
    folder = folder.resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "lock").open("a")
    except OSError as error:
        raise BadInputError(f"Cannot keep data in {folder}: {error.strerror}.") from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInputError(
                f"Tallygate is already running on {folder}. Stop it, or choose another folder."
            ) from None
        end_leftovers(folder)
        yield folder


def write_private_file(path: Path, text: str) -> None:
    """Write a file that only its owner can read, and that is seen whole or not at all."""
    draft = path.with_name(f"{path.name}.new")
    with open(draft, "w", opener=open_private) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
