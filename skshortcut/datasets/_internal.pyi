from ._cells import cells_differ, is_blank, name_key, with_decimal_points
from ._fetching import FETCHERS
from ._files import join_files, labelled_rows, load_listed_images
from ._folders import find_parts, list_classes, visible_folders
from ._labels import parse_labels
from ._paths import file_paths, plain_path
from ._table import read_table
from ._table_formats import embedded_files

__all__ = [
    "FETCHERS",
    "cells_differ",
    "embedded_files",
    "file_paths",
    "find_parts",
    "is_blank",
    "join_files",
    "labelled_rows",
    "list_classes",
    "load_listed_images",
    "name_key",
    "parse_labels",
    "plain_path",
    "read_table",
    "visible_folders",
    "with_decimal_points",
]
