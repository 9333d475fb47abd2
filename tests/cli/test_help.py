"""Every command's help starts with an example and the usual flags, and explains every flag."""

import re
import shlex

import pytest

from skshortcut.cli import main
from skshortcut.cli._main import COMMANDS, make_parsers

MAX_USUAL_FLAGS = 15

pytestmark = pytest.mark.parametrize("command", COMMANDS)


@pytest.fixture
def help_text(command, capsys):
    with pytest.raises(SystemExit) as exit_info:
        main([command, "--help"])
    assert exit_info.value.code == 0
    return capsys.readouterr().out


def sections(help_text):
    """Return the indented text under each heading."""
    return dict(re.findall(r"^(\S.*):\n((?:  .*\n)+)", help_text, flags=re.MULTILINE))


def test_examples_and_usual_flags_come_first(command, help_text):
    titles = list(sections(help_text))
    assert titles[:2] == ["examples", "usual flags"]
    assert not {"options", "positional arguments"} & set(titles)

    _, parser_by_command = make_parsers()
    listed = re.findall(r"^  \S+", sections(help_text)["usual flags"], flags=re.MULTILINE)
    assert len(listed) == len(parser_by_command[command].usual_flags) <= MAX_USUAL_FLAGS


def test_every_flag_has_a_sentence(command):
    _, parser_by_command = make_parsers()
    for action in parser_by_command[command]._actions:
        first_sentence = (action.help or "").split(". ")[0]
        assert re.match("[A-Z0-9]", first_sentence), action.dest
        assert len(first_sentence.split()) >= 4, action.dest
        assert action.help.endswith("."), action.dest


def test_every_example_parses(command, help_text):
    parser, _ = make_parsers()
    for example in sections(help_text)["examples"].replace("\\\n", "").splitlines():
        program, *words = shlex.split(example)
        assert program == "skshortcut"
        assert parser.parse_args(words).command == command
