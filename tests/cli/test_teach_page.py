"""The page of ``teach`` in Chromium. Downloads go to the test's own folder."""

import re
import shutil
from pathlib import Path

import pytest
from teaching import OUT, taught, teach, write_marked_study

pytestmark = pytest.mark.slow

PHONE = {"width": 360, "height": 640}
LAPTOP = {"width": 1100, "height": 600}
on_both_screens = pytest.mark.parametrize(
    "person", [PHONE, LAPTOP], indirect=True, ids=["phone", "laptop"]
)


class Person:
    """Runs the command, and uses its page as a person would."""

    def __init__(self, page, marked):
        self.page = page
        self.marked = marked
        self.cards = page.locator("figure")

    def run_and_open(self, *flags, name="mark"):
        assert teach("--leads", "cues.csv", *flags, name=name) == 0
        self.page.goto((OUT / "questions.html").absolute().as_uri())
        return self.cards.evaluate_all("cards => cards.map(card => card.dataset.key)")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def save(self, folder=OUT):
        with self.page.expect_download() as download:
            self.page.get_by_text("Save the answers").click()
        path = Path(folder, download.value.suggested_filename)
        download.value.save_as(path)
        return path

    def answers(self):
        """The answer under each image, as y, n, s, or a dot for none."""
        captions = self.page.locator("figcaption b").all_inner_texts()
        return "".join("." if text == "no answer yet" else text[0] for text in captions)

    def sees(self, locator):
        """Whether all of an element is in the window, below the header."""
        box = locator.bounding_box()
        top = self.page.locator("header").bounding_box()["height"]
        bottom = self.page.viewport_size["height"]
        return box is not None and top <= box["y"] and box["y"] + box["height"] <= bottom


@pytest.fixture
def person(request, browser, tmp_path, rng, monkeypatch):
    monkeypatch.chdir(tmp_path)
    errors = []
    with browser.new_context(viewport=getattr(request, "param", PHONE), has_touch=True) as context:
        page = context.new_page()
        page.on("pageerror", errors.append)
        yield Person(page, write_marked_study(rng))
    assert errors == []


@on_both_screens
def test_a_key_answers_only_an_image_that_is_on_screen(person):
    page = person.page
    person.run_and_open()
    person.press(*"nnn")

    page.mouse.click(3, 300)  # in the margin
    person.press("y")
    assert person.answers() == "nnny.."

    page.reload()
    assert person.sees(person.cards.nth(4))
    person.press("s")
    assert person.answers() == "nnnys."

    person.save()
    assert not person.sees(person.cards.nth(5))
    person.press("y")
    assert person.answers() == "nnnys." and person.sees(person.cards.nth(5))
    person.press("y")
    assert person.answers() == "nnnysy"

    # With no question left, a key changes nothing until an image is chosen.
    person.press("n")
    page.reload()
    person.press("s")
    assert person.answers() == "nnnysy"
    person.press("ArrowRight", "ArrowRight", "y")
    assert person.answers() == "nynysy"


@on_both_screens
def test_a_double_tap_answers_one_image(person):
    person.run_and_open()
    for index in range(6):
        button = person.cards.nth(index).get_by_role("button", name="Yes")
        button.evaluate("button => button.scrollIntoView({block: 'end'})")
        box = button.bounding_box()
        for _ in range(2):
            person.page.touchscreen.tap(box["x"] + 9, box["y"] + 9)
        assert person.answers() == ("y" * (index + 1)).ljust(6, ".")
        assert button.bounding_box() == box


def test_earlier_answers_and_examples_can_be_seen_and_changed(person):
    example = ("--examples", person.marked.index[0])
    first_keys = person.run_and_open(*example)
    person.press(*"yyyyns")
    person.save()

    # The answers come from the folder, and not from this browser, whose clock is now behind.
    person.page.evaluate("localStorage.clear()")
    person.page.clock.set_fixed_time("2001-01-01")
    keys = person.run_and_open(*example)
    assert person.answers() == "......snyyyyy"
    assert keys[6:] == [*first_keys[5::-1], person.marked.iloc[0]]
    person.cards.nth(7).get_by_role("button", name="Yes").tap()
    person.cards.last.get_by_role("button", name="No").tap()
    person.save()

    person.run_and_open(*example)
    assert taught() == dict.fromkeys(keys[7:12], "yes") | {keys[6]: "skip", keys[12]: "no"}
    assert person.page.locator(".notice:visible").count() == 0


