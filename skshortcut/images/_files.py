"""Image files, decoded when they are needed."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch

from skshortcut._utils.progress import Verbose, progress
from skshortcut.images._decoding import check_reading_options, read_image
from skshortcut.images._medical import Window
from skshortcut.images._source import Images, Pixels


class ImageFiles(Images):
    """A lazy sequence of image files that every estimator accepts as ``X``.

    Parameters
    ----------
    paths : sequence of paths
        The files, in order.
    channels, size, bit_depth, window
        As for :func:`read_image`; the same for every file.

    Examples
    --------
    >>> len(ImageFiles(["a.png", "b.dcm", "c.tif"], channels=1, size=224)[1:])
    2
    """

    def __init__(
        self,
        paths: Iterable[str | os.PathLike[str]],
        *,
        channels: int | None = None,
        size: int | Sequence[int] | None = None,
        bit_depth: int | None = None,
        window: Window = "file",
    ) -> None:
        check_reading_options(channels, bit_depth, window)
        self._paths = [Path(path).absolute() for path in paths]
        self.channels = channels
        self.size = size
        self.bit_depth = bit_depth
        self.window = window
        super().__init__(len(self._paths))

    @property
    def paths(self) -> list[Path]:
        """The files, in order."""
        return [self._paths[row] for row in self._index]

    def _read(self, row: int) -> np.ndarray | str:
        """Return the pixels, or why there are none."""
        try:
            return read_image(
                self._paths[row],
                channels=self.channels,
                size=self.size,
                bit_depth=self.bit_depth,
                window=self.window,
            )
        except FileNotFoundError:
            return "missing"
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # decoders raise all kinds on a damaged file
            return str(error).strip() or type(error).__name__

    def _load(self, index: np.ndarray) -> tuple[Pixels, None]:
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            results = list(pool.map(self._read, index))
        pixels = [result for result in results if isinstance(result, np.ndarray)]
        if len(pixels) < len(index):
            raise ValueError(self.describe(self.inspect("auto")[1]))
        return pixels, None

    def inspect(self, verbose: Verbose = False) -> tuple[list[Any], dict[int, str]]:
        """Decode every file; return the shapes (``None`` if unreadable) and the faults by row."""

        def shape_or_fault(row: int) -> tuple[int, ...] | str:
            result = self._read(row)
            return result if isinstance(result, str) else result.shape

        pool = ThreadPoolExecutor(torch.get_num_threads())
        try:
            work = pool.map(shape_or_fault, self._index)
            results = list(progress(work, label="Checking files", verbose=verbose, total=len(self)))
        finally:
            pool.shutdown(cancel_futures=True)
        faults = {row: result for row, result in enumerate(results) if isinstance(result, str)}
        return [None if row in faults else shape for row, shape in enumerate(results)], faults

    def describe(self, faults: dict[int, str]) -> str:
        """List unreadable files for a message."""
        paths = self.paths
        lines = [f"  {paths[row]}: {fault}" for row, fault in faults.items()]
        return "\n".join([f"{len(faults)} of {len(self)} image files cannot be read:", *lines])
