"""Where a command's files go: checked before the work, and replaced together after it."""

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
    """The named files of a run, and the config that repeats it."""

    def __init__(
        self,
        arguments: argparse.Namespace,
        *names: str,
        folder: Path | None = None,
        config: str = "config.toml",
    ) -> None:
        given = (value for name, value in vars(arguments).items() if name != "out")
        inputs = [value for value in given if isinstance(value, Path)]
        writer = " ".join(["skshortcut", arguments.command, *([config] if folder else [])])
        self.files = OutputFolder(folder or arguments.out, writer, inputs)
        self.config, self.text = config, config_text(arguments)
        path = self.files.folder / config
        if arguments.config and path.is_file() and path.samefile(arguments.config.expanduser()):
            if arguments.is_overridden:
                self.files.check([config])
            self.text = path.read_bytes().decode()  # an input stays as the user has it
        else:
            names += (config,)
        self.files.check(names)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a scratch folder, whose files then replace those of the earlier run."""
        with self.files.replacing() as scratch:
            yield scratch
            write_text(self.text, scratch / self.config)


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
