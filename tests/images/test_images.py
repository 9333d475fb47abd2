import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from networks import tiny_cnn
from numpy.testing import assert_array_equal
from PIL import Image
from torch.utils import data
from torchvision import transforms

from skshortcut import LayerFeatureExtractor
from skshortcut.images import Preprocess, open_images


class Items(data.Dataset):
    def __init__(self, X, y, pack):
        self.X = torch.from_numpy(X)
        self.y = y
        self.pack = pack

    def __len__(self):
        return len(self.X)

    def __getitem__(self, i):
        return self.pack(self.X[i], self.y[i])


class Stream(data.IterableDataset):
    def __init__(self, X, y):
        self.pairs = list(zip(X, y, strict=True))

    def __iter__(self):
        return iter(self.pairs)


def pairs(X, y):
    return data.TensorDataset(torch.from_numpy(X), torch.from_numpy(y))


def as_dicts(items):
    images, labels = data.default_collate(items)
    return {"pixel_values": images, "labels": labels}


UNLABELLED = {
    "channels first": lambda X, y: X.transpose(0, 3, 1, 2),
    "floats": lambda X, y: X / 255,
    "16 bits": lambda X, y: X.astype(np.uint16) * 257,
    "tensor": lambda X, y: (torch.from_numpy(X) / 255).requires_grad_(),
    "list": lambda X, y: list(X),
    "PIL": lambda X, y: [Image.fromarray(image) for image in X],
    "bare loader": lambda X, y: data.DataLoader(torch.from_numpy(X), batch_size=79),
}
LABELLED = {
    "pairs": pairs,
    "triples": lambda X, y: Items(X, y, lambda image, label: (image, label, "path")),
    "dicts": lambda X, y: Items(X, y, lambda image, label: {"id": 1, "img": image, "label": label}),
    "shuffled": lambda X, y: data.DataLoader(pairs(X, y), 7, shuffle=True, drop_last=True),
    "weighted": lambda X, y: data.DataLoader(
        pairs(X, y), sampler=data.WeightedRandomSampler(y + 1.0, 9)
    ),
    "collated": lambda X, y: data.DataLoader(pairs(X, y), 9, collate_fn=as_dicts),
    "workers": lambda X, y: data.DataLoader(pairs(X, y), 9, shuffle=True, num_workers=1),
    "stream": Stream,
    "stream loader": lambda X, y: data.DataLoader(Stream(X, y), 79),
}


@pytest.mark.parametrize("kind", UNLABELLED | LABELLED)
def test_every_container_gives_the_same_rows(kind, images):
    X, y = images
    state = torch.get_rng_state()
    opened = open_images((UNLABELLED | LABELLED)[kind](X, y))
    pixels = np.concatenate([batch.pixels for batch in opened.batches(79)])
    assert_array_equal(pixels.astype("f4"), X.transpose(0, 3, 1, 2) / np.float32(255))
    assert_array_equal(opened.survey()[0], open_images(X).survey()[0])
    assert_array_equal(opened.labels(), y if kind in LABELLED else None)
    assert torch.equal(state, torch.get_rng_state())


def test_paths_of_any_size_with_preprocessing(images, tmp_path):
    X = images[0]
    paths = [tmp_path / f"{i}.png" for i in range(4)]
    for path, image, size in zip(paths, X, (12, 12, 20, 12), strict=False):
        Image.fromarray(image).resize((size, size)).save(path)
    extractor = LayerFeatureExtractor(tiny_cnn()).fit(X)
    with pytest.raises(ValueError, match="differ in shape.*Preprocess"):
        extractor.transform(paths)
    extractor.set_params(preprocess=Preprocess(size=12)).fit(X)
    feats = extractor.transform(pd.Series(map(str, paths), index=[9, 3, 1, 0]))
    np.testing.assert_allclose(feats[[0, 1, 3]], extractor.transform(X[[0, 1, 3]]), atol=1e-6)


def test_a_subset_sampler_is_read_in_the_order_of_its_indices(images):
    loader = data.DataLoader(pairs(*images), sampler=data.SubsetRandomSampler([5, 2, 9]))
    assert_array_equal(
        open_images(loader).survey()[0], open_images(images[0][[5, 2, 9]]).survey()[0]
    )


