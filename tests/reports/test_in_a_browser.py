"""The pages as Chromium lays them out, on paper and on a phone."""

import base64
import re

import numpy as np
import pandas as pd
import pytest

from skshortcut import DatasetAudit, MultiLabelAudit, ShortcutAudit, compare_audits

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
SITES = [f"The Teaching Hospital of the Northern Region, no {i:02}" for i in range(40)]
# What is left of each sheet within the page's margins of 16 mm, in CSS pixels.
SHEETS = {"A4": (672, 1001), "Letter": (695, 935)}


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
    written = {
        "audit": audits[0],
        "data": DatasetAudit().fit(None, y, attributes, known["groups"], split=site % 2),
        "comparison": compare_audits(*audits),
        "findings": MultiLabelAudit.from_predictions(scores, Y, attributes, **known),
    }
    for name, result in written.items():
        result.to_html(folder / f"{name}.html")
    return {name: folder / f"{name}.html" for name in written}


def opened(browser, path, width, height):
    page = browser.new_page(viewport={"width": width, "height": height})
    page.goto(path.as_uri())
    return page


@pytest.mark.parametrize("sheet", SHEETS)
@pytest.mark.parametrize("name", ["audit", "comparison", "findings", "data"])
def test_the_first_page_fits_a_sheet_and_no_table_runs_off_it(name, sheet, browser, pages):
    page = opened(browser, pages[name], *SHEETS[sheet])
    page.emulate_media(media="print")
    box = page.locator(".first").bounding_box()
    assert box["y"] + box["height"] <= SHEETS[sheet][1]
    assert page.evaluate("document.documentElement.scrollWidth") <= SHEETS[sheet][0]
    assert page.locator("h2").last.inner_text() == "The next step"


def test_the_grid_puts_flagged_findings_first_and_links_to_their_evidence(browser, pages):
    page = opened(browser, pages["findings"], 1200, 700)
    links = page.locator(".grid a")
    assert links.first.inner_text() == "Pneumothorax" and links.count() == 3
    for link in links.all():
        link.click()
        heading = page.locator(":target")
        assert heading.inner_text() == link.inner_text() and -1 < heading.bounding_box()["y"] < 700


@pytest.mark.parametrize("name", ["audit", "comparison", "findings", "data"])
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
