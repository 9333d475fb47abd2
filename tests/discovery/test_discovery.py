import numpy as np
import pandas as pd
import pytest
import torch
from networks import state_of
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from torch import nn

from skshortcut import ShortcutAudit, ShortcutFinder
from skshortcut.discovery import _leads
from skshortcut.displays import CueDisplay


class Looker(nn.Module):
    """Reads a lesion in the green channel, the brightest red pixel, and the mean of blue."""

    def __init__(self, mark, tint):
        super().__init__()
        self.first, self.second = nn.Conv2d(3, 3, 1, bias=False), nn.Conv2d(3, 3, 1, bias=False)
        for layer in (self.first, self.second):
            layer.weight.data = torch.eye(3)[..., None, None]
        self.mark, self.tint, self.n_images = mark, tint, 0

    def forward(self, x):
        self.n_images += len(x)
        red, green, blue = self.second(self.first(x)).flatten(2).unbind(1)
        cues = self.mark * (red.amax(1) - 0.7) + self.tint * (blue.mean(1) - 0.35)
        return 10 * (green.mean(1) - 0.4) + cues


class Gain:
    factor = 1

    def __call__(self, batch):
        return self.factor * batch


def pictures(rng, n=600, tie=0.8):
    y = np.arange(n) % 2
    X = rng.normal(0.3, 0.03, (n, 3, 16, 16)).astype("f4")
    X[:, 1] += (0.2 * y + rng.normal(0, 0.08, n))[:, None, None]
    marked, tinted = (np.where(rng.random(n) < tie, y, 1 - y) == 1 for _ in range(2))
    places = rng.integers(2, 14, (2, n))
    X[marked, 0, places[0, marked], places[1, marked]] = 1
    X[:, 2] += (0.1 * tinted + rng.normal(0, 0.015, n))[:, None, None]
    return X, y, pd.DataFrame({"mark": marked, "tint": tinted}), places


def test_two_cues_get_a_lead_each_and_the_mark_is_mapped(rng):
    X, y, _, _ = pictures(rng)
    before = state_of(model := Looker(5, 25))
    finder = ShortcutFinder(model).fit(X, y)
    assert state_of(model) == before and model.n_images < 620
    X, y, cues, places = pictures(rng, tie=0.5)
    strengths = finder.transform(X)
    areas = cues.apply(lambda cue: strengths.apply(lambda lead: roc_auc_score(cue, lead)))
    best = (areas - 0.5).abs().idxmax()
    assert set(best) == {"cue 1", "cue 2"} and ((areas - 0.5).abs().max() > 0.49).all()
    assert finder.cues_["priority"].tolist()[:3] == [True, True, False]
    assert (finder.predict(X)[best["mark"]] == cues["mark"]).all()
    marked = cues["mark"].to_numpy()
    peaks = finder.maps(X[marked], best["mark"]).reshape(marked.sum(), -1).argmax(axis=1)
    assert (peaks == 16 * places[0, marked] + places[1, marked]).all()


def test_a_tint_that_does_not_split_the_images_is_found_by_the_score(rng):
    def tinted(n):
        y, has_tint = np.arange(n) % 2, rng.random(n) < 0.5
        colours = rng.normal(size=(n, 12))
        colours[:, 0] += 1.5 * has_tint
        return colours, y, has_tint

    colours, y, _ = tinted(600)
    mixing = np.linalg.qr(rng.normal(size=(12, 12)))[0]
    margins = (colours[:, 0] + rng.normal(size=600) + y - 1.25)[:, None] * [-1, 1]
    predictions = _leads.Predictions(margins, y, margins.argmax(axis=1) == y, None, np.arange(2))

    def summaries(colours):
        return {"first": np.repeat((colours @ mixing)[:, None], 3, axis=1)}

    leads = _leads.find_leads(
        summaries(colours), predictions, np.arange(600, dtype="u8"), seed=0
    ).leads
    colours, _, has_tint = tinted(4000)
    found = [lead.strength(summaries(colours)["first"]) for lead in leads.values()]
    best = max(abs(roc_auc_score(has_tint, strength) - 0.5) + 0.5 for strength in found)
    assert best > roc_auc_score(has_tint, colours[:, 0]) - 0.02


