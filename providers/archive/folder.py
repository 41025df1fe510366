"""An archive in a folder."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from domain.errors import UnreachableError
from providers.disk import sync_folder

_READ_BY_OWNER_AND_GROUP = 0o440


@dataclass(frozen=True)
class Folder:
    root: Path

    def add(self, name: str, source: Path) -> None:
        target = self.root / name
        with self._reaching():
            target.parent.mkdir(exist_ok=True)
            with (
                source.open("rb") as content,
                tempfile.NamedTemporaryFile(dir=target.parent, prefix=".", suffix=".tmp") as draft,
            ):
                shutil.copyfileobj(content, draft)
                draft.flush()
                os.fchmod(draft.fileno(), _READ_BY_OWNER_AND_GROUP)
                os.fsync(draft.fileno())
                with suppress(FileExistsError):
                    target.hardlink_to(draft.name)  # a rename would replace what is there
            sync_folder(target.parent)
            sync_folder(self.root)

    def fetch(self, name: str, target: Path) -> bool:
        with self._reaching():
            if is_there := (self.root / name).exists():
                shutil.copyfile(self.root / name, target)
        return is_there

    def names(self, folder: str) -> list[str]:
        with self._reaching():
            path = self.root / folder
            return [folder + each.name for each in path.iterdir()] if path.exists() else []

    def locks(self) -> bool:
        return False

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            self.root.stat()  # never made here: it may be a volume that is not mounted
            yield
        except OSError as error:
            raise UnreachableError(f"the archive's folder {self.root}: {error.strerror}") from None
