from ._fetching import FETCHERS
from ._files import file_paths, from_frame, without_images
from ._labels import is_blank, name_key, parse_labels
from ._table import differ, read_table, with_decimal_points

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
