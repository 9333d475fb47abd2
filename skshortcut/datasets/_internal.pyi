from ._cells import differ, is_blank, name_key, with_decimal_points
from ._fetching import FETCHERS
from ._files import file_paths, from_frame, without_images
from ._labels import parse_labels
from ._table import read_table

__all__ = [
    "FETCHERS",
    "differ",
    "file_paths",
    "from_frame",
    "is_blank",
    "name_key",
    "parse_labels",
    "read_table",
    "with_decimal_points",
    "without_images",
]
