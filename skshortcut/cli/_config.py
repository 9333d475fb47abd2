"""A command's flags as a TOML file: read with ``--config``, and written by each run."""

import argparse
import difflib
import tomllib
from pathlib import Path
from typing import Any

import tomli_w

VERSION = 1
_NOT_SETTINGS = ("config", "command", "help", "is_overridden")
_ONNX, _TRANSFORMERS = ".onnx", "transformers/"


def apply_config(parser: argparse.ArgumentParser, path: Path) -> None:
    """Make the file's values the parser's defaults, so that flags still override them."""
    settings = tomllib.loads(path.read_text("utf-8-sig"))
    if str(version := settings.pop("format_version", VERSION)) != str(VERSION):
        raise ValueError(f"it has format version {version}. Upgrade skshortcut to read it.")
    actions = {a.dest: a for a in parser._actions if a.dest not in _NOT_SETTINGS}
    for key, given in settings.items():
        if (action := actions.get(key.replace("-", "_"))) is None:
            close = difflib.get_close_matches(key, actions, 1)
            hint = f" Did you mean {close[0].replace('_', '-')!r}?" if close else ""
            raise ValueError(f"{key!r} is not a setting of {parser.prog}.{hint}")
        try:
            action.default = _anchored(action.dest, _converted(action, given), path.parent)
        except (ValueError, argparse.ArgumentTypeError) as error:
            raise ValueError(f"{key} = {given!r} is not valid: {error}") from error


def _converted(action: Any, given: Any) -> Any:
    """Check a value as argparse checks the same words after a flag."""
    if action.nargs == 0:
        if not isinstance(given, bool):
            raise ValueError("it must be true or false")
        return given
    if isinstance(given, dict):
        given = [f"{key}={value}" for key, value in given.items()]
    words = [str(word) for word in (given if isinstance(given, list) else [given])]
    count = {None: 1, "?": 1, "+": len(words)}.get(action.nargs, action.nargs)
    if len(words) != count:
        raise ValueError(f"it takes {count} value(s)")
    values = list(map(action.type or str, words))
    if action.choices and not set(values) <= set(action.choices):
        raise ValueError(f"it must be among {', '.join(map(str, action.choices))}")
    return values[0] if action.nargs in (None, "?") else values


def _anchored(name: str, value: Any, folder: Path) -> Any:
    """Make a path absolute; a relative one starts from ``folder``."""
    if isinstance(value, Path):
        return (folder / value.expanduser()).absolute()
    if name.endswith("model") and value.lower().endswith(_ONNX):
        return str(_anchored(name, Path(value), folder))
    if name.endswith("model") and value.startswith(_TRANSFORMERS):
        saved = _anchored(name, Path(value.removeprefix(_TRANSFORMERS)), folder)
        return f"{_TRANSFORMERS}{saved}" if saved.is_dir() else value
    return value


def config_text(arguments: argparse.Namespace) -> str:
    """Return the file that repeats this run from any folder."""
    settings: dict[str, Any] = {"format_version": VERSION}
    for name, given in vars(arguments).items():
        if name not in _NOT_SETTINGS and given is not False and given not in (None, "", []):
            value = _anchored(name, given, Path())
            settings[name.replace("_", "-")] = str(value) if isinstance(value, Path) else value
    return f"# skshortcut {arguments.command} --config THIS_FILE\n{tomli_w.dumps(settings)}"
