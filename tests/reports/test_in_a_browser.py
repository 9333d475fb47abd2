"""The pages as Chromium lays them out, on paper and on a phone."""

import base64
import re

import numpy as np
import pandas as pd
import pytest

from skshortcut import DatasetAudit, MultiLabelAudit, ShortcutAudit, compare_audits

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
SITES = [f"The Teaching Hospital of the Northern Region, no {i:02}" for i in range(40)]
PAGES = ["audit", "open", "comparison", "findings", "data"]
# What is left of each sheet within the page's margins of 16 mm, in CSS pixels.
SHEETS = {"A4": (672, 1001), "Letter": (695, 935)}
MAX_SHARE_OF_A_SHEET = 0.9  # which leaves room for a reader's wider font


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """Reports that have much to say: long names, several flags, and cautions."""
    rng, folder, n = np.random.default_rng(0), tmp_path_factory.mktemp("pages"), 8000
    y, site = np.arange(n) % 2, rng.choice(40, n, p=np.r_[[0.98 / 39] * 39, 0.02])
    source = np.where(rng.random(n) < 0.93, y, 1 - y)
    attributes = {"site": np.array(SITES)[site], "source": source, "age": rng.normal(60, 9, n)}
    sound = 2 * y - 1 + rng.normal(size=n)
    used = np.where(site == 39, -sound, sound + 2 * source - 1)
    known = {"groups": np.arange(n) // 2, "groups_train": [0], "covariates": {"stage": site % 3}}
    audits = [ShortcutAudit.from_predictions(s, y, attributes, **known) for s in (used, sound)]
    scores = pd.DataFrame({"Edema": sound, "Effusion": sound - 9, "Pneumothorax": used})
    Y = pd.DataFrame(dict.fromkeys(scores, y))
    cues = {f"a cue with quite a long name, {i}": rng.integers(2, size=n) for i in range(9)}
    seven_lose = np.where(site < 7, sound - 1.6 * y, sound + y)
    few = slice(0, 900)
    written = {
        "audit": audits[0],
        "open": ShortcutAudit.from_predictions(
            (sound + 0.5 * source - 2)[few], y[few], {k: v[few] for k, v in attributes.items()}
        ),
        "data": DatasetAudit().fit(None, y, attributes, known["groups"], split=site % 2),
        "comparison": compare_audits(
            audits[1], ShortcutAudit.from_predictions(seven_lose, y, attributes, **known)
        ),
        "findings": MultiLabelAudit.from_predictions(
            scores, Y, cues | {"source": source}, label_noise=0, **known
        ),
    }
    for name, result in written.items():
        result.to_html(folder / f"{name}.html")
    return {name: folder / f"{name}.html" for name in written}


def opened(browser, path, width, height):
    page = browser.new_page(viewport={"width": width, "height": height})
    page.goto(path.as_uri())
    return page


@pytest.mark.parametrize("sheet", SHEETS)
@pytest.mark.parametrize("name", PAGES)
def test_the_first_page_fits_a_sheet_and_no_table_runs_off_it(name, sheet, browser, pages):
    page = opened(browser, pages[name], *SHEETS[sheet])
    page.emulate_media(media="print")
    box = page.locator(".first").bounding_box()
    assert box["y"] + box["height"] <= MAX_SHARE_OF_A_SHEET * SHEETS[sheet][1]
    assert page.evaluate("document.documentElement.scrollWidth") <= SHEETS[sheet][0]
    assert page.locator("h2").last.inner_text() == "The next step"


def test_a_grid_of_many_cues_keeps_its_reasons_and_every_column_in_print(browser, pages):
    width, height = SHEETS["A4"]
    page = opened(browser, pages["findings"], width, height)
    page.emulate_media(media="print")
    assert "its AUC rests on source" in page.locator(".why").first.inner_text()
    headings = page.locator(".verdicts thead th:not(:first-child)")
    assert headings.count() == 10 and "source" in headings.all_inner_texts()
    for cell in [*headings.all(), *page.locator(".grid td").all()]:
        box = cell.bounding_box()
        assert box["x"] + box["width"] <= width


def test_a_findings_reason_can_be_read_on_a_phone_without_scrolling(browser, pages):
    page = opened(browser, pages["findings"], 360, 700)
    for reason in page.locator(".why span").all():
        box = reason.bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= 360


def test_the_grid_puts_flagged_findings_first_and_links_to_their_evidence(browser, pages):
    page = opened(browser, pages["findings"], 1200, 700)
    links = page.locator(".grid a")
    assert links.first.inner_text() == "Pneumothorax" and links.count() == 3
    for link in links.all():
        link.click()
        heading = page.locator(":target")
        assert heading.inner_text() == link.inner_text() and -1 < heading.bounding_box()["y"] < 700


@pytest.mark.parametrize("name", PAGES)
def test_row_names_stay_visible_on_a_phone(name, browser, pages):
    page = opened(browser, pages[name], 360, 700)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    n_moved = 0
    for table in page.locator(".scroll:has(tbody th)").all():
        n_moved += table.evaluate("box => (box.scrollLeft = 1000, box.scrollLeft > 0)")
        box = table.locator("tbody th").first.bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] < 240
    assert n_moved


def test_the_figure_shows_the_flagged_site_though_it_is_the_rarest_of_40(browser, pages):
    sources = re.findall(
        r'alt="By site[^"]*" src="[^,]*,([^"]*)', pages["audit"].read_text("utf-8")
    )
    page = browser.new_page()
    page.set_content(base64.b64decode(sources[0]).decode())
    frame, name = page.locator("svg").bounding_box(), page.get_by_text("no 39").first.bounding_box()
    assert frame["x"] <= name["x"] < name["x"] + name["width"] < frame["x"] + frame["width"]