def test_searched_images_are_not_passed_again_unless_the_model_has_changed(rng):
    X, y, _, _ = pictures(rng)
    finder = ShortcutFinder(model := Looker(5, 25), preprocess=(gain := Gain())).fit(
        X[:500], y[:500]
    )
    fresh, model.n_images = finder._measure(finder._open_images(X)).strengths, 0
    assert_allclose(finder.transform(X), fresh, atol=1e-4)
    assert model.n_images <= 116
    gain.factor = 2
    assert_allclose(
        finder.transform(X), finder._measure(finder._open_images(X)).strengths, atol=1e-4
    )
    assert not np.allclose(finder.transform(X), fresh, atol=0.1)


def test_the_table_describes_the_cue(rng):
    X, y, cues, _ = pictures(rng, 2000)
    model, marked = Looker(4, 0), cues["mark"].to_numpy()
    lead = ShortcutFinder(model).fit(X, y).cues_.iloc[0]
    scores = model(torch.tensor(X)).detach().numpy()
    within = np.mean([roc_auc_score(marked[y == label], scores[y == label]) for label in (0, 1)])
    is_right = (scores > 0) == y
    expected = [0.5, 0.6, within, is_right[marked == y].mean(), is_right[marked != y].mean()]
    names = ["prevalence", "tie_to_label", "score_auc", "accuracy_agreeing", "accuracy_disagreeing"]
    assert_allclose(lead[names].astype(float), expected, atol=0.06)
    assert (lead["layer"], lead["favours"]) == ("first", 1)


def test_a_sound_model_has_leads_and_none_has_priority(rng):
    X, y, _, _ = pictures(rng)
    cues = ShortcutFinder(Looker(0, 0)).fit(X, y).cues_
    assert cues["confirmed"].any() and not cues["priority"].any()


def leads_of(layers, score, y):
    predictions = _leads.Predictions(np.c_[-score, score], y, (score > 0) == y, None, np.arange(2))
    summaries = {name: values[:, None].astype("f4") for name, values in layers.items()}
    return _leads.find_leads(
        summaries, predictions, np.arange(len(y), dtype="u8"), seed=0, n_cues=1
    )


@pytest.mark.parametrize(
    ("layer", "errors", "has_priority"),
    [
        ("early", 0.2, True),
        ("late", 0.2, False),
        ("encoder: late", 0.2, True),
        ("encoder: late", 0.06, False),
    ],
)
def test_a_copy_of_the_answer_or_of_the_label_has_no_priority(rng, layer, errors, has_priority):
    y = np.arange(1000) % 2
    answer = y ^ (rng.random(1000) < errors)
    names = ("early", "late", "encoder: early", "encoder: late")
    layers = {name: rng.normal(size=(1000, 4)) for name in names}
    layers[layer][:, 0] += 10 * answer
    first = leads_of(layers, 4 * answer - 2 + rng.normal(0, 0.3, 1000), y).table.iloc[0]
    assert (first["layer"], first["confirmed"], first["priority"]) == (layer, True, has_priority)


@pytest.mark.parametrize("is_rare_used", [False, True])
def test_rare_oddities_give_way_to_a_common_cue_unless_the_score_follows_them(rng, is_rare_used):
    y, features = np.arange(2000) % 2, rng.normal(size=(2000, 12))
    rare, common = rng.random(2000) < 0.02, rng.random(2000) < 0.5
    features[:, :2] += np.c_[30 * rare, 4 * common]
    score = 2 * y - 1.5 + rng.normal(size=2000) + 0.7 * common + 1.5 * rare
    found = leads_of({"only": features}, score + 4 * is_rare_used * rare, y)
    truth = rare if is_rare_used else common
    assert abs(roc_auc_score(truth, found.strengths[:, 0]) - 0.5) > 0.45


