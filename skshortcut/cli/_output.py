"""Where a command's files go. The folder is checked before the work, and written after it."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._utils.files import write_text
from skshortcut._utils.outputs import OutputFolder
from skshortcut._utils.validation import listing
from skshortcut.cli._config import config_text


class Output:
    """The files of a run, and the config that repeats it.

    Making one checks that the files may be written, so make it before the work starts.

    Parameters
    ----------
    arguments : Namespace
    *names : str
        The files that the run may write.
    folder : Path, default=None
        Where they go, if not into ``--out``.
    config : str, default="config.toml"
        The name of the config.
    """

    def __init__(
        self,
        arguments: argparse.Namespace,
        *names: str,
        folder: Path | None = None,
        config: str = "config.toml",
    ) -> None:
        writer = f"skshortcut {arguments.command}"
        if folder is None:
            folder = arguments.out
        else:
            writer += f" {config}"  # Runs that share a folder must not remove each other's files.
        self.files = OutputFolder(folder, writer, _input_paths(arguments))

        self._config_name = config
        config_path = self.files.folder / config
        if _repeats_config(arguments, config_path):
            self._config_text = config_path.read_bytes().decode()  # It stays as the user has it.
            self.files.check(names)
        else:
            self._config_text = config_text(arguments)
            self.files.check([*names, config])

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a scratch folder, whose files then replace those of the earlier run."""
        with self.files.replacing() as scratch:
            yield scratch
            write_text(self._config_text, scratch / self._config_name)


def _input_paths(arguments: argparse.Namespace) -> list[Path]:
    flags = vars(arguments)
    return [value for name, value in flags.items() if isinstance(value, Path) and name != "out"]


def _repeats_config(arguments: argparse.Namespace, path: Path) -> bool:
    """Say whether the run has all of its settings from the config at this path."""
    if arguments.config is None or arguments.overrides_config:
        return False
    return path.is_file() and path.samefile(arguments.config.expanduser())


def report_names(arguments: argparse.Namespace, y: Any, columns: list[str]) -> dict[str, Any]:
    """Return a report's ``title``, ``class_names`` and ``attribute_names``.

    Each key of ``--names`` is a label or a finding of ``y``, or one of the attributes' ``columns``.
    """
    labels = list(y.columns) if isinstance(y, pd.DataFrame) else np.unique(y).tolist()
    label_by_text = {str(label): label for label in labels}
    names = dict(pair.split("=", 1) for pair in arguments.names)

    unknown = [key for key in names if key not in label_by_text and key not in columns]
    if unknown:
        raise ValueError(f"--names has {listing(unknown)}, which is no label and no attribute.")
    class_names = {label_by_text[key]: name for key, name in names.items() if key in label_by_text}
    attribute_names = {key: name for key, name in names.items() if key in columns}
    return {
        "title": arguments.title,
        "class_names": class_names,
        "attribute_names": attribute_names,
    }
