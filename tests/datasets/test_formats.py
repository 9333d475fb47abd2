"""Tables as pandas, openpyxl and pyarrow write them."""

import sys

import numpy as np
import pandas as pd
import pytest
from files import write_image

from skshortcut._utils.limits import LIMITS
from skshortcut.datasets import load_image_table
from skshortcut.exceptions import InputError
from skshortcut.images import UnreadableFilesError

openpyxl, pyarrow = map(pytest.importorskip, ("openpyxl", "pyarrow.parquet"))

TABLE = pd.DataFrame(
    {
        "site": ["Köln", "Köln", "NA"],
        "file": ["a.png", "b.png", "c.png"],
        "label": [False, True, True],
        "patient": ["007", "7", "7"],
        "age": np.array([61.5, np.nan, 40], "f4"),
        "day": pd.to_datetime(["2024-01-31", "2024-02-01", "2024-02-02"]),
    }
)


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in TABLE["file"]:
        write_image(tmp_path / name, np.full((4, 5), 99, np.uint8))
    return lambda path, **options: load_image_table(
        path, image="file", label="label", group="patient", **options
    )


def write_sheets(path, **tables):
    with pd.ExcelWriter(path) as file:
        for name, table in tables.items():
            table.to_excel(file, sheet_name=name, startrow=2, startcol=1, index=False)


WRITERS = {
    "plain.csv": TABLE.to_csv,
    "plain.xlsx": TABLE.to_excel,
    "merged cells.xlsx": TABLE.set_index(["site", "patient", "file"]).to_excel,
    "among notes.xlsx": lambda path: write_sheets(
        path, notes=pd.DataFrame({"file": ["a name"]}), data=TABLE, empty=pd.DataFrame()
    ),
    "plain.parquet": TABLE.to_parquet,
    "indexed.parquet": TABLE.set_index("file").to_parquet,
    "filtered.parquet": TABLE.set_axis([9, 2, 2]).to_parquet,
    "other types.PARQUET": TABLE.assign(
        site=TABLE["site"].astype("category"),
        file=TABLE["file"].str.encode("utf-8"),
        label=[0.0, 1.0, 1.0],
        embedding=list(np.eye(3)),
        record=[{"a": 1}] * 3,
    ).to_parquet,
    "twice.csv": pd.concat([TABLE, TABLE[["patient"]], 1.0 * TABLE[["label"]]], axis=1).to_csv,
    "twice.xlsx": pd.concat([TABLE, TABLE], axis=1).to_excel,
}


@pytest.mark.parametrize("name", WRITERS)
def test_one_table_in_every_format(name, load):
    WRITERS[name](name)
    data = load(name)
    assert data.y.tolist() == [0, 1, 1] and data.groups.tolist() == ["007", "7", "7"]
    assert [path.name for path in data.X.paths] == TABLE["file"].tolist()
    assert data.frame["site"].tolist() == TABLE["site"].tolist()
    assert data.frame["day"].tolist() == ["2024-01-31", "2024-02-01", "2024-02-02"]
    np.testing.assert_array_equal(data.frame["age"], TABLE["age"])


def test_a_second_column_of_one_name_is_kept_if_it_differs(load):
    pd.concat([TABLE, TABLE[["age"]] + 1], axis=1).to_csv("t.csv")
    assert load("t.csv").frame.loc[0, ["age", "age.1"]].tolist() == [61.5, 62.5]
    with pytest.raises(InputError, match="2 columns named 'age', which differ in lines 2, 4"):
        load("t.csv", columns=["age"])


def test_long_identifiers_stay_whole_in_parquet_and_are_refused_once_rounded(load):
    table = TABLE.assign(patient=10**17 + np.arange(3))
    table.to_parquet("t.parquet"), table.to_excel("t.xlsx")
    assert load("t.parquet").groups.tolist() == [f"{10**17 + i}" for i in range(3)]
    table.astype({"patient": float}).to_parquet("t.parquet")
    for name in ("t.xlsx", "t.parquet"):
        with pytest.raises(ValueError, match="rounded"):
            load(name)


@pytest.mark.parametrize(
    ("label", "message"),
    [("=1+0", "formulas"), ("#N/A", "'label' .*is empty")],
)
def test_cells_without_a_value(label, message, load):
    book = openpyxl.Workbook()
    for row in (["file", "label", "patient"], ["a.png", label, 1]):
        book.active.append(row)
    book.save("t.xlsx")
    with pytest.raises(InputError, match=message):
        load("t.xlsx")


def test_a_workbooks_errors_give_its_rows_and_sheets(load):
    write_sheets("t.xlsx", data=TABLE.assign(label=[0, None, 1]))
    with pytest.raises(InputError, match=r"blank in 1 rows \(lines 5\)"):
        load("t.xlsx")
    write_sheets("t.xlsx", train=TABLE[:1], test=TABLE[1:])
    with pytest.raises(InputError, match="sheets 'train', 'test'"):
        load("t.xlsx")


@pytest.mark.parametrize(
    ("name", "module", "limit"),
    [
        ("plain.xlsx", "openpyxl", "characters in a table"),
        ("plain.parquet", "pyarrow.dataset", "rows in a table"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(name, module, limit, load, tmp_path, monkeypatch):
    WRITERS[name](path := tmp_path / name)
    whole = path.read_bytes()
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="past the limit"):
        patch.setitem(LIMITS, limit, len(whole) if module == "openpyxl" else 2)
        load(name)
    for content in (b"", whole[: len(whole) // 2], b"file,label,patient"):
        path.write_bytes(content)
        with pytest.raises(InputError, match=f"{name} is empty or damaged"):
            load(name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=f"pip install {module.partition('.')[0]}$"):
        load(name)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("cell", "fault"),
    [(None, "line 3: the cell is blank"), ("n/a", "line 3"), ("gone.png", "gone.png: missing")],
)
def test_masks_are_on_any_scale_and_absent_only_on_request(cell, fault, load, tmp_path):
    inside = np.eye(4, 5)
    write_image(tmp_path / "m.png", inside.astype("u1"))
    write_image(tmp_path / "m.tif", 255 * inside.astype("f4"))
    TABLE.assign(lung=["m.png", cell, "m.tif"]).to_csv("t.csv")
    with pytest.raises(UnreadableFilesError, match=f"(?s)column 'lung'.*{fault}"):
        load("t.csv", mask="lung")
    with pytest.warns(UserWarning, match="1 masks of column 'lung'"):
        masks = load("t.csv", mask="lung", on_error="skip").masks
    np.testing.assert_array_equal(masks.first(3).pixels[:, 0], [inside, 0 * inside, inside])
    TABLE.assign(lung=cell).to_csv("t.csv")
    with pytest.raises(UnreadableFilesError, match="3 of 3"):
        load("t.csv", mask="lung", on_error="skip")
