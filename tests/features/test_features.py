import gc
import pickle
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score, train_test_split

from skshortcut import LayerFeatures


@pytest.fixture
def feats(rng):
    y = np.array(["no", "yes"] * 20)
    layers = {"z/é": rng.normal(size=(40, 3)) + 5 * (y == "yes")[:, None], "a": rng.random((40, 2))}
    whole = LayerFeatures(layers, labels=y, groups=["007", "7"] * 20)
    return whole.replace(reference=whole[::4])


def assert_same(one, other):
    assert one.widths == other.widths and one.layer_names == other.layer_names
    assert_array_equal(np.asarray(one), np.asarray(other), strict=True)
    for name in ("sample_ids", "groups", "labels"):
        assert_array_equal(getattr(one, name), getattr(other, name))


@pytest.mark.parametrize("rows", [[5, 1], slice(3, 9), np.arange(40) % 3 == 0, np.s_[[2, 0], ...]])
def test_side_data_travels_with_a_selection(feats, rows):
    part = feats[rows]
    assert_array_equal(part["a"], feats["a"][rows])
    for name in ("sample_ids", "groups", "labels"):
        assert_array_equal(getattr(part, name), getattr(feats, name)[rows])
    assert part.reference is feats.reference


def test_ids_depend_on_a_row_and_not_on_its_place():
    ids = LayerFeatures({"a": [[1], [2], [1], [1]], "b": [[2], [1], [2], [3]]}).sample_ids
    assert ids[0] == ids[2] and len(set(ids)) == 3


def test_scikit_learn_accepts_it(feats):
    train, test = train_test_split(feats, test_size=10, random_state=0)
    assert (type(train), train.shape, test.shape) == (LayerFeatures, (30, 5), (10, 5))
    assert cross_val_score(LogisticRegression(), feats, feats.labels).mean() == 1


def test_save_load_and_pickle_keep_everything(feats, tmp_path):
    feats.save(tmp_path / "feats")
    loaded = LayerFeatures.load(tmp_path / "feats")
    assert isinstance(loaded["a"], np.memmap)
    loaded.save(tmp_path / "feats")  # over the file that it is mapped from
    for copy in (LayerFeatures.load(tmp_path / "feats"), pickle.loads(pickle.dumps(feats))):
        assert_same(copy, feats)
        assert_same(copy.reference, feats.reference)


def test_any_cut_or_changed_byte_is_noticed_or_harmless(feats, tmp_path):
    feats.save(path := tmp_path / "feats")
    whole = path.read_bytes()
    for at in range(0, len(whole), 23):
        path.write_bytes(whole[:at])
        with pytest.raises(ValueError, match="truncated or damaged"):
            LayerFeatures.load(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        try:
            assert_same(LayerFeatures.load(path), feats)  # the byte was padding
        except ValueError as error:
            assert str(path) in str(error)


def test_a_later_format_is_named(feats, tmp_path):
    feats.save(path := tmp_path / "feats")
    path.write_bytes(path.read_bytes()[:8] + b"\3" + path.read_bytes()[9:])
    with pytest.raises(ValueError, match="format version 3"):
        LayerFeatures.load(path)


def test_a_failed_save_leaves_the_earlier_file(feats, tmp_path, monkeypatch):
    feats.save(path := tmp_path / "feats")

    def full_disk(_):
        raise OSError("No space left")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        feats[:3].save(path)
    assert list(tmp_path.iterdir()) == [path] and len(LayerFeatures.load(path)) == 40


def test_past_max_memory_a_selection_is_on_disk_or_refused(feats, monkeypatch):
    spilled = feats.replace(max_memory=0)[::-1]
    assert isinstance(spilled["a"], np.memmap)
    assert_same(spilled, feats[::-1])
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    with pytest.raises(MemoryError, match="TMPDIR"):
        spilled[::2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"layers": {}}, "at least one layer"),
        ({"layers": {"a": np.zeros((2, 2, 2))}}, r"shape \(N, width\)"),
        ({"layers": {"a": np.eye(2), "b": np.eye(3)}}, "same number of rows"),
        ({"layers": {"a": np.eye(2)}, "labels": [0]}, "y has 1, X has 2"),
        ({"layers": {"a": np.eye(2)}, "groups": ["p", float("nan")]}, "groups contains NaN"),
    ],
)
def test_bad_parts_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        LayerFeatures(**arguments)


def test_saving_over_a_mapped_file_lets_go_of_it_first(tmp_path, monkeypatch):
    feats = LayerFeatures({"a": np.eye(4)}, labels=[0, 1, 0, 1])
    feats.replace(reference=feats).save(path := tmp_path / "a.feats")
    usual = Path.replace

    def as_on_windows(self, target):
        gc.collect()
        if any(part.path == str(target) for part in psutil.Process().memory_maps()):
            raise PermissionError("the file is mapped")
        return usual(self, target)

    if hasattr(psutil.Process, "memory_maps"):
        monkeypatch.setattr(Path, "replace", as_on_windows)
    LayerFeatures.load(path).save(path)
    assert_array_equal(LayerFeatures.load(path).reference["a"], np.eye(4))
