"""A repair must not read the cue in order to cancel a true difference in severity."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from skshortcut import ShortcutRepair

pytestmark = pytest.mark.usefixtures("few_penalties")


def study(rng, weight_of_cue, n_sites=2, n_features=2):
    """Return a model, its inputs, and the direction in which the cue and the disease move them.

    Half of the sites leave a cue, and have more of the ill, and patients who are more severe by 0.8
    standard deviations. The features are a random rotation of the severity, the cue and noise.
    """
    y = np.arange(1500) % 2
    has_cue = np.where(rng.random(1500) < 0.7, y, 1 - y)
    factors = rng.normal(size=(1500, n_features))
    factors[:, 0] += 2 * y + 0.8 * has_cue
    factors[:, 1] += 2 * has_cue
    rotation, _ = np.linalg.qr(rng.normal(size=(n_features, n_features)))
    X = factors @ rotation
    model = LogisticRegression().fit(X, y)
    model.coef_ = np.array([rotation[0] + weight_of_cue * rotation[1]])
    site = 2 * rng.integers(n_sites // 2, size=1500) + has_cue
    return model, (X, y, site.astype(str)), rotation[:2]


@pytest.mark.parametrize(("n_sites", "n_features"), [(2, 2), (20, 2), (2, 40)])
def test_a_sound_model_is_left_alone(n_sites, n_features, rng):
    model, data, _ = study(rng, 0, n_sites, n_features)
    with pytest.warns(UserWarning, match="difference in the patients' severity could explain"):
        repair = ShortcutRepair(model, label_noise=0, batch_size=1500).fit(*data)
    assert repair.method_ == "unchanged"


@pytest.mark.parametrize("method", ["erase", "last_layer"])
@pytest.mark.parametrize("weight_of_cue", [0.5, 3, -1.5])
def test_the_cue_loses_its_weight_and_gets_no_opposite_one(method, weight_of_cue, rng):
    """To score both sites alike, the cue would need a weight of -0.4."""
    model, data, directions = study(rng, weight_of_cue)
    repair = ShortcutRepair(model, [method], label_noise=0, batch_size=1500).fit(*data)
    of_severity, of_cue = directions @ repair.model_.coef_[0]
    assert repair.method_ == method
    assert of_cue / of_severity == pytest.approx(0, abs=0.15)
