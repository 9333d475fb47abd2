"""One contract for every injector, and then what is particular to each."""

import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage
from sklearn.base import clone
from torch.utils.data import Dataset

from skshortcut.images import Images, open_images, to_bytes
from skshortcut.injectors import (
    AcquisitionInjector,
    BackgroundInjector,
    ClassPatchInjector,
    CurveInjector,
    DominoInjector,
    SquareInjector,
    TextInjector,
)

INJECTORS = [
    SquareInjector(),
    SquareInjector("random"),
    CurveInjector(),
    TextInjector(location="random", size=0.4),
    BackgroundInjector(),
    ClassPatchInjector(),
    DominoInjector(),
    *map(AcquisitionInjector, ("noise", "blur", "gamma", "compression")),
]


@pytest.fixture(params=INJECTORS, ids=repr)
def injector(request):
    return clone(request.param)


def make_images(n, shape=(16, 20, 3)):
    X = np.random.default_rng(0).integers(10, 200, (n, *shape)).astype(np.uint8)
    return X, np.array(["a", "b", "c"])[np.arange(n) % 3]


@pytest.mark.parametrize("shape", [(16, 20), (16, 20, 3), (3, 16, 20), (1, 16, 20), (1, 2, 16, 20)])
@pytest.mark.parametrize(
    "convert", [np.array, lambda X: X / 255, lambda X: torch.tensor(X).half() / 255]
)
def test_type_and_layout_are_kept_and_only_the_mask_changes(injector, shape, convert):
    X, y = make_images(6, shape)
    original = convert(X)
    X = convert(X)
    result = injector.fit(X, y).inject(X, y)
    assert_array_equal(X, original)
    assert_array_equal(result.images, injector.fit_transform(X, y))
    assert type(result.images) is type(X) and result.images.dtype == X.dtype
    before = open_images(X).first(6).pixels
    after = open_images(result.images).first(6).pixels
    if isinstance(injector, DominoInjector):
        before = np.concatenate([0 * before, before], axis=-2)
    else:
        assert result.images.shape == X.shape
    changed = (before != after).any(axis=1)
    assert not (changed & ~result.masks).any()
    assert_array_equal(changed.reshape(6, -1).any(axis=1), result.cue >= 0)
    assert_array_equal(result.masks.reshape(6, -1).any(axis=1), result.cue >= 0)


def test_the_cue_follows_the_label_in_training_only(injector):
    X, y = make_images(450, (8, 8))
    codes = np.arange(450) % 3
    label_cues = codes if injector.one_cue_per_class else np.where(codes == 2, 0, -1)
    chance = 1 / 3 if injector.one_cue_per_class else 1 / 2
    assert_array_equal(injector.fit(X, y).inject(X, y).cue, label_cues)
    test = injector.inject(X)
    assert np.mean(test.cue == label_cues) == pytest.approx(chance, abs=0.08)
    assert_array_equal(test.images[:20], injector.transform(X[:20]))
    weaker = injector.set_params(correlation=0.6).fit(X, y).inject(X, y).cue
    assert np.mean(weaker == label_cues) == pytest.approx(0.6 + 0.4 * chance, abs=0.07)


def test_draws_depend_on_the_seed_and_the_image_alone(injector):
    X, y = make_images(20)
    whole = injector.fit(X, y).transform(X)
    assert_array_equal(pickle.loads(pickle.dumps(injector)).transform(X[7:2:-1]), whole[7:2:-1])
    assert not np.array_equal(injector.set_params(random_state=1).fit(X, y).transform(X), whole)


def test_datasets_and_paths_stay_lazy_and_agree_with_arrays(injector, tmp_path):
    X, y = make_images(9)
    reads = []

    class Counted(Dataset):
        def __len__(self):
            return len(X)

        def __getitem__(self, i):
            reads.append(i)
            return X[i], y[i]

    paths = [tmp_path / f"{i}.png" for i in range(9)]
    for path, image in zip(paths, X, strict=True):
        Image.fromarray(image).save(path)
    expected = injector.fit(X, y).inject(X, y)
    lazy = injector.fit_transform(Counted(), y)
    assert isinstance(lazy, Images) and 8 not in reads
    assert lazy[8][1] == "c"
    assert_array_equal(to_bytes(lazy[::-1]), expected.images[::-1])
    from_files = injector.inject(paths, y)
    assert_array_equal(to_bytes(from_files.images), expected.images)
    assert_array_equal(list(from_files.masks), expected.masks)