def test_leads_are_confirmed_on_other_patients(rng):
    """Wide noise lets the first half fit the score; the second half must not agree."""
    patient = np.arange(800) // 8
    X = rng.normal(size=(100, 200))[patient] + rng.normal(size=(800, 200)) / 50
    X[:, -1] += 3 * (y := patient % 2)
    model = nn.ModuleDict({"noise": nn.Identity()})
    model.forward = lambda x: x[:, -1] + 0 * model["noise"](x[:, :-1]).sum(dim=1)
    found = [ShortcutFinder(model, layers=["noise"]).fit(X, y, g).cues_ for g in (patient, None)]
    assert not found[0]["confirmed"].any() and found[1]["confirmed"].any()


def test_the_search_sees_half_of_the_patients_and_all_of_their_images(rng, monkeypatch):
    X, y, _, _ = pictures(rng, 60)
    searched = []
    monkeypatch.setattr(
        _leads, "search_leads", lambda layers, *_: searched.append(layers["first"]) or []
    )
    again = X + np.float32(1e-6)
    ShortcutFinder(Looker(5, 0)).fit(np.r_[X, again], np.r_[y, y], np.tile(range(60), 2))
    lesions = np.sort(searched[0][:, 0, 1])
    assert len(lesions) == 60 and np.diff(lesions)[::2].max() < 1e-5


def test_it_reads_only_its_sample_and_refuses_what_it_cannot_search(rng):
    X, y, _, _ = pictures(rng)
    finder = ShortcutFinder(model := Looker(5, 0), max_images=100).fit(X, y)
    assert model.n_images < 120
    with pytest.raises(ValueError, match="cue must be one of"):
        finder.maps(X, "drain")
    with pytest.raises(ValueError, match="needs 40 images"):
        finder.fit(X[:20], y[:20])
    with pytest.raises(TypeError, match="needs a torch module"):
        ShortcutFinder(lambda x: x).fit(X, y)


def test_the_gallery_shows_each_label_with_and_without_the_cue(rng):
    X, y, _, _ = pictures(rng)
    display = CueDisplay.from_estimator(ShortcutFinder(Looker(5, 0)).fit(X, y), X, cues=["cue 1"])
    gallery = display.galleries["cue 1"]
    assert gallery.codes == [0] * 4 + [1] * 4 and display.axes_.shape == (3, 8)
    assert [image[0].max() == 1 for image in gallery.most + gallery.least] == [True] * 8 + [
        False
    ] * 8


def test_the_audit_matches_a_lead_to_its_attribute_and_points_to_the_other(rng):
    X, y, cues, _ = pictures(rng)
    audit = ShortcutAudit(Looker(5, 25)).fit(X, y, cues[["tint"]])
    first = audit.leads_.query("priority")["matches"]
    assert sorted(first) == ["", "tint"]
    assert any(first.idxmin() in step for step in audit.summary()["first_page"]["next"])


def test_a_pipeline_can_set_the_finders_output(rng):
    y, marked = np.arange(200) % 2, rng.random(200) < 0.3
    X = pd.DataFrame(np.c_[y, marked] + rng.normal(0, 0.1, (200, 2)), np.arange(200) + 7)
    model = torch.nn.Sequential(torch.nn.Identity(), torch.nn.Linear(2, 1))
    model[1].weight.data, model[1].bias.data = torch.ones(1, 2), -torch.ones(1)
    pipeline = make_pipeline(ShortcutFinder(model, layers="0")).set_output(transform="pandas")
    found = pipeline.fit_transform(X, y)
    assert list(found) == list(pipeline.get_feature_names_out()) and len(found) == 200
    assert ((found["cue 1"] > 0) == marked).mean() > 0.95
