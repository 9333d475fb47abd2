"""Compiled functions, cached in the user's folder and never inside the installed package."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

_NUMBA_CONFIG: Any = numba.config  # its attributes are set at run time, so mypy sees none


def _cache_folder() -> str:
    """Return a writable folder for compiled code, or "" if there is none."""
    cache_home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    folder = Path(_NUMBA_CONFIG.CACHE_DIR or Path(cache_home, "skshortcut", "numba"))
    try:
        folder = folder.expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):  # a read-only home, or none at all
        return ""
    return str(folder)


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a ``numba.njit`` decorator that releases the GIL and caches the compiled code."""

    def decorate(function: Callable[..., Any]) -> Any:
        # numba reads this setting once, as it decorates. By default it writes beside the source.
        original_setting = _NUMBA_CONFIG.CACHE_DIR
        folder = _cache_folder()
        _NUMBA_CONFIG.CACHE_DIR = folder
        try:
            return numba.njit(function, nogil=True, cache=bool(folder), **options)
        finally:
            _NUMBA_CONFIG.CACHE_DIR = original_setting

    return decorate
