"""Image files that are held in memory, as a Parquet table has them."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from skshortcut.images._base import Images
from skshortcut.images._decoded import Decoded
from skshortcut.images._decoding import errors_naming
from skshortcut.images._files import ImageFiles
from skshortcut.images._pillow import read_pillow_image


class EmbeddedFiles(ImageFiles):
    """The bytes of some files in Pillow's formats, which are decoded when they are needed.

    ``paths`` only name them in messages. A file whose ``contents`` are not bytes is missing.
    """

    def __init__(self, paths: Sequence[Path], contents: Sequence[Any], **options: Any) -> None:
        self._contents = list(contents)
        super().__init__(paths, **options)

    @property
    def contents(self) -> list[Any]:
        """The bytes of each of these files."""
        return [self._contents[row] for row in self._index]

    def detached(self) -> Images:
        subset: Any = super().detached()
        subset._contents = self.contents
        return subset

    def _try_finding(self, row: int) -> tuple[str, float]:
        fault = "" if isinstance(self._contents[row], bytes) else "missing"
        return fault, np.nan

    def _decode(self, row: int) -> Decoded:
        contents = self._contents[row]
        if not isinstance(contents, bytes):
            raise FileNotFoundError(self._paths[row])
        with errors_naming(self._paths[row]), PIL.Image.open(io.BytesIO(contents)) as image:
            return read_pillow_image(image, self.bit_depth, self.orient)
