from ._base import Images
from ._decoding import read_image
from ._export import to_bytes
from ._files import ImageFiles, UnreadableFilesError
from ._opening import open_images
from ._preprocess import Preprocess

__all__ = [
    "ImageFiles",
    "Images",
    "Preprocess",
    "UnreadableFilesError",
    "open_images",
    "read_image",
    "to_bytes",
]
