"""Where a command's files go: checked before the work, and replaced together after it."""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._utils.files import write_text
from skshortcut._utils.validation import listing
from skshortcut.cli._config import config_text
from skshortcut.cli._errors import blaming

_NEW, _OLD = ".skshortcut-new", ".skshortcut-old"


def check_writable(folder: Path) -> None:
    """Refuse a folder that could not be made or written to, without making it."""
    folder = folder.expanduser().absolute()
    with blaming(f"--out {folder} cannot be written to"):
        nearest = next(level for level in (folder, *folder.parents) if level.exists())
        tempfile.TemporaryFile(dir=nearest).close()


@contextmanager
def writing(
    arguments: argparse.Namespace, folder: Path, config: str = "config.toml"
) -> Iterator[Path]:
    """Yield a scratch folder, whose files and the run's config then go into ``folder``."""
    with tempfile.TemporaryDirectory(prefix="skshortcut-") as scratch:
        yield Path(scratch)
        write_text(config_text(arguments), Path(scratch, config))
        with blaming("--out"):
            _replace_together(sorted(Path(scratch).iterdir()), folder.expanduser())


def _replace_together(files: list[Path], folder: Path) -> None:
    """Replace all or none. Windows refuses to move a file that a spreadsheet has open."""
    new, old = folder / _NEW, folder / _OLD
    try:
        for stage in (new, old):
            shutil.rmtree(stage, ignore_errors=True)  # left by a power cut
            stage.mkdir(parents=True)
        for file in files:
            shutil.copyfile(file, new / file.name)
        with ExitStack() as undo:
            for target in (folder / file.name for file in files):
                if target.is_file():
                    undo.callback(target.replace(old / target.name).replace, target)
                undo.callback((new / target.name).replace(target).unlink)
            undo.pop_all()
    finally:
        for stage in (new, old):
            shutil.rmtree(stage, ignore_errors=True)


def report_names(arguments: argparse.Namespace, y: Any, columns: list[str]) -> dict[str, Any]:
    """Share ``--names`` out between the labels and the columns."""
    words = dict(text.split("=", 1) for text in arguments.names)
    known = list(y) if isinstance(y, pd.DataFrame) else np.unique(y).tolist()
    labels = {str(label): label for label in known}
    if unknown := [key for key in words if key not in labels and key not in columns]:
        raise ValueError(f"--names has {listing(unknown)}, which is no label and no attribute.")
    return {
        "title": arguments.title,
        "class_names": {labels[key]: text for key, text in words.items() if key in labels},
        "attribute_names": {key: text for key, text in words.items() if key in columns},
    }
