import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import roc_auc_score

from skshortcut import AttributeProbe, LayerFeatures


def test_the_probe_reads_an_attribute_but_not_through_the_label_or_the_patient(rng):
    patient = np.arange(900) // 3
    y = patient % 2
    site = np.where(rng.random(300)[patient] < 0.85, y, 1 - y)
    noise = rng.normal(size=(900, 2))
    layers = {
        "site": noise + np.c_[1.5 * site, 0 * site],
        "label": noise + 5 * y[:, None],
        "patient": rng.normal(size=(300, 400))[patient] + rng.normal(size=(900, 400)) / 9,
    }
    probe = AttributeProbe().fit(LayerFeatures(layers), site, y, patient)
    assert_allclose(probe.auroc_, [stats.norm.cdf(1.5 / np.sqrt(2)), 0.5, 0.5], atol=0.13)
    assert (probe.auroc_interval_["low"] > 0.5).tolist() == [True, False, False]
    _, by_label, by_patient = AttributeProbe().fit(LayerFeatures(layers), site).auroc_
    assert by_label == pytest.approx(roc_auc_score(site, y), abs=0.03) and by_patient > 0.9
    with pytest.raises(ValueError, match="cannot be told from the label"):
        AttributeProbe().fit(LayerFeatures(layers), y, y)
