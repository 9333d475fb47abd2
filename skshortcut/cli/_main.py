"""The parser, and how errors, warnings and signals reach the user."""

import argparse
import io
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from skshortcut.cli import (
    _audit,
    _audit_data,
    _compare,
    _demo,
    _discover,
    _repair,
    _reproduce,
    _teach,
)
from skshortcut.cli._config import apply_config, config_text
from skshortcut.cli._errors import INPUT_ERRORS, in_flags, prefix_errors
from skshortcut.cli._folder import name_folder_columns
from skshortcut.cli._help import CommandParser
from skshortcut.exceptions import ShortcutWarning

COMMANDS = {
    "demo": _demo,
    "audit-data": _audit_data,
    "audit": _audit,
    "discover": _discover,
    "teach": _teach,
    "repair": _repair,
    "compare": _compare,
    "reproduce": _reproduce,
}

EXIT_BAD_INPUT = 2  # as argparse exits
EXIT_INTERRUPTED = 128 + signal.SIGINT  # as shells report Ctrl-C


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code; 2 means that the input was at fault."""
    try:
        with _printing_any_text(), _warnings_as_plain_lines(), _kill_as_interrupt():
            arguments = _parse_arguments(argv)
            name_folder_columns(arguments)
            return COMMANDS[arguments.command].run(arguments)
    except INPUT_ERRORS as error:
        print(f"skshortcut: {in_flags(error)}", file=sys.stderr)
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


def make_parsers() -> tuple[argparse.ArgumentParser, dict[str, CommandParser]]:
    """Return the program's parser, and the parser of each command by its name."""
    parser = argparse.ArgumentParser(
        prog="skshortcut",
        description="Find out whether an image classifier relies on a shortcut, and repair it.",
        epilog="To see it work, run: skshortcut demo. For a command's examples and flags, run: "
        "skshortcut COMMAND --help.",
    )
    subparsers = parser.add_subparsers(
        title="commands",
        dest="command",
        metavar="COMMAND",
        required=True,
        parser_class=CommandParser,
    )
    for name, command in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        add = subparser.group("other flags")
        add(
            "--config",
            type=Path,
            metavar="FILE.toml",
            help="Take the flags from a file, such as the config.toml that an earlier run wrote. "
            "Flags on the command line override it.",
        )
        add("-h", "--help", action="help", help="Show this help and exit.")
    return parser, subparsers.choices


def _parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """Read the command line, with the settings of its ``--config`` as the defaults."""
    parser, parser_by_command = make_parsers()
    arguments = parser.parse_args(argv)
    if arguments.config is None:
        return arguments

    subparser = parser_by_command[arguments.command]
    with prefix_errors(f"--config {arguments.config}"):
        apply_config(subparser, arguments.config.expanduser(), parser_by_command)
    from_config_alone = parser.parse_args([arguments.command])

    # Images that are named on the command line replace the config's, in either form.
    if getattr(arguments, "folder", None):
        subparser.set_defaults(table=None, root=None)
    if getattr(arguments, "table", None):
        subparser.set_defaults(folder=None)
    arguments = parser.parse_args(argv)
    # A run that overrides nothing may keep its config as it is; see ``Output``.
    arguments.overrides_config = config_text(arguments) != config_text(from_config_alone)
    return arguments


@contextmanager
def _printing_any_text() -> Iterator[None]:
    """Escape the characters that the output's encoding lacks, as Python does for ``stderr``.

    On Windows, output that goes to a file or a pipe has an encoding of 256 characters.
    """
    stdout = sys.stdout
    if not isinstance(stdout, io.TextIOWrapper):
        yield  # It keeps text as text, as a notebook's does.
        return
    previous_errors = stdout.errors
    stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    finally:
        stdout.reconfigure(errors=previous_errors)


@contextmanager
def _warnings_as_plain_lines() -> Iterator[None]:
    """Show this library's warnings in terms of flags, and without a file and a line number."""
    with warnings.catch_warnings():
        show_as_usual = warnings.showwarning

        def show(message: Any, category: type[Warning], *args: Any, **kwargs: Any) -> None:
            if issubclass(category, ShortcutWarning):
                print(f"skshortcut: warning: {in_flags(message)}", file=sys.stderr)
            else:
                show_as_usual(message, category, *args, **kwargs)

        warnings.showwarning = show
        yield


@contextmanager
def _kill_as_interrupt() -> Iterator[None]:
    """Make ``kill`` raise ``KeyboardInterrupt``, so that a run cleans up as it does on Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():
        yield  # Python lets only the main thread handle signals.
        return
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
