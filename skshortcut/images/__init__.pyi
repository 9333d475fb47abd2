from ._bytes import to_bytes
from ._decoding import read_image
from ._files import ImageFiles, UnreadableFilesError
from ._opening import open_images
from ._preprocess import Preprocess
from ._source import Images

__all__ = [
    "ImageFiles",
    "Images",
    "Preprocess",
    "UnreadableFilesError",
    "open_images",
    "read_image",
    "to_bytes",
]
