"""Image files, decoded when they are needed."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from skshortcut._utils.progress import Verbose, progress
from skshortcut.exceptions import UnreadableFilesError
from skshortcut.images._decoding import UNREADABLE, check_reading_options, read_image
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
        except ValueError as error:
            return str(error).removeprefix(f"{self._paths[row]}{UNREADABLE}")

    def _load(self, index: np.ndarray) -> tuple[Pixels, None]:
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            results = list(pool.map(self._read, index))
        pixels = [result for result in results if isinstance(result, np.ndarray)]
        if len(pixels) < len(index):
            raise UnreadableFilesError(self.inspect(verbose="auto"))
        return pixels, None

    def inspect(self, *, decode: bool = True, verbose: Verbose = False) -> pd.DataFrame:
        """Look at every file.

        Parameters
        ----------
        decode : bool, default=True
            Otherwise only see that each file is there.
        verbose : bool or "auto", default=False
            Show progress.

        Returns
        -------
        DataFrame
            Each file's ``path``, its ``fault`` (empty if it has none), its ``channels``, its
            ``peak`` value, and the ``span`` from its darkest value to that.
        """

        def look(row: int) -> tuple[str, float, float, float]:
            if not decode:
                return "" if self._paths[row].is_file() else "missing", np.nan, np.nan, np.nan
            result = self._read(row)
            if isinstance(result, str):
                return result, np.nan, np.nan, np.nan
            return "", len(result), float(result.max()), float(np.ptp(result))

        pool = ThreadPoolExecutor(torch.get_num_threads())
        try:
            work = pool.map(look, self._index)
            rows = list(progress(work, label="Checking files", verbose=verbose, total=len(self)))
        finally:
            pool.shutdown(cancel_futures=True)
        columns = ["fault", "channels", "peak", "span"]
        return pd.DataFrame(rows, columns=columns).assign(path=self.paths)
