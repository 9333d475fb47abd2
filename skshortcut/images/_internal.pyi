from ._decoded import Window
from ._decoding import is_image_file
from ._files import checked_together
from ._masks import MaskFiles
from ._opening import check_feature_count, given_like
from ._pixels import as_array, hash_rows, with_channels
from ._placement import Placement, coordinates
from ._preprocess import ModelInput, check_unit_range, resize, resized_array
from ._shrinking import model_batches, shrunk_size, thumbnail, thumbnail_size
from ._source import ArrayImages, Batch, as_classes, stacked_if_alike

__all__ = [
    "ArrayImages",
    "Batch",
    "MaskFiles",
    "ModelInput",
    "Placement",
    "Window",
    "as_array",
    "as_classes",
    "check_feature_count",
    "check_unit_range",
    "checked_together",
    "coordinates",
    "given_like",
    "hash_rows",
    "is_image_file",
    "model_batches",
    "resize",
    "resized_array",
    "shrunk_size",
    "stacked_if_alike",
    "thumbnail",
    "thumbnail_size",
    "with_channels",
]
