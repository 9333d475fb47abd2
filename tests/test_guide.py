"""Run every snippet of the README and the manual, a page at a time, and compare what it prints.

Training differs a little between processors, so numbers need only be near. With
``SKSHORTCUT_REDRAW=1``, the pages' outputs and figures are replaced by those of this run.
"""

import base64
import doctest
import os
import re
import shlex
import shutil
import textwrap
from pathlib import Path

import guide_files
import pandas as pd
import pytest

from skshortcut.cli import main

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
README = "../README"
REDRAW = bool(os.environ.get("SKSHORTCUT_REDRAW"))

# The pages whose examples read files, and the function that writes those files.
FILES_OF_PAGE = {
    "guide/folder": guide_files.xrays,
    "guide/sites": guide_files.skin_with_a_model,
    "guide/scores": guide_files.chexnet_scores,
    "guide/before-training": guide_files.ultrasound,
    "guide/teaching": guide_files.lesions_with_rulers,
    "guide/repair": guide_files.birds,
    "guide/embeddings": guide_files.skin_in_three_parts,
    "guide/slides": guide_files.lung_slides_with_a_model,
    "reference/regions": guide_files.xrays,
    "reference/sites": guide_files.slides,
}
PAGES_THAT_SHOW_REAL_RESULTS = [page for page in FILES_OF_PAGE if page != "reference/regions"]

# Figures that the pages take from a report, by the start of their description there.
FIGURES_OF_REPORTS = {
    "regions.svg": "Each region&#39;s share of the decision",
    "forest.svg": "Each hospital with its interval",
}
FIRST_PAGE_OF_A_REPORT = "report.png"

BLOCK = re.compile(r"(?<=^```)(python|pycon|console)\n(.*?)(?=^```$)", re.S | re.M)
# A command with its continuation lines, what it prints, and its exit code if that is not 0.
# Experiments take hours, so test_experiments.py runs them at smoke size instead.
COMMAND = re.compile(
    r"^\$ skshortcut (?!reproduce)(?P<arguments>(?:.*\\\n)*.*)\n"
    r"(?P<output>(?:(?!\$ ).*\n)*)"
    r"(?:\$ echo \$\?\n(?P<exit_code>\d)\n)?",
    re.M,
)
NUMBER = re.compile(r"(?<![\w.])-?\d+\.?\d*%?")
ELLIPSIS = "...\n"
LINE_WIDTH = 88
EXIT_CODES_OF_A_FINISHED_RUN = (0, 3, 4, 5)


def all_pages():
    paths = [*DOCS.glob("*.md"), *DOCS.glob("guide/*.md"), *DOCS.glob("reference/*.md")]
    names = [path.relative_to(DOCS).with_suffix("").as_posix() for path in sorted(paths)]
    return [README, *names]


def read(page):
    return (DOCS / f"{page}.md").read_text("utf-8")


def pages_that_need_no_files():
    pages = [page for page in all_pages() if page not in (README, *FILES_OF_PAGE)]
    return [page for page in pages if "```py" in read(page) or COMMAND.search(read(page))]


def numbers_agree(shown, printed):
    """Allow five points of a percentage; otherwise 0.05, a twentieth, or the last decimal."""
    if shown.endswith("%"):
        return abs(float(shown[:-1]) - float(printed.rstrip("%"))) <= 5
    slack = 0.05 * max(1, abs(float(shown)))
    decimals = shown.partition(".")[2]
    if decimals:
        slack = max(slack, 0.1 ** len(decimals))
    return abs(float(shown) - float(printed.rstrip("%"))) <= slack + 1e-9


def is_near(shown, printed):
    if NUMBER.sub("#", shown).split() != NUMBER.sub("#", printed).split():
        return False
    return all(map(numbers_agree, NUMBER.findall(shown), NUMBER.findall(printed)))


def abridged_like(shown, printed):
    """If the page shows only the first paragraphs of an output, keep as many of the real one."""
    if not shown.endswith(ELLIPSIS):
        return printed
    n_paragraphs = shown.count("\n\n") + 1
    return "\n\n".join(printed.strip().split("\n\n")[:n_paragraphs]) + "\n" + ELLIPSIS


