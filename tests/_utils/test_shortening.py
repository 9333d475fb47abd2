import unicodedata

import pytest

from skshortcut._utils.shortening import shorten_names, text_width

HOSPITAL = "The University Teaching Hospital, {} Campus, Department of Diagnostic Radiology"
JAPANESE = "独立行政法人国立病院機構{}医療センター放射線診断科"


@pytest.mark.parametrize(
    ("text", "width"), [("site", 4), ("東京", 4), ("ｶﾅ", 2), ("e\u0301", 1), ("か\u3099", 2)]
)
def test_width_counts_columns(text, width):
    assert text_width(text) == width


@pytest.mark.parametrize("max_width", [20, 40, 60])
@pytest.mark.parametrize(
    ("template", "parts"),
    [
        (HOSPITAL, ["North", "South"]),
        (JAPANESE, ["東京", "京都", "大阪"]),
        ("{} " + HOSPITAL.format("North"), ["Old", "New"]),
        (HOSPITAL.format("North") + ", room {}", ["1", "11", "21"]),
    ],
)
def test_the_part_that_differs_is_shown(template, parts, max_width):
    short_names = shorten_names(map(template.format, parts), max_width)
    assert len(set(short_names.values())) == len(parts)
    for part in parts:
        assert part in short_names[template.format(part)]


def test_names_that_differ_in_two_places_show_both():
    names = {
        (side, room): f"{HOSPITAL.format(side)} {room}"
        for side in ("East", "West")
        for room in "12"
    }
    short_names = shorten_names(names.values(), 20)
    for (side, room), name in names.items():
        assert side in short_names[name] and short_names[name].endswith(room)


def test_a_whole_name_is_kept_though_another_is_cut_to_look_like_it():
    lookalike = shorten_names([HOSPITAL], 20)[HOSPITAL]
    short_names = shorten_names([HOSPITAL, lookalike, 7], 20)
    assert short_names[lookalike] == lookalike != short_names[HOSPITAL]
    assert short_names["7"] == "7"


def test_an_accent_stays_with_its_letter():
    name = unicodedata.normalize("NFD", "é" * 30)
    assert unicodedata.normalize("NFC", shorten_names([name], 9)[name]) == "éééé…éééé"


def test_any_names_fit_and_stay_distinct_in_any_order(rng):
    for _ in range(60):
        lengths = rng.choice([5, 30, 31], 25)
        alphabet, shares = list("a病 …"), [0.94, 0.02, 0.02, 0.02]
        names = ["".join(rng.choice(alphabet, length, p=shares)) for length in lengths]
        max_width = rng.integers(8, 30)
        short_names = shorten_names(names, max_width)
        assert len(set(short_names.values())) == len(set(names))
        assert max(map(text_width, short_names.values())) <= max_width
        assert all(short_names[name] == name for name in names if text_width(name) <= max_width)
        assert shorten_names(names[::-1], max_width) == short_names
