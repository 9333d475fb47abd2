"""A folder of results, in which a run replaces its earlier files and refuses to replace others.

New files are written to a temporary folder elsewhere, so a run that fails changes nothing. They
are then copied to a staging folder inside the output folder, because a rename is atomic only within
one file system. The old files are backed up, and the staged ones are renamed over them one by one.

Each file is replaced atomically, but the set is not. An error or Ctrl-C during the renames is
rolled back at once. If the process is killed during them, the folder holds a mix of old and new
files until the next run that writes there restores the old ones.
"""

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

# The record stays in the folder. It says which files each writer wrote, and their hashes.
RECORD_NAME = ".skshortcut-files.json"
RECORD_VERSION = 1

# These exist only while files are being replaced. The journal lies in the backup folder, and has
# the hash of each new file, or None for a file that is to be deleted.
STAGING_FOLDER = ".skshortcut-new"
BACKUP_FOLDER = ".skshortcut-old"
JOURNAL_NAME = "names.json"


class OutputFolder:
    """The files that one writer, such as a command, keeps in a folder.

    A file is replaced or deleted only if the same writer wrote it, and it has not changed since.
    A replacement that was cut short is rolled back, at the latest by the next :meth:`check`.

    Parameters
    ----------
    folder : Path
        The folder, which need not exist yet.
    writer : str
        The writer's name, in the record and in error messages.
    inputs : collection of Path, default=()
        The files that this run reads. They are never replaced or deleted.
    """

    def __init__(self, folder: Path, writer: str, inputs: Collection[Path] = ()) -> None:
        self.folder = folder.expanduser().absolute()
        self.writer = writer
        input_paths = [path.expanduser() for path in inputs]
        self.inputs = [path for path in input_paths if path.is_file()]

    def check(self, names: Collection[str]) -> None:
        """Raise an error unless files with these names may be written to the folder.

        An interrupted replacement is rolled back first, since its files are not in the record.
        """
        try:
            self._check_writable()
            self._roll_back()
        except OSError as error:
            raise self._unwritable_error(error) from error

        existing = [name for name in names if self._exists(name)]
        inputs = [name for name in existing if self._is_input(name)]
        if inputs:
            raise InputError(
                f"The results would replace {listing(inputs)}, which this run reads. Pass another "
                "out=.",
                "out",
            )
        users_files = sorted(set(existing) - self._unchanged_outputs())
        if users_files:
            raise InputError(
                f"The results would replace {listing(users_files)} in {self.folder}, which "
                f"{self.writer} did not write, or which has changed since. Move it, or pass "
                "another out=.",
                "out",
            )

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yield a temporary folder, whose files then replace the writer's earlier ones."""
        with tempfile.TemporaryDirectory(prefix="skshortcut-") as temporary:
            yield Path(temporary)
            self._publish(Path(temporary))

    def _publish(self, source: Path) -> None:
        """Put the files of ``source`` in the folder, and delete the writer's other files."""
        hashes = {path.name: _hash_file(path) for path in sorted(source.iterdir())}

        to_write = []
        for name, new_hash in hashes.items():
            # A run may read its own earlier output, such as its config, if it would not change it.
            is_same_input = self._is_input(name) and _hash_file(self.folder / name) == new_hash
            if not is_same_input:
                to_write.append(name)
        self.check(to_write)

        outdated = self._unchanged_outputs() - hashes.keys()
        to_delete = [name for name in outdated if not self._is_input(name)]

        record = self._read_record()
        record[self.writer] = hashes
        write_json({"format_version": RECORD_VERSION, "files": record}, source / RECORD_NAME)
        to_write.append(RECORD_NAME)

        try:
            self._swap(source, to_write, to_delete)
        except OSError as error:  # Windows refuses to move a file that a spreadsheet has open
            raise self._unwritable_error(error) from error
        finally:
            self._roll_back()  # after a complete swap, this only cleans up

    def _swap(self, source: Path, to_write: list[str], to_delete: list[str]) -> None:
        """Write and delete files in such a way that :meth:`_roll_back` can undo any part of it."""
        staging = self.folder / STAGING_FOLDER
        shutil.copytree(source, staging)

        backup = self.folder / BACKUP_FOLDER
        backup.mkdir()
        for name in to_write + to_delete:
            if (self.folder / name).exists():
                shutil.copy2(self.folder / name, backup / name)

        journal: dict[str, str | None] = {name: _hash_file(staging / name) for name in to_write}
        for name in to_delete:
            journal[name] = None
        write_json(journal, backup / JOURNAL_NAME)

        for name in to_write:
            (staging / name).replace(self.folder / name)
        for name in to_delete:
            (self.folder / name).unlink()
        (backup / JOURNAL_NAME).unlink()  # this marks the swap as complete

    def _roll_back(self) -> None:
        """Undo an incomplete swap, of this run or an earlier one, and remove its folders."""
        backup = self.folder / BACKUP_FOLDER
        if (backup / JOURNAL_NAME).exists():
            journal = json.loads((backup / JOURNAL_NAME).read_bytes())
            for entry, new_hash in journal.items():
                name = Path(entry).name  # a tampered journal must not reach outside the folder
                self._restore(name, new_hash)
        shutil.rmtree(self.folder / STAGING_FOLDER, ignore_errors=True)
        shutil.rmtree(backup, ignore_errors=True)

    def _restore(self, name: str, new_hash: str | None) -> None:
        """Put one file back as it was before the swap. ``new_hash`` is its entry in the journal."""
        target = self.folder / name
        if target.exists() and _hash_file(target) != new_hash:
            return  # the swap did not reach it, or the user has edited it since
        target.unlink(missing_ok=True)
        earlier_version = self.folder / BACKUP_FOLDER / name
        if earlier_version.exists():
            shutil.copy2(earlier_version, target)

    def _check_writable(self) -> None:
        """Raise ``OSError`` unless the folder, or its nearest parent that exists, is writable."""
        candidates = (self.folder, *self.folder.parents)
        nearest = next(folder for folder in candidates if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()

    def _unwritable_error(self, error: OSError) -> InputError:
        return InputError(f"out={self.folder} cannot be written to: {error}", "out")

    def _exists(self, name: str) -> bool:
        path = self.folder / name
        return path.exists() or path.is_symlink()  # a broken link takes the name too

    def _is_input(self, name: str) -> bool:
        path = self.folder / name
        return path.exists() and any(path.samefile(input_path) for input_path in self.inputs)

    def _read_record(self) -> dict[str, dict[str, str]]:
        """Return the hash of each recorded file, by its writer and then by its name."""
        path = self.folder / RECORD_NAME
        if not path.exists():
            return {}
        record = json.loads(path.read_bytes())
        if record["format_version"] != RECORD_VERSION:
            raise InputError(
                f"out={self.folder} was written by a later skshortcut. Upgrade to write there.",
                "out",
            )
        return record["files"]

    def _unchanged_outputs(self) -> set[str]:
        """Return the names of the files that are still as this writer wrote them."""
        hashes = self._read_record().get(self.writer, {})
        return {
            path.name
            for path in self.folder.glob("*")
            if path.name in hashes and path.is_file() and _hash_file(path) == hashes[path.name]
        }


def _hash_file(path: Path) -> str:
    return xxhash.xxh3_128_hexdigest(path.read_bytes())
