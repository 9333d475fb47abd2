from ._cells import cells_differ, is_blank, name_key, with_decimal_points
from ._fetching import FETCHERS
from ._files import file_paths, labelled_rows, load_listed_images
from ._labels import parse_labels
from ._table import read_table

__all__ = [
    "FETCHERS",
    "cells_differ",
    "file_paths",
    "is_blank",
    "labelled_rows",
    "load_listed_images",
    "name_key",
    "parse_labels",
    "read_table",
    "with_decimal_points",
]
