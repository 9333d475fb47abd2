"""The parser, and how errors end the program."""

import argparse
import sys
from collections.abc import Sequence

from skshortcut.cli import _audit, _demo, _reproduce

COMMANDS = {"demo": _demo, "reproduce": _reproduce, "audit": _audit}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code; 2 means that the input was at fault."""
    parser = argparse.ArgumentParser(
        prog="skshortcut", description="Find the shortcuts that a torch image classifier takes."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        command.add_arguments(
            commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        )
    arguments = parser.parse_args(argv)
    try:
        return COMMANDS[arguments.command].run(arguments)
    except (ValueError, OSError, ImportError, MemoryError) as error:
        print(f"skshortcut: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