def test_a_loader_with_no_full_batch_still_applies_its_collate_fn(images):
    def invert(items):
        pixels, labels = data.default_collate(items)
        return 255 - pixels, labels

    X, y = images
    loader = data.DataLoader(pairs(X, y), len(X) + 1, drop_last=True, collate_fn=invert)
    assert len(loader) == 0
    assert_array_equal(open_images(loader).first().pixels, open_images(255 - X).first().pixels)


def test_rows_that_cannot_be_matched_to_labels_are_refused(images):
    X, y = images
    with pytest.raises(ValueError, match="DistributedSampler covers"):
        open_images(data.DataLoader(X, sampler=data.DistributedSampler(X, 2, 0)))
    batches = data.BatchSampler(data.RandomSampler(X), 8, drop_last=False)
    loaders = (
        data.DataLoader(pairs(X, y), **how)
        for how in ({"shuffle": True}, {"batch_sampler": batches})
    )
    for shuffling in (Stream(X, y), *loaders):
        assert_array_equal(open_images(shuffling).labels(1 - y), 1 - y)  # only renamed
        with pytest.raises(ValueError, match="its order is in doubt"):
            open_images(shuffling).labels(np.sort(y))
    with pytest.raises(ValueError, match="may shuffle, so groups"):
        LayerFeatureExtractor(tiny_cnn()).fit(Stream(X, y), groups=y)
    with pytest.raises(ValueError, match="keys 'scan', 'mask'"):
        open_images(Items(X, y, lambda image, label: {"scan": image, "mask": image}))


def test_only_targets_that_are_classes_serve_as_labels(images):
    X, y = images
    assert_array_equal(open_images(pairs(X, y.astype("f4"))).labels(), y)
    for other in (np.arange(80), y / 3, np.c_[y, y]):
        assert open_images(pairs(X, other)).labels() is None


def test_features_that_depend_on_the_batch_are_refused(images):
    with pytest.raises(ValueError, match="affect one another"):
        LayerFeatureExtractor(tiny_cnn(), preprocess=lambda x: x - x.mean()).fit(images[0])
    model = tiny_cnn()
    model[3] = torch.nn.BatchNorm2d(6, track_running_stats=False)
    with pytest.raises(ValueError, match="no running statistics"):
        LayerFeatureExtractor(model).fit(images[0])


def test_random_augmentation_is_noticed(images):
    X, y = images
    flip = transforms.RandomHorizontalFlip()
    with pytest.warns(UserWarning, match="dataset gives different pixels"):
        open_images(Items(X, y, lambda image, label: flip(image)))
    with pytest.raises(ValueError, match="preprocess gives a different result"):
        LayerFeatureExtractor(tiny_cnn(), preprocess=flip).fit(X)


@pytest.mark.parametrize(
    ("shape", "channel_axis", "expected"),
    [
        ((9, 7), None, (1, 9, 7)),
        ((9, 7), 1, (9, 7)),
        ((9, 7, 1), None, (1, 9, 7)),
        ((3, 4, 4), None, (3, 4, 4)),
        ((3, 9, 3), -1, (3, 3, 9)),
        ((9, 9, 6), None, (6, 9, 9)),
        ((2, 5, 9, 7), None, (2, 5, 9, 7)),
        ((6,), None, (6,)),
    ],
)
def test_channel_axis(shape, channel_axis, expected):
    assert open_images(np.zeros((2, *shape)), channel_axis).first().pixels[0].shape == expected


def test_bad_arrays():
    with pytest.raises(ValueError, match="Pass channel_axis"):
        open_images(np.zeros((2, 3, 9, 3)))
    with pytest.raises(ValueError, match="NaN or infinity, in samples 1"):
        open_images(np.array([[0.0], [np.nan]])).survey()
    with pytest.raises(TypeError, match="got a single str"):
        open_images("images/")


@pytest.mark.parametrize(
    ("scale", "shift", "constants", "message"),
    [(255, 0, 1, "divide 0..255"), (4, -2, 1, "twice"), (1, 0, 255, "Divide mean and std")],
)
def test_constants_for_another_range_are_refused(scale, shift, constants, message):
    pixels = torch.linspace(0, 1, 64).view(1, 1, 8, 8)
    prepare = Preprocess(mean=0.45 * constants, std=0.22 * constants)
    with pytest.raises(ValueError, match=message):
        prepare(pixels * scale + shift)
    with warnings.catch_warnings(action="error"):
        prepare(pixels * constants)
