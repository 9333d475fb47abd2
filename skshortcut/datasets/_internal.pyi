from ._cells import cells_differ, is_blank, name_key, with_decimal_points
from ._fetching import FETCHERS
from ._files import file_paths, join_files, labelled_rows, load_listed_images
from ._folders import find_parts, list_classes, visible_folders
from ._labels import parse_labels
from ._table import read_table

__all__ = [
    "FETCHERS",
    "cells_differ",
    "file_paths",
    "find_parts",
    "is_blank",
    "join_files",
    "labelled_rows",
    "list_classes",
    "load_listed_images",
    "name_key",
    "parse_labels",
    "read_table",
    "visible_folders",
    "with_decimal_points",
]
