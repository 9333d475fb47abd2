"""A folder of results that is replaced whole, and only where an earlier run wrote it."""

import json
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import xxhash

from skshortcut._utils.files import write_json
from skshortcut._utils.validation import listing
from skshortcut.exceptions import InputError

RECORD_VERSION = 1
_RECORD, _NEW, _OLD = ".skshortcut-files.json", ".skshortcut-new", ".skshortcut-old"
_SWAPPING = "names.json"  # lies among the old files for as long as the folder may be mixed


def _digest(path: Path) -> str:
    return xxhash.xxh3_128_hexdigest(path.read_bytes())


class OutputFolder:
    """The files of one ``writer``, such as a command. A record in the folder has their hashes."""

    def __init__(self, folder: Path, writer: str, inputs: Collection[Path] = ()) -> None:
        self.folder, self.writer = folder.expanduser().absolute(), writer
        self.inputs = [path for given in inputs if (path := given.expanduser()).is_file()]

    def check(self, names: Collection[str]) -> None:
        """Refuse a folder that cannot be written to, or where these names are taken."""
        try:
            nearest = next(level for level in (self.folder, *self.folder.parents) if level.exists())
            tempfile.TemporaryFile(dir=nearest).close()
            self._roll_back()
        except OSError as error:
            raise InputError(f"out={self.folder} cannot be written to: {error}", "out") from error
        taken = [
            name
            for name in names
            if (self.folder / name).exists() or (self.folder / name).is_symlink()
        ]
        if read := [name for name in taken if self._is_input(name)]:
            raise InputError(
                f"The results would replace {listing(read)}, which this run reads. Pass another "
                "out=.",
                "out",
            )
        if foreign := sorted(set(taken) - self._own_files()):
            raise InputError(
                f"The results would replace {listing(foreign)} in {self.folder}, which "
                f"{self.writer} did not write, or which has changed since. Move it, or pass "
                "another out=.",
                "out",
            )

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yield a scratch folder, whose files then take the place of the writer's earlier ones."""
        with tempfile.TemporaryDirectory(prefix="skshortcut-") as name:
            yield (scratch := Path(name))
            digests = {path.name: _digest(path) for path in sorted(scratch.iterdir())}
            # A file that is read, and would be written as it is, can stay.
            same = {
                n for n in digests if self._is_input(n) and _digest(self.folder / n) == digests[n]
            }
            self.check(digests.keys() - same)
            stale = [n for n in self._own_files() - digests.keys() if not self._is_input(n)]
            record = self._record() | {self.writer: digests}
            write_json({"format_version": RECORD_VERSION, "files": record}, scratch / _RECORD)
            try:
                self._swap(scratch, [*sorted(digests.keys() - same), _RECORD], stale)
            except OSError as error:  # Windows refuses to move a file that a spreadsheet has open
                raise InputError(
                    f"out={self.folder} cannot be written to: {error}", "out"
                ) from error
            finally:
                self._roll_back()

    def _swap(self, scratch: Path, names: list[str], stale: list[str]) -> None:
        new, old = self.folder / _NEW, self.folder / _OLD
        shutil.copytree(scratch, new)
        old.mkdir()
        for name in (*names, *stale):
            if (self.folder / name).exists():
                shutil.copy2(self.folder / name, old / name)
        write_json(
            {name: _digest(new / name) if name in names else None for name in (*names, *stale)},
            old / _SWAPPING,
        )
        for name in names:
            (new / name).replace(self.folder / name)
        for name in stale:
            (self.folder / name).unlink()
        (old / _SWAPPING).unlink()

    def _roll_back(self) -> None:
        """Undo a swap that was interrupted, in this run or by a power cut in an earlier one."""
        old = self.folder / _OLD
        swapped = json.loads((old / _SWAPPING).read_bytes()) if (old / _SWAPPING).exists() else {}
        for name, digest in swapped.items():
            target, backup = self.folder / Path(name).name, old / Path(name).name
            if not target.exists() or _digest(target) == digest:
                target.unlink(missing_ok=True)
                if backup.exists():
                    shutil.copy2(backup, target)
        for stage in (_NEW, _OLD):
            shutil.rmtree(self.folder / stage, ignore_errors=True)

    def _is_input(self, name: str) -> bool:
        return (self.folder / name).exists() and any(
            map((self.folder / name).samefile, self.inputs)
        )

    def _record(self) -> dict[str, dict[str, str]]:
        if not (self.folder / _RECORD).exists():
            return {}
        record = json.loads((self.folder / _RECORD).read_bytes())
        if record["format_version"] != RECORD_VERSION:
            raise InputError(
                f"out={self.folder} was written by a later skshortcut. Upgrade it.", "out"
            )
        return record["files"]

    def _own_files(self) -> set[str]:
        written = self._record().get(self.writer, {})
        present = (
            path for path in self.folder.glob("*") if path.name in written and path.is_file()
        )
        return {path.name for path in present if _digest(path) == written[path.name]}
