"""A parser whose help starts with examples and the usual flags, and groups the other flags."""

import argparse
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

# Adds one flag, and takes what ``ArgumentParser.add_argument`` takes.
AddFlag = Callable[..., argparse.Action]

# The width of argparse's own text in a terminal of 80 columns.
TEXT_WIDTH = 78


class CommandParser(argparse.ArgumentParser):
    """The parser of one command. Call :meth:`introduce`, and then add flags with :meth:`group`."""

    def __init__(self, **options: Any) -> None:
        # The default formatter would join the lines of the examples. ``--help`` is added later, so
        # that it is listed last.
        super().__init__(
            formatter_class=argparse.RawDescriptionHelpFormatter, add_help=False, **options
        )
        self.usual_flags: Sequence[str] = ()
        self._usual_group = self.add_argument_group("usual flags")
        self._group_by_title: dict[str, Any] = {}

    def introduce(
        self,
        *,
        examples: Sequence[str],
        usual_flags: Sequence[str],
        positional: str = "[FOLDER]",
        notes: str = "",
    ) -> None:
        """Set the text that surrounds the flags in the help.

        Parameters
        ----------
        examples : sequence of str
            Command lines, without ``skshortcut`` and the command's name. A line break in one is
            shown as a shell's line continuation.
        usual_flags : sequence of str
            The flags and positional arguments to list first, such as ``"--model"``.
        positional : str, default="[FOLDER]"
            The positional arguments, as the usage line shows them.
        notes : str, default=""
            A paragraph that follows the flags, such as the exit codes.
        """
        self.usage = " ".join(filter(None, ["%(prog)s", positional, "[flags]"]))
        self.usual_flags = usual_flags
        self.epilog = textwrap.fill(notes, TEXT_WIDTH, break_on_hyphens=False)

        lines = [textwrap.fill(self.description or "", TEXT_WIDTH), "", "examples:"]
        for example in examples:
            continued = example.replace("\n", " \\\n      ")
            lines.append(f"  {self.prog} {continued}".rstrip())
        self.description = "\n".join(lines)

    def group(self, title: str) -> AddFlag:
        """Return a function that adds a flag under this title, or among the usual flags."""
        if title not in self._group_by_title:
            self._group_by_title[title] = self.add_argument_group(title)

        def add(flag: str, *other_spellings: str, **options: Any) -> argparse.Action:
            group = self._usual_group if flag in self.usual_flags else self._group_by_title[title]
            return group.add_argument(flag, *other_spellings, **options)

        return add
