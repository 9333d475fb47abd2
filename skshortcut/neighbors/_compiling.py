"""Compiled functions, cached in the user's folder and never inside the installed package."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

_SETTINGS: Any = numba.config


def _cache_folder() -> str:
    """Return a folder that can be written to, or "" if there is none."""
    home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    try:
        folder = Path(_SETTINGS.CACHE_DIR or Path(home, "skshortcut", "numba")).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):  # a read-only home, or none at all
        return ""
    return str(folder)


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Decorate as ``numba.njit`` does, releasing the GIL."""

    def decorate(function: Callable[..., Any]) -> Any:
        # numba reads this setting once, as it decorates. By default it writes beside the source.
        users, _SETTINGS.CACHE_DIR = _SETTINGS.CACHE_DIR, _cache_folder()
        try:
            return numba.njit(function, nogil=True, cache=bool(_SETTINGS.CACHE_DIR), **options)
        finally:
            _SETTINGS.CACHE_DIR = users

    return decorate
