import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from skshortcut._stats import Design, estimate_severity

N_IMAGES = 2000
SITE = np.arange(N_IMAGES) % 2
LABEL = (np.arange(N_IMAGES) % 10 < 3 + 3 * SITE).astype(float)
DISEASE = np.array([1.0, 1, 1, 1, 0, 0, 0, 0])
CUE = np.array([2.0, 0, 0, 0, 0, 0, 0, 3])


@pytest.fixture
def design():
    return Design(SITE, 2, LABEL[:, None], N_IMAGES)


def draw(rng, severity=0.0, cue=0.0):
    """Draw statistics in which the second site has more severe cases, or a cue."""
    signal = np.outer(LABEL + severity * SITE, DISEASE) + np.outer(cue * SITE, CUE)
    return signal + rng.normal(size=signal.shape)


def test_the_effects_are_those_of_least_squares(design, rng):
    statistics = draw(rng, severity=0.5, cue=1)
    predictors = np.c_[LABEL, SITE]
    expected = LinearRegression().fit(predictors, statistics)
    label_effect, site_effect = expected.coef_.T
    fitted = design.fit(statistics)
    assert_allclose(fitted.label_effects, [label_effect], atol=1e-4)
    assert_allclose(fitted.value_effects, [-site_effect / 2, site_effect / 2], atol=1e-4)
    assert_allclose(fitted.residuals, statistics - expected.predict(predictors), atol=1e-4)


def test_an_effect_that_could_be_either_is_the_labels():
    design = Design(SITE, 3, SITE[:, None], N_IMAGES)
    fitted = design.fit(SITE[:, None].astype(float))
    assert_allclose(fitted.label_effects, 1, atol=0.01)
    assert_allclose(fitted.value_effects, 0, atol=0.01)


def test_the_variances_are_those_of_patients_with_identical_images(rng):
    patients = np.repeat(np.arange(60), 3)
    design = Design(SITE[patients], 2, LABEL[patients, None], 60)
    effects = design.fit(rng.normal(size=(60, 2000))[patients]).value_effects
    assert_allclose(effects.var(axis=1), design.variances, rtol=0.1)


def test_whitening_inverts_the_shrunk_covariance(design, rng):
    fitted = design.fit(draw(rng) @ rng.normal(size=(8, 8)))
    covariance = np.cov(fitted.residuals.T, bias=True)
    shrunk = 0.9 * covariance + 0.1 * np.diag(covariance.diagonal())
    assert_allclose(fitted.whitening.T @ shrunk @ fitted.whitening, np.eye(8), atol=1e-6)


def test_severity_is_read_from_the_kind_without_a_cue_and_removed_from_both(design, rng):
    with_cue = design.fit(draw(rng, severity=0.8, cue=1))
    without_cue = design.fit(draw(rng, severity=0.8))
    severity = estimate_severity([with_cue, without_cue])
    assert_allclose(severity, [[-0.4], [0.4]], atol=0.04)
    assert without_cue.reliable_effects(severity) is None
    assert_allclose(with_cue.reliable_effects(severity), [-CUE / 2, CUE / 2], atol=0.15)


def test_noise_is_not_taken_for_severity_where_site_and_label_are_correlated(rng):
    site = np.arange(200) % 2
    label = site ^ (np.arange(200) < 20)
    design = Design(site, 2, label[:, None], 200)
    kinds = [design.fit(0.3 * label[:, None] + rng.normal(size=(200, 20))) for _ in range(40)]
    assert_allclose(estimate_severity(kinds), 0, atol=0.06)


def test_neither_a_small_effect_nor_a_noisy_one_is_reliable(design, rng):
    no_severity = np.zeros((2, 1))
    assert design.fit(draw(rng, cue=0.08)).reliable_effects(no_severity) is None
    statistics = draw(rng, cue=0.3)
    assert design.fit(statistics).reliable_effects(no_severity) is not None
    few_patients = Design(SITE, 2, LABEL[:, None], n_patients=40)
    assert few_patients.fit(statistics).reliable_effects(no_severity) is None


def test_only_cells_that_severity_cannot_explain_are_dropped(design, rng):
    brightness = 5 * SITE[:, None]
    cells = draw(rng, severity=1) + brightness
    assert design.fit(cells).without_marked_cells().value_effects.shape == (2, 8)
    cells[:, 0] += 4 * SITE
    assert design.fit(cells).without_marked_cells().value_effects.shape == (2, 7)
