"""Words for a missing quantity, and several values in a cell."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skshortcut._utils.columns import read_attribute
from skshortcut.datasets._cells import convert_numeric_columns

AGES = np.arange(20.5, 60)


@pytest.mark.parametrize("word", ["Not available", "[Not Reported]", "unknown", "n.a.", "'--"])
@pytest.mark.parametrize("write", [float, str, "{} kg".format])
def test_a_word_for_missing_is_a_blank_among_numbers(word, write):
    attribute = read_attribute([word, *map(write, AGES)], len(AGES) + 1)
    assert_array_equal(attribute.numbers, [np.nan, *AGES])


def test_the_same_holds_among_dates_and_decimal_commas():
    dates = pd.date_range("2024-01-01", periods=20).strftime("%Y-%m-%d")
    attribute = read_attribute([*dates, "not recorded"], 21)
    assert attribute.is_date and attribute.n_missing == 1
    cells = pd.DataFrame({"age": ["missing", *(f"{age}".replace(".", ",") for age in AGES)]})
    assert_array_equal(convert_numeric_columns(cells, [])["age"], [np.nan, *AGES])


def test_among_categories_it_is_one_of_them_and_other_words_are_refused():
    assert read_attribute([0, 1, "unknown"], 3).values == ["0", "1", "unknown"]
    assert read_attribute([*"bcdefghijklmnop", "unknown"], 16).n_missing == 0
    with pytest.raises(ValueError, match="mixes numbers with 'newborn'"):
        read_attribute(["newborn", *AGES], len(AGES) + 1)


@pytest.mark.parametrize(
    "column",
    [
        [["ruler"], ["hair", "ink"]],
        pd.Series([["ruler"], ["hair"]]),
        pd.Series([{"ruler"}, set()]).to_numpy(),
        ["['ruler']", "['hair', 'ink']"],
        ["ruler", '{"choices":["hair","ink"]}'],
    ],
)
def test_lists_of_tags_are_refused(column):
    with pytest.raises(ValueError, match="holds lists"):
        read_attribute(column, 2)
