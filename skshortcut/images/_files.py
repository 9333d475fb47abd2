"""Sequences of image files and of mask files, which are decoded when they are needed."""

import copy
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from skshortcut._utils.progress import Verbose, progress
from skshortcut.exceptions import UnreadableFilesError
from skshortcut.images._base import Images, PixelsAndLabels
from skshortcut.images._decoded import Decoded, Window
from skshortcut.images._decoding import (
    DecodingError,
    check_reading_options,
    decode_file,
    errors_naming,
    with_channels_and_size,
)
from skshortcut.images._nifti import is_nifti, read_nifti, read_orientation
from skshortcut.images._scales import ScaleChecks


class ImageFiles(Images):
    """A sequence of image files, decoded when they are needed. Every estimator accepts it as ``X``.

    Read more in the :doc:`manual </reference/data>`.

    Parameters
    ----------
    paths : sequence of paths
        The files, in order.
    channels, size, bit_depth, window, orient
        The options of :func:`read_image`, which apply to every file. If a file is rotated and
        ``orient`` was not given, there is a warning. CT files whose windows differ are refused,
        unless ``window`` gives one for all of them.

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
        self._scale_checks = ScaleChecks(warn_if_reoriented=orient is None)
        super().__init__(len(self._paths))

    @property
    def paths(self) -> list[Path]:
        """The files, in order."""
        return [self._paths[row] for row in self._index]

    def detached(self) -> Images:
        subset = copy.copy(self)
        subset._paths = self.paths
        subset._index = np.arange(len(self))
        return subset

    def _name_of(self, row: int) -> str:
        return str(self._paths[row])

    def inspect(self, *, decode: bool = True, verbose: Verbose = False) -> pd.DataFrame:
        """Check that every file exists and can be decoded.

        Parameters
        ----------
        decode : bool, default=True
            If ``False``, only check that each file exists.
        verbose : bool or "auto", default=False
            Whether to show a progress bar.

        Returns
        -------
        DataFrame
            Each file's ``path``, its ``fault`` (empty if it has none) and its ``channels``.
        """
        inspect_row = self._try_reading if decode else self._try_finding
        pool = ThreadPoolExecutor(torch.get_num_threads())
        try:
            results = pool.map(inspect_row, self._index)
            rows = list(progress(results, label="Checking files", verbose=verbose, total=len(self)))
        finally:
            pool.shutdown(cancel_futures=True)  # after an error, do not wait for the other files
        return pd.DataFrame(rows, columns=["fault", "channels"]).assign(path=self.paths)

    def _try_reading(self, row: int) -> tuple[str, float]:
        """Return a file's fault and its number of channels, as :meth:`inspect` reports them."""
        try:
            pixels = self._read(row)
        except FileNotFoundError:
            return "missing", np.nan
        except DecodingError as error:
            return error.reason, np.nan
        return "", self._count_channels(pixels)

    def _count_channels(self, pixels: np.ndarray) -> int:
        return len(pixels)

    def _try_finding(self, row: int) -> tuple[str, float]:
        fault = "" if self._paths[row].is_file() else "missing"
        return fault, np.nan

    def _decode(self, row: int) -> Decoded:
        return decode_file(self._paths[row], self.bit_depth, self.window, self.orient)

    def _read(self, row: int) -> np.ndarray:
        decoded = self._decode(row)
        self._scale_checks.check(self._paths[row], decoded)
        return with_channels_and_size(decoded.pixels, self.channels, self.size)

    def _load(self, index: np.ndarray) -> PixelsAndLabels:
        try:
            with ThreadPoolExecutor(torch.get_num_threads()) as pool:
                return list(pool.map(self._read, index)), None
        except (FileNotFoundError, DecodingError):
            # List every bad file, so that the user can repair them all at once.
            raise UnreadableFilesError(self.inspect(verbose="auto")) from None

    def _load_many(self, indices: Sequence[np.ndarray]) -> Iterator[PixelsAndLabels]:
        """Decode the next batch in the background while the caller works on the current one."""
        if len(indices) == 0:
            return
        with ThreadPoolExecutor(1) as background:
            current = background.submit(self._load, indices[0])
            for index in indices[1:]:
                following = background.submit(self._load, index)
                yield current.result()
                current = following
            yield current.result()


class MaskFiles(ImageFiles):
    """The mask file of each of some images, decoded to 0 and 1.

    Attributes
    ----------
    is_absent : ndarray of shape (n_images,), dtype=bool
        Set this for the images that have no usable mask file. Their masks are then all zero.
    """

    ndim = 1  # without this, np.ndim would read every file

    def __init__(self, paths: Sequence[Path], images: ImageFiles) -> None:
        self._image_paths = images.paths
        self.is_absent = np.zeros(len(paths), dtype=bool)
        # Only whether a value is zero matters, so the widest scale serves for every mask.
        super().__init__(paths, channels=1, bit_depth=16, window=None, orient=images.orient)

    def detached(self) -> Images:
        return self  # dropping paths would put them out of step with the images and is_absent

    def _decode(self, row: int) -> Decoded:
        image_path = self._image_paths[row]
        if self.is_absent[row]:
            shape = self._decode_aligned(image_path, image_path).shape
            return Decoded(np.zeros(shape, dtype=np.float32))
        values = self._decode_aligned(self._paths[row], image_path)
        # Some files mark the region with 1, and others with 255.
        return Decoded((values > 0).astype(np.float32))

    def _decode_aligned(self, path: Path, image_path: Path) -> np.ndarray:
        """Decode a file so that it stays aligned with its image when that is reoriented."""
        if not (self.orient and is_nifti(path) and is_nifti(image_path)):
            return decode_file(path, self.bit_depth, self.window, self.orient).pixels
        with errors_naming(path):
            orientation = read_orientation(path)
            image_orientation = read_orientation(image_path)
            if orientation is None or image_orientation is None:
                # The two files can only be meant to match voxel by voxel, as they are stored.
                orientation = image_orientation
            return read_nifti(path, self.window, orientation).pixels


def share_scale_checks(parts: Sequence[Images]) -> list[Images]:
    """Copy sequences that are to be joined, so that their files' scales are checked as one set."""
    shared_checks = ScaleChecks()
    copies = [copy.copy(part) for part in parts]
    for part in copies:
        if isinstance(part, ImageFiles):
            shared_checks.merge(part._scale_checks)
            part._scale_checks = shared_checks
    return copies
