"""A first page as the commands print it, in the same sentences."""

from collections.abc import Sequence

from skshortcut.reports._english import Row


def page_as_text(page: Row) -> str:
    """Return the headline, the answers, the steps and the cautions of a first page."""
    blocks = [[page["headline"], page["figures"]]]
    for question in page["questions"]:
        blocks.append([question["question"], *_indented(question["sentences"])])
    steps = [f"{number}. {step}" for number, step in enumerate(page["next"], start=1)]
    blocks.append(["What to do next", *_indented(steps)])
    if page.get("new_site"):
        blocks.append(["What to expect elsewhere", *_indented(page["new_site"])])
    if page["cautions"]:
        blocks.append(["Cautions", *_indented(page["cautions"])])
    return "\n\n".join("\n".join(filter(None, lines)) for lines in blocks if lines)


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"  {line}" for line in lines]
