"""What counts as reliance on a cue, and what wrong labels account for."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from skshortcut import ShortcutRepair
from skshortcut.repair._reliance import RelianceMeter


def reliance(score, y, site, folds):
    return RelianceMeter(y, site, None, folds).measure(np.c_[-score, score]).value


def test_reliance_is_the_share_of_pairs_of_one_label_that_the_favoured_site_wins(rng):
    y, site = rng.integers(2, size=(2, 200))
    score = y - site + rng.normal(size=200)
    is_pair = (y[:, None] == y) & (site[:, None] < site)
    expected = np.mean((score[:, None] > score)[is_pair])
    assert reliance(score, y, site, 0 * y) == pytest.approx(expected)


def test_many_sites_show_none_by_chance(rng):
    y, site, folds = rng.integers(2, size=600), rng.integers(60, size=600), np.arange(600) % 3
    by_chance = [reliance(y + rng.normal(size=600), y, site, folds) for _ in range(10)]
    assert np.mean(by_chance) == pytest.approx(0.5, abs=0.03)
    assert reliance(y + 3 * (site % 2) + rng.normal(size=600), y, site, folds) > 0.9


def test_a_model_is_left_alone_if_wrong_labels_explain_its_reliance(rng):
    site = rng.integers(2, size=3000)
    is_ill = rng.random(3000) < np.where(site, 0.8, 0.1)
    X = np.c_[2.2 * (is_ill - 0.5) + rng.normal(size=3000), site + 0.1 * rng.normal(size=3000)]
    y = (is_ill ^ (rng.random(3000) < 0.04)).astype(int)

    def kept(weight_of_site, **options):
        model = LogisticRegression().fit([[0, 0], [1, 1]], [0, 1])
        model.coef_ = np.array([[2.2, weight_of_site]])
        return ShortcutRepair(model, ["erase"], batch_size=3000, **options).fit(X, y, site).method_

    with pytest.warns(UserWarning, match="5% of wrong labels would explain.*label_noise=0"):
        assert kept(0) == "unchanged"
    with pytest.warns(UserWarning, match="difference in the patients' severity could explain"):
        assert kept(0, label_noise=0) == "unchanged"
    assert kept(4) == "erase"


def test_a_method_that_loses_the_disease_with_the_cue_is_not_kept(rng):
    """The one good feature shows the disease and the site alike, so erasing one takes both."""
    y, site = rng.integers(2, size=(2, 900))
    X = np.c_[y + site + rng.normal(0, 0.3, 900), y + rng.normal(0, 2, 900)]
    with pytest.warns(UserWarning, match="'erase' clearly lowers the AUC within a value"):
        repair = ShortcutRepair(LogisticRegression().fit(X, y), ["erase"]).fit(X, y, site)
    assert repair.method_ == "unchanged" and repair.results_.loc["erase", "reliance"] < 0.6