def test_given_cues_are_obeyed_or_refused(injector):
    X, y = make_images(4)
    masks = injector.fit(X, y).inject(X, cue=[0, -1, 0, -1]).masks
    assert masks.any(axis=(1, 2)).tolist() == [True, False, True, False]
    with pytest.raises(ValueError, match="cue must hold"):
        injector.inject(X, cue=[0, 1, 0, 3])


def test_the_square():
    X, y = make_images(200)
    red = SquareInjector(size=3, target_class="a", test_rate=0.2).fit(X, y)
    result = red.inject(X, y)
    assert (result.images[result.masks] == (255, 0, 0)).all()
    assert_array_equal(result.masks.sum(axis=(1, 2)), 9 * (y == "a"))
    assert result.masks.any(axis=0).sum() == 9
    assert np.mean(red.inject(X).cue == 0) == pytest.approx(0.2, abs=0.07)
    moving = SquareInjector("random", size=3).fit(X, y).inject(X, cue=0)
    assert moving.masks.any(axis=0).mean() > 0.95
    with pytest.raises(ValueError, match="Pixels reach 199"):
        red.fit(X.astype(float), y)
    with pytest.raises(ValueError, match="target_class holds 'z'"):
        SquareInjector(target_class="z").fit(X, y)


def test_the_curve_is_one_upright_bent_faint_line_that_moves():
    X, y = make_images(30, (64, 64))
    result = CurveInjector().fit(X, y).inject(X / 1e4, cue=0)
    assert result.images.max() < 0.52
    slopes = []
    for mask in result.masks:
        rows, columns = np.nonzero(mask)
        bend, slope, _ = np.polyfit(rows - rows.mean(), columns, 2)
        _, n_components = ndimage.label(mask, np.ones((3, 3)))
        assert n_components == 1
        assert np.ptp(rows) > 1.5 * np.ptp(columns)
        assert abs(bend) > 0.005
        slopes.append(slope)
    assert min(slopes) < -0.2 and max(slopes) > 0.2


def test_ten_classes_get_ten_separate_patches():
    X = np.zeros((10, 28, 28))
    y = range(10)
    masks = ClassPatchInjector().fit(X, y).inject(X, y).masks
    assert (masks.sum(axis=(1, 2)) == 16).all() and masks.sum(axis=0).max() == 1


@pytest.mark.parametrize("kind", [DominoInjector, BackgroundInjector])
def test_pasted_images_come_from_the_class_of_the_cue(kind):
    X, y = make_images(9)
    donors = np.repeat([30, 20, 10], 2)[:, None, None] * np.ones((6, 5, 5))
    injector = kind(donors.astype(np.uint8), np.repeat([2, 1, 0], 2)).fit(X, y)
    assert injector.inject(X, y).images[:, 0, 0, 1].tolist() == [10, 20, 30] * 3


def test_noise_and_blur_have_their_stated_strength():
    X = np.full((2, 99, 99), 0.5)
    noisy = AcquisitionInjector("noise", strength=0.1).fit_transform(X, [0, 1])[1]
    assert noisy.std() == pytest.approx(0.1, rel=0.03)
    X[:, 49, 49] = 1
    blurred = AcquisitionInjector("blur", strength=2).fit_transform(X, [0, 1])[1]
    assert_allclose(blurred[49, 49] - 0.5, 0.5 / (2 * np.pi * 4), rtol=1e-3)
    with pytest.raises(ValueError, match="Inject before normalising"):
        AcquisitionInjector("gamma").fit_transform(X - 1, [0, 1])


def test_chained_injectors_are_independent():
    X, y = make_images(600, (8, 8))
    first = SquareInjector().fit(X, y).inject(X)
    second = CurveInjector().fit(X, y).inject(first.images)
    assert np.mean(second.cue[first.cue < 0] == 0) == pytest.approx(0.5, abs=0.1)


def test_a_lazy_result_keeps_augmenting_in_a_training_loop():
    class Noisy(Dataset):
        def __len__(self):
            return 6

        def __getitem__(self, i):
            return torch.rand(1, 8, 8), i % 2

    with pytest.warns(UserWarning, match="random augmentation"):
        lazy = SquareInjector().fit_transform(Noisy())
    assert len({float(lazy[i][0][0, -1, -1]) for i in (0, 0, 1, 2)}) == 4
