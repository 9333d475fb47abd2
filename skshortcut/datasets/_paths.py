"""File names as tables give them: from Windows, or as the addresses of a labelling tool."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pandas as pd

# Label Studio's addresses for a local a.png and for an uploaded one, which it renames:
# /data/local-files/?d=a.png and /data/upload/3/8f3a1c2b-a.png.
LOCAL_FILE_PATTERN = re.compile(r".*/local-files/?\?d=(?P<path>.*)")
UPLOAD_PATTERN = re.compile(r".*/upload/\d+/[0-9a-f]{8}-(?P<path>.*)")
URL_PATTERN = re.compile(r"[a-z][a-z0-9]+://")


def file_paths(folder: Path, names: pd.Series) -> list[Path]:
    """Return the paths of the files in a column."""
    paths = []
    for name in names:
        # An uploaded file keeps its new name on the disk.
        is_upload = UPLOAD_PATTERN.fullmatch(name)
        paths.append(folder / (name if is_upload else plain_path(name)))
    return paths


def plain_path(name: str) -> str:
    """Return the path, with forward slashes, that a file's name or address stands for."""
    match = LOCAL_FILE_PATTERN.fullmatch(name) or UPLOAD_PATTERN.fullmatch(name)
    if match:
        name = unquote(match["path"])
    elif URL_PATTERN.match(name):
        name = unquote(urlsplit(name).path)
    return name.replace("\\", "/")
