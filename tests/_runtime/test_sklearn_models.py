"""Fitted scikit-learn classifiers and Pipelines as models."""

import pickle

import numpy as np
import pandas as pd
import pytest
from looks import pictures, with_looks
from networks import state_of
from numpy.testing import assert_allclose
from scipy import special
from sklearn.base import is_classifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from torch import nn

from skshortcut import (
    LayerFeatureExtractor,
    MultiLabelAudit,
    ShortcutAudit,
    ShortcutFinder,
    ShortcutRepair,
    compare_audits,
)


def embedded(rng, tie, n=600):
    y = np.arange(n) % 2
    site = np.where(rng.random(n) < tie, y, 1 - y)
    X = np.c_[2 * y, 8 * site, np.zeros((n, 4))] + rng.normal(size=(n, 6))
    return pd.DataFrame(X, columns=list("abcdef")), np.where(y, "ill", "well"), site


def test_embeddings_have_no_gallery(rng):
    X, y, _ = embedded(rng, 0.7)
    finder = ShortcutFinder(LogisticRegression().fit(X, y)).fit(X, y)
    for show in (finder.gallery, finder.words):
        with pytest.raises(ValueError, match="X holds embeddings"):
            show(X)


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        make_pipeline(StandardScaler(), LinearSVC()),
        RandomForestClassifier(10, random_state=0),
    ],
    ids=["logistic", "pipeline", "forest"],
)
@pytest.mark.slow
def test_a_head_on_embeddings_is_audited_searched_and_repaired(model, rng):
    stored = pickle.dumps(model.fit(*embedded(rng, 0.98)[:2]))
    (X, y, site), test = embedded(rng, 0.7), embedded(rng, 0.5)
    before = ShortcutAudit(model, pos_label="ill").fit(test[0].iloc[:, ::-1], *test[1:])
    assert before.decision_ == "flagged"
    assert np.mean(before.images_["predicted"] == model.predict(test[0])) > 0.97  # but for ties
    assert abs(np.corrcoef(ShortcutFinder(model).fit(X, y).predict(X)["cue 1"], site)[0, 1]) > 0.95
    repair = ShortcutRepair(model, pos_label="ill").fit(X, y, site)
    assert is_classifier(repair.model_) and "fine_tune" in repair.skipped_
    assert_allclose(repair.model_.predict_proba(X), repair.predict_proba(X), atol=1e-5)
    after = ShortcutAudit(repair).fit(*test)
    assert compare_audits(before, after).outcome_ == "better" and pickle.dumps(model) == stored


@pytest.mark.slow
def test_edits_and_maps_work_through_an_encoder(rng):
    def stamped(tie):
        X, y, site = pictures(rng, 240, tie, channels=1)
        return (255 * with_looks(X, site, rng, "stamp")[:, 0]).astype("u1"), y, site

    state = state_of(encoder := nn.Sequential(nn.Conv2d(1, 2, 3, padding=1), nn.Conv2d(2, 2, 1)))
    extractor = LayerFeatureExtractor(encoder, "1", pool=4, preprocess=lambda x: 4 * x - 2)
    model = make_pipeline(extractor, StandardScaler(), LogisticRegression()).fit(*stamped(1)[:2])
    X, y, site = stamped(0.7)
    audit = ShortcutAudit(model).fit(X, y, {"site": site})
    assert_allclose(special.expit(audit.images_["score"]), model.predict_proba(X)[:, 1], atol=1e-4)
    assert (
        audit.explained_.loc[("site", "layout"), "share"] > 0.8
        and not audit.summary()["depth_note"]
    )
    repaired = ShortcutRepair(model, "edit").fit(X, y, site).model_
    X, y, _ = stamped(0.5)
    assert roc_auc_score(y, repaired.decision_function(X)) > 0.8 and state_of(encoder) == state


def test_findings_and_what_is_refused(rng):
    X, y, site = embedded(rng, 0.5)
    Y = pd.DataFrame({"ill": y == "ill", "other": site})
    audit = MultiLabelAudit(model := MultiOutputClassifier(LogisticRegression()).fit(X, Y)).fit(
        X, Y
    )
    assert audit.performance_.loc["ill", "auc"] == pytest.approx(
        roc_auc_score(Y["ill"], model.predict_proba(X)[0][:, 1])
    )
    for model, data, message in (
        (Ridge().fit(X, site), X, "continuous target is not supported"),
        (LogisticRegression(), X, "not fitted"),
        (LogisticRegression().fit(X, y), np.zeros((600, 8, 8)), "LayerFeatureExtractor"),
    ):
        with pytest.raises(ValueError, match=message):
            ShortcutAudit(model).fit(data, y)
