"""The masks of image files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from skshortcut.images._decoded import Decoded
from skshortcut.images._decoding import decode_file, naming_faults
from skshortcut.images._files import ImageFiles
from skshortcut.images._nifti import is_nifti, read_nifti, turns_of
from skshortcut.images._source import Images


class MaskFiles(ImageFiles):
    """A mask for each image. Those marked in ``is_absent`` are empty, and an audit counts them."""

    ndim = 1  # or numpy would read every file to find out

    def __init__(self, paths: Sequence[Path], images: ImageFiles) -> None:
        self._images = images.paths
        self.is_absent = np.zeros(len(paths), dtype=bool)
        super().__init__(paths, channels=1, bit_depth=16, window=None, orient=images.orient)

    def detached(self) -> Images:
        return self

    def _decode(self, row: int) -> Decoded:
        image = self._images[row]
        mask = image if self.is_absent[row] else self._paths[row]  # for its shape
        if self.orient and is_nifti(mask) and is_nifti(image):
            with naming_faults(mask):
                own, images = turns_of(mask), turns_of(image)
                # Unless both say how they lie, they match voxel by voxel.
                found = read_nifti(mask, None, images if own is None or images is None else own)
        else:
            found = decode_file(mask, self.bit_depth, self.window, self.orient)
        # Files that mark the anatomy with 1 and with 255 are on one scale.
        return Decoded(((found.pixels > 0) & (not self.is_absent[row])).astype(np.float32))
