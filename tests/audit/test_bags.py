"""Slides as bags of tile embeddings: reading them, and running a model on one at a time."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from torch import nn

from skshortcut import MultiLabelAudit, ShortcutAudit, ShortcutFinder
from skshortcut.exceptions import InputError, UnreadableFilesError
from skshortcut.features._internal import ChannelSummaries, ModelReader
from skshortcut.images._internal import open_bags

WIDTH = 6


class Attention(nn.Module):
    """Attention pooling over ``(1, tiles, features)``. Its score is feature 0 plus feature 1."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(WIDTH, WIDTH, bias=False)
        self.attend = nn.Linear(WIDTH, 1, bias=False)
        self.classify = nn.Linear(WIDTH, 2)
        self.embed.weight.data = torch.eye(WIDTH)
        self.attend.weight.data = torch.eye(WIDTH)[2:3]
        self.classify.weight.data = torch.zeros(2, WIDTH)
        self.classify.weight.data[1, :2] = 1
        self.classify.bias.data = torch.tensor([0.0, -1])

    def forward(self, bag):
        tiles = self.embed(bag)
        return self.classify((self.attend(tiles).softmax(1) * tiles).sum(1))


class LikeClam(Attention):
    """It takes ``(tiles, features)``, and returns its probabilities and attention too."""

    def forward(self, bag):
        tiles = self.embed(bag)
        attention = self.attend(tiles).transpose(1, 0)
        logits = self.classify(torch.mm(attention.softmax(1), tiles))
        return logits, logits.softmax(1), logits.argmax(1), attention, {}


class WithoutAnyBatchAxis(Attention):
    """Given a batch axis, it pools over that, and silently gives a score for each tile."""

    def forward(self, bag):
        tiles = self.embed(bag)
        return self.classify((self.attend(tiles).softmax(0) * tiles).sum(0))


def pooled(bag):
    weights = np.exp(bag[:, 2])
    return weights @ bag / weights.sum()


def score(bag):
    return pooled(bag)[:2].sum() - 1


def make_slides(n_slides=120):
    rng = np.random.default_rng(0)
    y = np.arange(n_slides) % 2
    site = np.arange(n_slides) // 2 % 2
    # The first has as many tiles as features, so that pooling over the wrong axis raises no error.
    lengths = [WIDTH, 1, *rng.integers(10, 40, n_slides - 2)]
    bags = [rng.normal(size=(length, WIDTH)).astype("f4") for length in lengths]
    for bag, label, place in zip(bags, y, site, strict=True):
        bag[:, :2] += [label, place]
    return bags, y, site


def start(model, bags, **parameters):
    audit = ShortcutAudit(model, bags=True, verbose=False, **parameters)
    reader, opened = ModelReader.of(audit, bags, model)
    reader.plan(opened, audit.layers)
    reader.start(opened)
    return reader, opened


@pytest.mark.parametrize(
    ("model", "output"), [(Attention(), None), (LikeClam(), 0), (WithoutAnyBatchAxis(), None)]
)
def test_scores_and_layers_are_those_worked_out_in_numpy(model, output):
    bags, _, _ = make_slides(5)
    reader, opened = start(model, bags, output=output)
    summaries = ChannelSummaries(reader.layers, len(bags))
    outputs = reader.read(opened, [summaries])

    assert outputs[:, 1] == pytest.approx([score(bag) for bag in bags], abs=1e-5)
    assert list(summaries.layers) == ["embed", "attend", "classify:input", "classify"]
    by_tile = [[bag.mean(0), bag.max(0), bag.min(0)] for bag in bags]
    np.testing.assert_allclose(summaries.layers["embed"], by_tile, atol=1e-5)
    by_slide = [[pooled(bag)] for bag in bags]
    np.testing.assert_allclose(summaries.layers["classify:input"], by_slide, atol=1e-5)
    assert not model._forward_pre_hooks


def test_one_column_is_not_taken_from_the_first_tile():
    bags, _, _ = make_slides(5)
    reader, opened = start(WithoutAnyBatchAxis(), bags, output=1)
    assert reader.read(opened)[:, 0] == pytest.approx([score(bag) for bag in bags], abs=1e-5)


def test_a_function_of_one_bag_is_a_model():
    bags, _, _ = make_slides(5)
    reader, opened = start(lambda bag: np.array([score(bag)]), bags)
    assert reader.read(opened)[:, 0] == pytest.approx([score(bag) for bag in bags], abs=1e-5)


def test_preprocess_may_pool_the_tiles():
    bags, _, _ = make_slides(5)
    reader, opened = start(Attention().classify, bags, preprocess=lambda bag: bag.mean(1))
    expected = [bag[:, :2].sum(1).mean() - 1 for bag in bags]
    assert reader.read(opened)[:, 1] == pytest.approx(expected, abs=1e-5)


class Ambiguous(Attention):
    def forward(self, bag):
        return self.classify((self.attend(bag).softmax(1) * bag).sum(-2))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Ambiguous(), "both with a batch axis and without"),
        (nn.Linear(WIDTH, 1), "scores for each tile"),
        (nn.Linear(WIDTH + 1, 2), "shapes cannot be multiplied"),
        (LikeClam(), "Pass output="),
        (LogisticRegression().fit(np.eye(WIDTH), np.arange(WIDTH) % 2), "one vector for each"),
    ],
)
def test_a_model_that_gives_no_sure_score_for_a_bag_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        start(model, make_slides(5)[0])


