"""Image files, decoded when they are needed."""

import copy
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from skshortcut._utils.progress import Verbose, progress
from skshortcut.exceptions import UnreadableFilesError
from skshortcut.images._decoded import Decoded, Window
from skshortcut.images._decoding import UNREADABLE, check_reading_options, conformed, decode_file
from skshortcut.images._scales import ScaleChecks
from skshortcut.images._source import Images, Pixels


class ImageFiles(Images):
    """A lazy sequence of image files that every estimator accepts as ``X``.

    Read more in the :doc:`user guide </data>`.

    Parameters
    ----------
    paths : sequence of paths
        The files, in order.
    channels, size, bit_depth, window, orient
        As for :func:`read_image`; the same for every file. Unless ``orient`` is given, a turned
        file brings a warning. CT files whose own windows differ need one ``window`` for all.

    See Also
    --------
    read_image : Decodes one file.

    Examples
    --------
    >>> len(ImageFiles(["a.png", "b.dcm", "c.tif"], channels=1, size=224)[1:])
    2
    """

    is_raw = True

    def __init__(
        self,
        paths: Iterable[str | os.PathLike[str]],
        *,
        channels: int | None = None,
        size: int | Sequence[int] | None = None,
        bit_depth: int | None = None,
        window: Window = "file",
        orient: bool | None = None,
    ) -> None:
        check_reading_options(channels, bit_depth, window)
        self._paths = [Path(path).absolute() for path in paths]
        self.channels = channels
        self.size = size
        self.bit_depth = bit_depth
        self.window = window
        self.orient = orient is not False
        self._checks = ScaleChecks(is_turn_chosen=orient is not None)
        super().__init__(len(self._paths))

    @property
    def paths(self) -> list[Path]:
        """The files, in order."""
        return [self._paths[row] for row in self._index]

    def detached(self) -> Images:
        own = copy.copy(self)
        own._paths, own._index = self.paths, np.arange(len(self))
        return own

    def _decode(self, row: int) -> Decoded:
        return decode_file(self._paths[row], self.bit_depth, self.window, self.orient)

    def _read(self, row: int) -> np.ndarray | str:
        """Return the pixels, or why there are none."""
        try:
            found = self._decode(row)
        except FileNotFoundError:
            return "missing"
        except ValueError as error:
            return str(error).removeprefix(f"{self._paths[row]}{UNREADABLE}")
        self._checks.add(self._paths[row], found)
        return conformed(found.pixels, self.channels, self.size)

    def _load(self, index: np.ndarray) -> tuple[Pixels, None]:
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            results = list(pool.map(self._read, index))
        pixels = [result for result in results if not isinstance(result, str)]
        if len(pixels) < len(index):
            raise UnreadableFilesError(self.inspect(verbose="auto"))
        return pixels, None

    def _load_many(self, indices: Sequence[np.ndarray]) -> Iterator[tuple[Pixels, None]]:
        """Decode the next batch while the model works on this one."""
        with ThreadPoolExecutor(1) as ahead:
            waiting: deque[Future[tuple[Pixels, None]]] = deque()
            for index in indices:
                waiting.append(ahead.submit(self._load, index))
                if len(waiting) > 1:
                    yield waiting.popleft().result()
            yield from (last.result() for last in waiting)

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
            Each file's ``path``, its ``fault`` (empty if it has none) and its ``channels``.
        """

        def look(row: int) -> tuple[str, float]:
            is_there = self._paths[row].is_file()
            result = self._read(row) if decode else "" if is_there else "missing"
            return (result, np.nan) if isinstance(result, str) else ("", len(result))

        pool = ThreadPoolExecutor(torch.get_num_threads())
        try:
            work = pool.map(look, self._index)
            rows = list(progress(work, label="Checking files", verbose=verbose, total=len(self)))
        finally:
            pool.shutdown(cancel_futures=True)
        return pd.DataFrame(rows, columns=["fault", "channels"]).assign(path=self.paths)


def checked_together(parts: Sequence[Images]) -> list[Images]:
    """Return sets of images whose files are checked as one set, since they are to be joined."""
    checks, copies = ScaleChecks(), [copy.copy(part) for part in parts]
    for part in copies:
        if isinstance(part, ImageFiles):
            checks.examples |= part._checks.examples
            part._checks = checks
    return copies