def test_a_removed_example_is_no_longer_a_yes(person):
    person.run_and_open("--examples", *person.marked.index[:2])
    person.press("n")
    person.save()
    keys = person.run_and_open("--examples", person.marked.index[1])
    assert person.answers() == "......ny"
    assert person.marked.iloc[0] in keys[:6] and person.marked.iloc[0] not in taught()


@pytest.mark.parametrize("change", ["folder deleted", "tables deleted", "another cue"])
def test_stored_answers_do_not_return_in_a_new_task(change, person):
    person.run_and_open()
    person.press("n", "n")
    if change != "another cue":
        person.save()
        person.run_and_open()
        person.press("n")
        for path in OUT.glob("*.csv"):
            path.unlink()
    if change == "folder deleted":
        shutil.rmtree(OUT)

    name = "ink" if change == "another cue" else "mark"
    keys = person.run_and_open(name=name)
    assert person.answers() == "......"
    person.press("s")
    person.save()
    person.run_and_open(name=name)
    assert taught() == {keys[0]: "skip"}


@on_both_screens
def test_save_says_where_the_file_is_and_what_to_do_next(person, tmp_path):
    person.run_and_open()
    person.page.get_by_text("Save the answers").click()
    assert person.sees(person.page.get_by_text("no new answers"))

    person.page.reload()
    person.press(*"nnnnnn")
    assert person.page.locator("#unsaved").inner_text() == "6 not saved"
    path = person.save()
    notice = person.page.locator(".notice:visible")
    assert person.sees(notice)
    for words in (path.name, "downloads folder", "“teach”", "run the same command again"):
        assert words in notice.inner_text()
    assert person.page.locator("#unsaved").inner_text() == "0 not saved"
    assert str(tmp_path) not in person.page.content()


def test_a_file_left_in_downloads_is_noticed_and_no_answer_is_lost(person, capsys):
    notice = person.page.locator("#not-received")
    keys = person.run_and_open()
    person.press(*"nnnnnn")
    path = person.save("downloads")

    person.run_and_open()
    pattern = re.search(r"6 of the last page's 6 .* move (\S+)", capsys.readouterr().err)[1]
    assert path.match(pattern)
    assert person.sees(notice) and "(6 in all)" in notice.inner_text()

    # Now all questions have an answer, so only the page can know that a correction is missing.
    person.save()
    person.cards.first.get_by_role("button", name="Skip").tap()
    person.save("downloads")
    person.run_and_open()
    assert "No answer has arrived" not in capsys.readouterr().err
    assert person.sees(notice) and "(1 in all)" in notice.inner_text()

    person.run_and_open("--answers", "downloads")
    assert not notice.is_visible()
    assert taught() == dict.fromkeys(keys, "no") | {keys[0]: "skip"}


def test_answers_can_be_saved_by_a_browser_that_blocks_storage(person):
    person.page.add_init_script("Object.defineProperty(window, 'localStorage', {get() {throw 1}})")
    keys = person.run_and_open()
    assert person.page.locator("#no-storage").is_visible()
    person.cards.first.get_by_role("button", name="No").tap()
    person.save()
    person.run_and_open()
    assert taught() == {keys[0]: "no"}


def test_the_page_fits_a_phone_and_prints_its_answers_whatever_the_name(person):
    name = 'a "定規", </script><i>' + "long" * 20 + " "
    page = person.page
    page.set_viewport_size({"width": 320, "height": 568})
    person.run_and_open(name=name)
    person.press(*"yyns")
    person.save()
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    person.run_and_open(name=name)
    person.press("n")
    assert name.strip() in page.locator("h1").inner_text()

    a4_width = 672
    page.set_viewport_size({"width": a4_width, "height": 1001})
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") <= a4_width
    # Printers leave out background colours, so the answers must be there as text.
    assert person.answers() == "n.....snyy"
    assert page.locator("figcaption:visible").count() == 10
    assert page.locator("button:visible").count() == 0
    assert page.locator("header").evaluate("bar => getComputedStyle(bar).position") == "static"