def test_the_audit_finds_the_site_and_leaves_out_what_needs_pixels():
    bags, y, site = make_slides()
    audit = ShortcutAudit(Attention(), bags=True)
    with pytest.warns(match="training"):
        audit.fit(bags, y, {"site": site}, X_train=bags[:3])
    assert audit.findings_["verdict"].to_dict() == {"site": "associated"}
    assert audit.images_.index.tolist() == list(range(3, 120))
    assert audit.encoding_.loc["classify:input", "site"] > 0.9
    assert "no image was edited" in audit.summary()["left_out"]
    with pytest.raises(InputError, match="masks= needs pixels"):
        audit.fit(bags, y, masks=bags)


@pytest.mark.slow
def test_findings_are_audited_on_bags():
    bags, y, site = make_slides()
    model = LikeClam()
    model.classify.weight.data[0, 0] = 1  # the first finding ignores the site
    model.classify.bias.data[0] = -0.5
    audit = MultiLabelAudit(model, output=0, bags=True).fit(bags, {"a": y, "b": y}, {"site": site})
    is_associated = audit.findings_["verdict"] == "associated"
    assert is_associated.to_dict() == {("a", "site"): False, ("b", "site"): True}


@pytest.mark.slow
def test_the_finder_finds_a_mark_on_a_few_tiles():
    bags, y, _ = make_slides(300)
    is_marked = np.random.default_rng(1).random(300) < 0.3
    for bag, has_mark in zip(bags, is_marked, strict=True):
        bag[:, 1] = 0
        bag[:2, 1:3] += 6 * has_mark
    finder = ShortcutFinder(LikeClam(), output=0, bags=True).fit(bags, y)
    assert (finder.predict(bags)["cue 1"] == is_marked).mean() > 0.95


def write_h5(bag, path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(path, "w") as file:
        file["coords"] = np.zeros((len(bag), 2), int)
        file["features"] = bag


WRITERS = {
    "clam and trident.h5": write_h5,
    "clam.pt": lambda bag, path: torch.save(torch.from_numpy(bag), path),
    "trident.pt": torch.save,
    "with keys.PT": lambda bag, path: torch.save({"features": torch.from_numpy(bag)}, path),
    "batch of one.npy": lambda bag, path: np.save(path, bag[None]),
}


@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize("name", WRITERS)
def test_a_file_gives_the_bag_that_was_saved(tmp_path, name, dtype):
    bag = np.arange(12, dtype=dtype).reshape(4, 3)
    WRITERS[name](bag, tmp_path / name)
    allowed = set(torch.serialization.get_safe_globals())
    batch = open_bags(pd.Series([str(tmp_path / name)], index=[7])).first()
    np.testing.assert_array_equal(batch.pixels, bag[None].astype("f4"), strict=True)
    assert set(torch.serialization.get_safe_globals()) == allowed


def test_every_bad_file_is_listed_with_its_cause(tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "patches.h5", "w") as file:
        file["coords"] = np.zeros((4, 2))
    write_h5(np.zeros((0, 3)), tmp_path / "no tissue.h5")
    write_h5(np.zeros(3), tmp_path / "slide level.h5")
    np.save(tmp_path / "overflow.npy", np.full((4, 3), np.inf))
    torch.save(nn.Linear(2, 2), tmp_path / "pickle.pt")
    (tmp_path / "slide.svs").write_bytes(b"II")
    causes = {
        "patches.h5": "no 'features', only 'coords'",
        "no tissue.h5": "no tiles",
        "slide level.h5": "shape (3,)",
        "overflow.npy": "infinity",
        "pickle.pt": "more than tensors",
        "slide.svs": "ends in none of",
    }
    with pytest.raises(UnreadableFilesError) as raised:
        open_bags([tmp_path / name for name in causes]).survey()
    for cause, fault in zip(causes.values(), raised.value.faults["fault"], strict=True):
        assert cause in fault
    with pytest.raises(UnreadableFilesError, match="2 of 3"):
        open_bags([np.nan, tmp_path / "patches.h5", tmp_path / "absent.h5"])


@pytest.mark.parametrize(
    ("bags", "message"),
    [
        ([np.ones((4, 3)), np.ones((3, 4))], r"X\[1\] has 4 features .* X\[0\] has 3"),
        ([np.ones((4, 3)), np.ones((0, 3))], r"X\[1\] .* no tiles"),
        (np.ones((4, 3)), r"X\[0\] .* shape \(3,\)"),
        ("slides/", "a list or a column"),
    ],
)
def test_a_bad_bag_is_named(bags, message):
    with pytest.raises(ValueError, match=message):
        open_bags(bags).survey()


def test_a_dataset_gives_its_labels():
    bags, y, _ = make_slides(6)
    assert open_bags(torch.utils.data.StackDataset(bags, y)).labels().tolist() == y.tolist()


def test_memory_does_not_grow_with_the_cohort(tmp_path):
    bag = np.ones((20_000, WIDTH), "f4")
    np.save(tmp_path / "bag.npy", bag)
    reader, opened = start(Attention(), [tmp_path / "bag.npy"] * 40)
    tracemalloc.start()
    reader.read(opened)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10 * bag.nbytes


@pytest.mark.parametrize("model", [Attention(), LikeClam(), nn.Conv2d(3, 2, 1)])
@pytest.mark.parametrize("as_given", [np.stack, list, lambda bags: ["a.h5"] * len(bags)])
def test_bags_that_fail_as_images_get_an_error_that_mentions_bags(model, as_given):
    with pytest.raises(InputError, match="bags=True"):
        ShortcutAudit(model).fit(as_given([np.ones((20, WIDTH), "f4")] * 40), np.arange(40) % 2)
