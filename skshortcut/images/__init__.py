"""Whatever a user holds (arrays, tensors, datasets, loaders, paths) becomes ordered batches."""

from skshortcut.exceptions import UnreadableFilesError
from skshortcut.images._bytes import to_bytes
from skshortcut.images._decoding import read_image
from skshortcut.images._files import ImageFiles
from skshortcut.images._opening import open_images
from skshortcut.images._preprocess import Preprocess
from skshortcut.images._source import Images

__all__ = [
    "ImageFiles",
    "Images",
    "Preprocess",
    "UnreadableFilesError",
    "open_images",
    "read_image",
    "to_bytes",
]
