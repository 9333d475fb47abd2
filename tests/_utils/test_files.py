"""Text in a CSV file stays text in a spreadsheet, wherever in the table it is."""

import csv

import pandas as pd
import pytest

from skshortcut._utils.files import write_csv


def written_rows(table, folder):
    write_csv(table, folder / "table.csv")
    with (folder / "table.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("text", ["=1+1", "+ve", "-ve", "@home", " =1+1", "\t=1+1"])
def test_formulas_are_escaped_in_cells_labels_and_the_index_name(text, dtype, tmp_path):
    index = pd.Index([text], dtype=dtype, name=text)
    table = pd.DataFrame({text: [text]}, index=index, dtype=dtype)
    original = table.copy()

    escaped = f"'{text}"
    assert written_rows(table, tmp_path) == [[escaped, escaped], [escaped, escaped]]
    pd.testing.assert_frame_equal(table, original)


def test_formulas_are_escaped_in_every_level_of_a_multiindex(tmp_path):
    index = pd.MultiIndex.from_tuples([("=a", "+b", -1)], names=["=site", "@sex", None])
    columns = pd.MultiIndex.from_tuples([("-c", "=d")], names=["+metric", "-bound"])
    table = pd.DataFrame([[-0.5]], index=index, columns=columns)

    assert written_rows(table, tmp_path) == [
        ["'+metric", "", "", "'-c"],
        ["'-bound", "", "", "'=d"],
        ["'=site", "'@sex", "", ""],
        ["'=a", "'+b", "-1", "-0.5"],
    ]


def test_negative_numbers_and_plain_text_are_not_escaped(tmp_path):
    table = pd.DataFrame({"HER2-": [-0.5, 2.0], -3: ["a=b", None]}, index=[-1, 0])

    assert written_rows(table, tmp_path) == [
        ["", "HER2-", "-3"],
        ["-1", "-0.5", "a=b"],
        ["0", "2.0", ""],
    ]
