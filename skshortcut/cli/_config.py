"""A command's flags as a TOML file, which each run writes and ``--config`` reads."""

import argparse
import difflib
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from skshortcut.cli._flags import TRANSFORMERS_PREFIX, is_onnx_file

FORMAT_VERSION = 1

# The entries of the parsed arguments that say how a command was called, and not what it is to do.
NOT_SETTINGS = ("config", "command", "help", "overrides_config")

# These settings are text that may hold a path.
MODEL_SETTINGS = ("model", "other_model")

# The first line of a config that a command wrote.
HEADER = "# skshortcut {command} --config THIS_FILE"


def apply_config(
    parser: argparse.ArgumentParser,
    path: Path,
    parser_by_command: Mapping[str, argparse.ArgumentParser] | None = None,
) -> None:
    """Make the file's values the parser's defaults, so that flags still override them.

    If another of the commands wrote the file, only the settings that the two share are taken, and
    never ``out``.
    """
    text = path.read_text("utf-8-sig")
    settings = tomllib.loads(text)
    version = settings.pop("format_version", FORMAT_VERSION)
    if str(version) != str(FORMAT_VERSION):
        raise ValueError(f"it has format version {version}. Upgrade skshortcut to read it.")

    actions = _actions(parser)
    header = re.match(HEADER.format(command=r"(\S+)"), text)
    writing_command = header[1] if header else ""
    writers_parser = (parser_by_command or {}).get(writing_command, parser)
    ignored = set()
    if writers_parser is not parser:
        unshared_settings = _actions(writers_parser).keys() - actions.keys()
        ignored = {"out", *unshared_settings}

    for key, setting in settings.items():
        name = key.replace("-", "_")
        if name in ignored:
            continue
        if name not in actions:
            message = f"{key!r} is not a setting of {parser.prog}."
            similar_names = difflib.get_close_matches(key, actions, n=1)
            if similar_names:
                message += f" Did you mean {similar_names[0].replace('_', '-')!r}?"
            raise ValueError(message)
        try:
            value = _parse_setting(actions[name], setting)
        except (ValueError, argparse.ArgumentTypeError) as error:
            raise ValueError(f"{key} = {setting!r} is not valid: {error}") from error
        actions[name].default = _with_absolute_path(name, value, path.parent)


def _actions(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    """Return a command's flags by their names. argparse has no public way to list them."""
    return {action.dest: action for action in parser._actions if action.dest not in NOT_SETTINGS}


def _parse_setting(action: Any, setting: Any) -> Any:
    """Convert and check a value as argparse would the same words after the flag.

    The words are not handed to argparse itself, which would take one such as ``-1=0`` for a flag.
    """
    is_switch = action.nargs == 0
    if is_switch:
        if not isinstance(setting, bool):
            raise ValueError("it must be true or false")
        return setting

    if isinstance(setting, dict):
        words = [f"{key}={value}" for key, value in setting.items()]
    elif isinstance(setting, list):
        words = [str(value) for value in setting]
    else:
        words = [str(setting)]

    takes_one = action.nargs in (None, "?")
    n_expected = 1 if takes_one else action.nargs
    if n_expected != "+" and len(words) != n_expected:
        raise ValueError(f"it takes {n_expected} value(s)")

    convert = action.type or str
    values = [convert(word) for word in words]
    if action.choices and any(value not in action.choices for value in values):
        raise ValueError(f"it must be among {', '.join(map(str, action.choices))}")
    return values[0] if takes_one else values


def _absolute(path: Path | str, folder: Path) -> Path:
    return (folder / Path(path).expanduser()).absolute()


def _with_absolute_path(name: str, value: Any, folder: Path) -> Any:
    """Return a setting with any path in it made absolute; a relative one starts from ``folder``."""
    if isinstance(value, Path):
        return _absolute(value, folder)
    if name not in MODEL_SETTINGS:
        return value
    if is_onnx_file(value):
        return str(_absolute(value, folder))
    if value.startswith(TRANSFORMERS_PREFIX):
        # As in transformers, a name is a folder if there is one, and otherwise a name on the hub.
        model_folder = _absolute(value.removeprefix(TRANSFORMERS_PREFIX), folder)
        if model_folder.is_dir():
            return f"{TRANSFORMERS_PREFIX}{model_folder}"
    return value


def config_text(arguments: argparse.Namespace) -> str:
    """Return the text of a config that repeats this run from any folder."""
    settings: dict[str, Any] = {"format_version": FORMAT_VERSION}
    for name, value in vars(arguments).items():
        is_unset = value is False or value in (None, "", [])  # The number 0 is a real setting.
        if is_unset or name in NOT_SETTINGS:
            continue
        setting = _with_absolute_path(name, value, Path.cwd())
        settings[name.replace("_", "-")] = str(setting) if isinstance(setting, Path) else setting
    return f"{HEADER.format(command=arguments.command)}\n{tomli_w.dumps(settings)}"
