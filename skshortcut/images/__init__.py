"""Whatever a user holds (arrays, tensors, datasets, loaders, paths) becomes ordered batches."""

from skshortcut.exceptions import UnreadableFilesError
from skshortcut.images._bytes import to_bytes
from skshortcut.images._decoding import is_image_file, read_image
from skshortcut.images._files import ImageFiles
from skshortcut.images._medical import Window
from skshortcut.images._opening import check_feature_count, open_images
from skshortcut.images._pixels import as_array, from_unit_range, hash_rows, with_channels
from skshortcut.images._preprocess import ModelInput, Preprocess, resize, resized_array
from skshortcut.images._shrinking import model_batches, shrunk_size, thumbnail, thumbnail_size
from skshortcut.images._source import ArrayImages, Batch, Images, as_classes, stacked_if_alike

__all__ = [
    "ArrayImages",
    "Batch",
    "ImageFiles",
    "Images",
    "ModelInput",
    "Preprocess",
    "UnreadableFilesError",
    "Window",
    "as_array",
    "as_classes",
    "check_feature_count",
    "from_unit_range",
    "hash_rows",
    "is_image_file",
    "model_batches",
    "open_images",
    "read_image",
    "resize",
    "resized_array",
    "shrunk_size",
    "stacked_if_alike",
    "thumbnail",
    "thumbnail_size",
    "to_bytes",
    "with_channels",
]
