"""The parser, and how errors, warnings and signals reach the user."""

import argparse
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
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
from skshortcut.cli._errors import in_flags, prefix_errors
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


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code; 2 means that the input was at fault."""
    parser = argparse.ArgumentParser(
        prog="skshortcut", description="Find the shortcuts that a torch image classifier takes."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        own = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        own.add_argument("--config", type=Path, metavar="FILE.toml", help="flags from a file")
        command.add_arguments(own)
    arguments = parser.parse_args(argv)
    try:
        if arguments.config:
            with prefix_errors(f"--config {arguments.config}"):
                apply_config(commands.choices[arguments.command], arguments.config.expanduser())
            arguments = parser.parse_args(argv)
            alone = parser.parse_args([arguments.command])
            arguments.is_overridden = config_text(arguments) != config_text(alone)
        with _as_a_program():
            return COMMANDS[arguments.command].run(arguments)
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        print(f"skshortcut: {in_flags(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


@contextmanager
def _as_a_program() -> Iterator[None]:
    """Show the library's warnings as plain lines, and clean up after ``kill`` as after Ctrl-C."""
    with ExitStack() as restore:
        restore.enter_context(warnings.catch_warnings())
        usual = warnings.showwarning

        def show(message: Any, category: type[Warning], *where: Any, **more: Any) -> None:
            if issubclass(category, ShortcutWarning):
                print(f"skshortcut: warning: {in_flags(message)}", file=sys.stderr)
            else:
                usual(message, category, *where, **more)

        warnings.showwarning = show
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            restore.callback(signal.signal, signal.SIGTERM, before)
        yield
