"""The audit on real confounds. Set SKSHORTCUT_REPORTS to a folder to keep the reports."""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from realdata import AT_64_PIXELS, IMAGENET, data_file, pretrained
from sklearn.linear_model import LogisticRegression

from skshortcut import LayerFeatureExtractor, MultiLabelAudit, ShortcutAudit, ShortcutFinder
from skshortcut.datasets import load_npz, split_by_group
from skshortcut.images import Preprocess


@pytest.fixture
def reports(tmp_path):
    return Path(os.environ.get("SKSHORTCUT_REPORTS", tmp_path))


def with_linear_head(X, y):
    """A pretrained ResNet-18, with a logistic regression as its last layer."""
    model = pretrained()
    pooled = LayerFeatureExtractor(model, "fc:input", preprocess=AT_64_PIXELS).fit_transform(X)
    head = LogisticRegression(C=0.1, max_iter=1000).fit(pooled, y)
    model.fc = torch.nn.Linear(512, 1)
    model.fc.weight.data, model.fc.bias.data = (
        torch.tensor(v).float() for v in (head.coef_, head.intercept_)
    )
    return ShortcutAudit(model, preprocess=AT_64_PIXELS)


def splits(name, group):
    return [load_npz(data_file(f"{name}.npz"), split, group=group) for split in ("train", "test")]


def test_ham10000(figures, reports):
    train, test = splits("ham10000_melanoma", "lesion_id")
    audit = with_linear_head(train.X, train.y)
    audit.fit(test.X, test.y, test.frame[["source"]], test.groups, groups_train=train.groups)
    audit.to_html(
        reports / "ham10000.html",
        thumbnails=True,
        title="Melanoma classifier, on HAM10000",
        class_names=["benign", "melanoma"],
    )
    harm = audit.harm_.loc["source", ["auc", "auc_attribute_alone", "auc_within", "auc_balanced"]]
    figures.update(harm.add_prefix("HAM10000, ").to_dict())
    assert harm.tolist() == pytest.approx([0.89, 0.84, 0.75, 0.68], abs=0.04)
    figures["HAM10000, effect of the source"] = audit.findings_.loc["source", "effect"]
    assert audit.findings_.loc["source", "verdict"] in ("evidence_of_use", "associated")
    assert audit.decision_ == "flagged"
    assert "AUC rests on source" in audit.summary()["first_page"]["headline"]


def test_covid_among_the_negatives(figures):
    # The file's own test split has six negative patients from outside NIH, which is too few.
    whole = splits("covid_vs_nih", "patient_id")[0]
    train, test = split_by_group(whole, 0.5, strata=whole.frame["source"] + whole.y.astype(str))
    source = test.frame["source"]
    attributes = {
        "among negatives": source.where(test.y == 0),
        "coinciding": source.where(source != "github_covid"),
    }
    audit = with_linear_head(train.X, train.y).fit(test.X, test.y, attributes, test.groups)
    figures["COVID, AUC"] = audit.performance_.auc
    figures["COVID, effect of the source"] = audit.findings_.loc["among negatives", "effect"]
    verdicts = audit.findings_.loc[list(attributes), "verdict"]
    assert (
        verdicts.iloc[0] in ("evidence_of_use", "associated") and verdicts.iloc[1] == "cannot_tell"
    )


def test_waterbirds(figures, reports):
    train, test = (load_npz(data_file("waterbirds.npz"), split) for split in ("train", "val"))
    place = test.frame["place"].map({0: "land", 1: "water"})
    audit = with_linear_head(train.X, train.y).fit(test.X, test.y, place)
    audit.to_html(
        reports / "waterbirds.html",
        thumbnails=True,
        title="Bird classifier, on Waterbirds",
        class_names=test.class_names,
    )
    figures["Waterbirds, effect of the place"] = audit.findings_.loc["place", "effect"]
    assert audit.findings_.loc["place", "verdict"] == "associated" and audit.decision_ == "flagged"


def test_fourteen_findings(figures, reports):
    whole = load_npz(
        data_file("nih_multilabel.npz"), "all", group="patient_id", finding="Pneumothorax"
    )
    with np.load(data_file("nih_multilabel.npz")) as file:
        Y = pd.DataFrame(file["y"], columns=file["class_names"])
    is_test = pd.factorize(whole.groups)[0] % 2 == 1
    model, at_96 = pretrained(), Preprocess(96, 3, **IMAGENET)
    pooled = LayerFeatureExtractor(model, "fc:input", preprocess=at_96).fit_transform(
        whole.X[~is_test]
    )
    heads = [LogisticRegression(C=0.02, max_iter=1000).fit(pooled, Y[name][~is_test]) for name in Y]
    model.fc = torch.nn.Linear(512, len(heads))
    model.fc.weight.data[:] = torch.tensor(np.vstack([head.coef_ for head in heads]))
    model.fc.bias.data[:] = torch.tensor(np.hstack([head.intercept_ for head in heads]))
    frame = whole.frame[is_test]
    drain = frame["drain"].map({0: "absent", 1: "present"}).where(frame["drain_by_human"] == 1)
    audit = MultiLabelAudit(model, preprocess=at_96, threshold=Y[~is_test].mean().to_dict())
    with warnings.catch_warnings(action="ignore"):  # rare findings get no verdict
        audit.fit(
            whole.X[is_test],
            Y[is_test],
            frame[["view", "sex", "age"]].assign(drain=drain),
            whole.groups[is_test],
            groups_train=whole.groups[~is_test],
        )
    audit.to_html(reports / "nih.html", title="Fourteen findings, on ChestX-ray14")
    figures["NIH, images"], figures["NIH, findings with a verdict"] = (
        is_test.sum(),
        audit.performance_["performs"].sum(),
    )
    counts = audit.findings_.query("kind == 'attribute'").groupby(["cue", "verdict"]).size()
    figures |= {f"NIH, {cue} is {verdict}": n for (cue, verdict), n in counts.items()}
    assert counts["view"].filter(["evidence_of_use", "associated"]).sum() >= 1


def test_words_for_the_first_lead_of_waterbirds(figures):
    pytest.importorskip("transformers")
    train, held = (load_npz(data_file("waterbirds.npz"), split) for split in ("train", "val"))
    model = with_linear_head(train.X[::4], train.y[::4]).model
    finder = ShortcutFinder(model, preprocess=AT_64_PIXELS).fit(held.X, held.y)
    words = finder.words(held.X[::2])
    figures |= {
        f"Waterbirds, cue 1, {word}": value for word, value in words.iloc[[0, 1, -2, -1]].items()
    }
    assert {"water", "a forest"} & set(words.index[[0, -1]])
