"""Every kind of file that the library reads: cut, corrupted, too large, or hiding a pickle."""

import gzip
import pickle
import struct
import warnings
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from files import write_dicom, write_image
from numpy.testing import assert_equal

from skshortcut import LayerFeatures
from skshortcut._utils.limits import LIMITS
from skshortcut.datasets import load_npz
from skshortcut.datasets._table import read_table
from skshortcut.images import read_image
from skshortcut.models import load_weights

GREY = np.random.default_rng(0).integers(256, size=(12, 10), dtype=np.uint8)
WEIGHTS = {"weight": torch.arange(120.0).reshape(10, 12), "bias": torch.ones(10)}
TABLE = "file,label\n" + "".join(f"{i}.png,{i % 2}\n" for i in range(40))


def write_nifti(path):
    nibabel = pytest.importorskip("nibabel")
    nibabel.save(nibabel.Nifti1Image(GREY.reshape(4, 3, 10), np.eye(4)), path)


def write_deep_colour(path):
    import cv2

    cv2.imwrite(str(path), GREY.reshape(4, 10, 3).astype("u2") * 251)


def write_safetensors(path):
    pytest.importorskip("safetensors.torch").save_file(WEIGHTS, path)


def read_weights(path):
    return [w.tolist() for w in load_weights(torch.nn.Linear(12, 10), path).parameters()]


def read_arrays(path):
    data = load_npz(path)
    return data.X, data.y


def read_rows(path):
    return read_table(path, ["file", "label"]).to_numpy().tolist()


def read_features(path):
    return np.array(LayerFeatures.load(path))


# How each is written and read, and whether its format has checksums.
KINDS = {
    "a.png": (lambda path: write_image(path, GREY), read_image, True),
    "deep.png": (write_deep_colour, read_image, True),
    "a.jpg": (lambda path: write_image(path, GREY), read_image, False),
    "a.tif": (lambda path: write_image(path, GREY), read_image, False),
    "a.dcm": (lambda path: write_dicom(path, GREY), read_image, False),
    "rle.dcm": (lambda path: write_dicom(path, GREY, compress=True), read_image, False),
    "a.nii": (write_nifti, read_image, False),
    "a.nii.gz": (write_nifti, read_image, True),
    "a.csv.gz": (lambda path: path.write_bytes(gzip.compress(TABLE.encode())), read_rows, True),
    "a.npz": (lambda path: np.savez(path, x_train=GREY, y_train=GREY[:, 0]), read_arrays, True),
    "packed.npz": (
        lambda path: np.savez_compressed(path, x_train=GREY, y_train=GREY[:, 0]),
        read_arrays,
        True,
    ),
    "a.pt": (lambda path: torch.save(WEIGHTS, path), read_weights, True),
    "a.safetensors": (write_safetensors, read_weights, False),
    "a.feats": (lambda path: LayerFeatures({"a": GREY}).save(path), read_features, True),
}


def outcome(read, path):
    """What was read, or None after an error that names the file."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return read(path)
    except ValueError as error:
        assert path.name in str(error) or "checkpoint" in str(error)
        return None


@pytest.mark.parametrize("name", KINDS)
def test_damage_gives_an_error_that_names_the_file_or_changes_nothing(name, tmp_path, rng):
    write, read, has_checksums = KINDS[name]
    write(path := tmp_path / name)
    whole, expected, n_refused = path.read_bytes(), read(path), 0
    for at in [0, 1, len(whole) - 1, *rng.integers(len(whole), size=120)]:
        flipped = whole[:at] + bytes([whole[at] ^ 1 << rng.integers(8)]) + whole[at + 1 :]
        for content, must_match in ((whole[:at], True), (flipped, has_checksums)):
            path.write_bytes(content)
            found = outcome(read, path)
            n_refused += found is None
            if found is not None and must_match:
                assert_equal(found, expected)
    assert n_refused > 110


@pytest.mark.slow
def test_a_cut_table_keeps_its_whole_rows_or_is_refused(tmp_path):
    (path := tmp_path / "a.csv").write_text(TABLE)
    rows = read_rows(path)
    for at in range(len(TABLE)):
        path.write_text(TABLE[:at])
        found = outcome(read_rows, path)
        # A label that was cut off is blank, and blank labels are refused later.
        assert found is None or found[-1][1] == "" or found == rows[: len(found)]


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("read", [read_image, read_rows, read_arrays, read_weights, read_features])
def test_nothing_is_unpickled(read, tmp_path):
    trap = Trap(sprung := tmp_path / "sprung")
    (tmp_path / "bare.npz").write_bytes(pickle.dumps(trap))
    np.savez(tmp_path / "inside.npz", x_train=np.array([trap]), y_train=[0])
    torch.save(WEIGHTS | {"trap": trap}, tmp_path / "inside.pt")
    for name in ("bare.npz", "inside.npz", "inside.pt"):
        assert outcome(read, tmp_path / name) is None
    assert not sprung.exists()
    pickle.loads(pickle.dumps(trap))
    assert sprung.exists()


def test_a_header_that_claims_too_many_pixels_is_refused(tmp_path):
    png = write_image(tmp_path / "a.png", GREY).read_bytes()
    header = png[12:16] + struct.pack(">II", 50_000, 50_000) + png[24:29]
    (tmp_path / "a.png").write_bytes(png[:12] + header + zlib.crc32(header).to_bytes(4) + png[33:])
    write_dicom(tmp_path / "a.dcm", GREY, Rows=50_000, Columns=50_000)
    write_nifti(nifti := tmp_path / "a.nii")
    content = nifti.read_bytes()
    nifti.write_bytes(content[:42] + struct.pack("=3h", 1000, 1000, 1000) + content[48:])
    for name in ("a.png", "a.dcm", "a.nii"):
        with pytest.raises(ValueError, match=f"{name}.* limit of"):
            read_image(tmp_path / name)


def test_a_table_with_too_many_rows_is_refused(tmp_path):
    (path := tmp_path / "a.csv").write_text("file,label\n" + "a,1\n" * 5_000_001)
    with pytest.raises(ValueError, match="limit of 5,000,000 rows"):
        read_rows(path)


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("a.csv.gz", "characters in a table"),
        ("packed.npz", "bytes of arrays or weights"),
        ("a.pt", "bytes of arrays or weights"),
        ("a.feats", "bytes of saved features"),
    ],
)
def test_files_past_a_limit_are_refused(name, limit, tmp_path, monkeypatch):
    write, read, _ = KINDS[name]
    write(path := tmp_path / name)
    monkeypatch.setitem(LIMITS, limit, 200)
    with pytest.raises(ValueError, match=f"limit of 200 {limit}"):
        read(path)


def test_a_checkpoint_saved_without_checksums_opens(tmp_path):
    torch.serialization.set_crc32_options(False)
    try:
        torch.save(WEIGHTS, path := tmp_path / "a.pt")
    finally:
        torch.serialization.set_crc32_options(True)
    assert zipfile.ZipFile(path).testzip() and read_weights(path)[0] == WEIGHTS["weight"].tolist()
