"""The audit on two real source confounds, and its speed."""

import numpy as np
import torch
from realdata import AT_64_PIXELS, data_file, pretrained, sample
from sklearn.linear_model import LogisticRegression

from skshortcut import LayerFeatureExtractor, ShortcutAudit
from skshortcut.datasets import load_npz, split_by_group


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


def test_ham10000(figures, tmp_path):
    train, test = splits("ham10000_melanoma", "lesion_id")
    audit = with_linear_head(train.X, train.y)
    audit.fit(test.X, test.y, test.frame[["source"]], test.groups, groups_train=train.groups)
    audit.to_html(tmp_path / "report.html")
    figures["HAM10000, AUC"] = audit.performance_.auc
    figures["HAM10000, effect of the source"] = audit.findings_.loc["source", "effect"]
    assert audit.findings_.loc["source", "verdict"] == "evidence_of_use"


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
    assert verdicts.tolist() == ["evidence_of_use", "cannot_tell"]


def test_two_thousand_images(timed):
    audit = with_linear_head(*sample("cifar10", "test", 200, [0, 1]))
    X, y = sample("cifar10", "train", 1000, [0, 1])
    timed(
        "audit of 2,000 images",
        lambda: audit.fit(X, y, {"site": np.arange(2000) // 1000}),
        rounds=1,
    )
    assert audit.findings_.loc["site", "verdict"] == "not_detected"