class PageRunner:
    """Runs one page's snippets in order. Each method returns its snippet with the new output."""

    def __init__(self, capsys, compare_outputs, variables):
        self.capsys = capsys
        self.compare_outputs = compare_outputs
        self.variables = variables

    def printed(self):
        return re.sub(r" +$", "", self.capsys.readouterr().out, flags=re.M)

    def check(self, source, shown, printed):
        if self.compare_outputs and not REDRAW:
            assert is_near(shown, printed), f"{source}\n{printed}"

    def run_block(self, block):
        language, text = block.groups()
        if language == "python":
            exec(text, self.variables)
        elif language == "pycon":
            examples = doctest.DocTestParser().get_examples(text)
            text = "".join(self.run_example(example) for example in examples)
        else:
            text = COMMAND.sub(self.run_command, text)
        return f"{language}\n{text}"

    def run_example(self, example):
        self.printed()
        exec(compile(example.source, "<page>", "single"), self.variables)
        printed = self.printed()
        self.check(example.source, example.want, printed)
        return ">>> " + "\n... ".join(example.source.splitlines()) + "\n" + printed

    def run_command(self, command):
        arguments = command["arguments"]
        self.printed()
        exit_code = main(shlex.split(arguments.replace("\\\n", "")))
        assert exit_code in EXIT_CODES_OF_A_FINISHED_RUN, self.capsys.readouterr().err
        printed = abridged_like(command["output"], self.printed())
        self.check(arguments, command["output"], printed)
        if self.compare_outputs and not REDRAW:
            assert exit_code == int(command["exit_code"] or 0)

        lines = [textwrap.fill(line, width=LINE_WIDTH) + "\n" for line in printed.splitlines()]
        text = f"$ skshortcut {arguments}\n" + "".join(lines)
        if exit_code != 0:
            text += f"$ echo $?\n{exit_code}\n"
        return text


def copy_figure(name, request):
    """Copy a figure that a page's example has just drawn into the manual."""
    target = DOCS / "_static/guide" / name
    report = Path("audit/report.html").resolve()
    if name in FIGURES_OF_REPORTS:
        image = rf'<img alt="{FIGURES_OF_REPORTS[name]}[^"]*" src="[^,]*,([^"]*)"'
        target.write_bytes(base64.b64decode(re.search(image, report.read_text("utf-8"))[1]))
    elif name == FIRST_PAGE_OF_A_REPORT:
        tab = request.getfixturevalue("browser").new_page(viewport={"width": 1000, "height": 900})
        tab.goto(report.as_uri())
        tab.locator(".first").screenshot(path=target)
    else:
        shutil.copy(name, target)


@pytest.fixture
def run_page(tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    variables = {}

    def run(page, compare_outputs=True):
        text = BLOCK.sub(PageRunner(capsys, compare_outputs, variables).run_block, read(page))
        if REDRAW and compare_outputs:
            (DOCS / f"{page}.md").write_text(text, "utf-8")
            for name in re.findall(r"\.\./_static/guide/([\w.-]+)", text):
                copy_figure(name, request)

    return run


@pytest.mark.slow
@pytest.mark.parametrize("page", pages_that_need_no_files())
def test_a_page_that_needs_no_files(page, run_page):
    run_page(page)
    if page == "guide/layers":
        run_page(README)  # its one line of Python uses this page's features


@pytest.mark.slow
@pytest.mark.parametrize("page", FILES_OF_PAGE)
def test_a_page_runs_on_stand_in_files(page, run_page):
    FILES_OF_PAGE[page](real=False)
    run_page(page, compare_outputs=False)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES_THAT_SHOW_REAL_RESULTS)
def test_a_page_shows_what_the_real_data_give(page, run_page):
    FILES_OF_PAGE[page](real=True)
    run_page(page)


@pytest.mark.parametrize(
    ("shown", "printed", "agrees"),
    [
        ("auc 0.75", "auc  0.71", True),
        ("auc 0.75", "auc 0.69", False),
        ("0.5", "0.6", True),
        ("0.5", "0.7", False),
        ("100%", "94%", False),
        ("epoch 1", "epoch 2", False),
        ("'conv1'", "'conv2'", False),
    ],
)
def test_an_output_must_be_near_the_pages(shown, printed, agrees):
    assert is_near(shown, printed) == agrees


def test_the_readme_shows_the_guides_folder_command():
    arguments = COMMAND.search(read("guide/folder"))["arguments"]
    assert f"skshortcut {arguments}" in read(README)


def test_every_flag_in_the_manual_exists(capsys):
    for command in ("audit", "audit-data", "discover", "teach", "repair", "compare", "reproduce"):
        with pytest.raises(SystemExit):
            main([command, "--help"])
    flags = set(re.findall(r"--[\w-]+", capsys.readouterr().out))
    for page in all_pages():
        mentioned = set(re.findall(r"`(--[a-z][\w-]+)", read(page)))
        assert mentioned <= flags, page


def test_the_manual_counts_the_stored_claims():
    page = read("reference/reproductions")
    rows = re.findall(r"^\| `([\w-]+)` \|.*\| (\d+) of (\d+) \|$", page, re.M)
    shown = {name: (int(held), int(total)) for name, held, total in rows}
    stored = {}
    for path in (ROOT / "examples/reproductions/results").glob("*/claims.csv"):
        if path.parent.name.startswith(("boland", "murali")):
            outcomes = pd.read_csv(path)["held"]
            stored[path.parent.name] = (outcomes.sum(), len(outcomes))
    assert shown == stored
    held, total = map(sum, zip(*stored.values(), strict=True))
    assert f"{held} of the papers' {total} claims hold" in page
