from ._bag_formats import is_bag_file
from ._bags import BagFiles, Bags, may_be_bags, open_bags
from ._base import ArrayImages, Batch, as_classes, stacked_if_alike
from ._decoded import Window
from ._decoding import is_image_file
from ._embedded import EmbeddedFiles
from ._export import restore_container
from ._files import MaskFiles, share_scale_checks
from ._model_input import ModelInput, check_unit_range
from ._opening import check_feature_count
from ._pixels import as_array, hash_rows, with_channels
from ._placement import Placement, coordinates
from ._resizing import resize, resized_array, thumbnail, thumbnail_size
from ._shrinking import model_batch_size, model_batches, shrunk_size

__all__ = [
    "ArrayImages",
    "BagFiles",
    "Bags",
    "Batch",
    "EmbeddedFiles",
    "MaskFiles",
    "ModelInput",
    "Placement",
    "Window",
    "as_array",
    "as_classes",
    "check_feature_count",
    "check_unit_range",
    "coordinates",
    "hash_rows",
    "is_bag_file",
    "is_image_file",
    "may_be_bags",
    "model_batch_size",
    "model_batches",
    "open_bags",
    "resize",
    "resized_array",
    "restore_container",
    "share_scale_checks",
    "shrunk_size",
    "stacked_if_alike",
    "thumbnail",
    "thumbnail_size",
    "with_channels",
]
