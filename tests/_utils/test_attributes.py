from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from skshortcut import DatasetAudit, ShortcutAudit, ShortcutRepair
from skshortcut.datasets import untying_subsample, untying_weights


@cache
def effect_of_quantity(typed):
    rng = np.random.default_rng(0)
    y, numbers = np.arange(400) % 2, rng.integers(30, 230, 400)
    scores = 2 * y + rng.normal(size=400) + numbers / 100 - 2
    audit = ShortcutAudit.from_predictions(scores, y, {"a": typed(numbers)})
    return audit.findings_.loc["a", "effect"]


@pytest.mark.parametrize(
    "typed",
    [
        lambda n: [f" {value} kg" for value in n],
        lambda n: [f"1 {value:03d}" for value in n],
        lambda n: pd.Timestamp("2020-01-01") + pd.to_timedelta(n, "D"),
        lambda n: (pd.Timestamp("2020-01-01") + pd.to_timedelta(n, "D")).strftime("%Y-%m-%d"),
        lambda n: (pd.Timestamp("2020-01-01") + pd.to_timedelta(n, "D")).strftime("%d.%m.%Y"),
        lambda n: (pd.Timestamp("2020-01-01") + pd.to_timedelta(n, "D")).strftime("%m/%d/%Y"),
        lambda n: (pd.Timestamp("2020-01-01") + pd.to_timedelta(n, "D")).strftime("%d %b %Y"),
    ],
)
def test_quantities_as_they_are_typed(typed):
    assert effect_of_quantity(typed) == pytest.approx(effect_of_quantity(np.asarray))


def test_one_value_in_several_spellings_is_one_and_unclear_dates_are_refused(rng):
    y = np.arange(400) % 2
    scores, sites = (
        y + rng.normal(size=400),
        rng.choice(["Zürich", "ZÜRICH ", "Zu\u0308rich", "Bern"], 400),
    )
    assert ShortcutAudit.from_predictions(scores, y, {"a": sites}).images_["a"].nunique() == 2
    dates = [f"{day:02d}/{month:02d}/2020" for day, month in rng.integers(1, 13, (400, 2))]
    with pytest.raises(ValueError, match="2024-01-31"):
        ShortcutAudit.from_predictions(scores, y, {"a": dates})


CODES = {
    "whole numbers": lambda site: site + 101,
    "decimals": lambda site: site / 10 + 2,
    "dates": lambda site: pd.Timestamp("2020-01-01") + pd.to_timedelta(30 * site, "D"),
    "numbers with a unit": lambda site: [f"{number} kV" for number in 80 + site],
}


def sites_that_predict_the_label(rng, n=1600):
    site = rng.integers(16, size=n)
    return site, (rng.random(n) < np.where(site % 2, 0.8, 0.2)).astype(int)


@cache
def figures_of_sites(written):
    rng = np.random.default_rng(0)
    site, y = sites_that_predict_the_label(rng)
    scores = 2 * y + site % 2 + rng.normal(size=len(y)) - 1.5
    column = written(site)
    harm = ShortcutAudit.from_predictions(scores, y, {"a": column}).harm_
    risks = DatasetAudit().fit(None, y, {"a": column}).risks_
    remedies = untying_weights(y, column), untying_subsample(y, column)
    return np.r_[harm.to_numpy()[0], risks["auc_alone"], *remedies]


@pytest.mark.parametrize("written", CODES.values(), ids=CODES)
def test_codes_are_read_as_categories_by_the_audits_and_the_remedies(written):
    np.testing.assert_allclose(figures_of_sites(written), figures_of_sites(pd.Categorical))


@pytest.mark.usefixtures("few_penalties")
def test_the_repair_reads_numbered_sites_as_categories(rng):
    site, y = sites_that_predict_the_label(rng)
    X = np.c_[y + rng.normal(size=len(y)), site % 2]
    model = LogisticRegression().fit(X, y)
    repair = ShortcutRepair(model, "last_layer", validate=False).fit(X, y, site + 101)
    assert abs(repair.model_.coef_[0, 1]) < 0.2 * model.coef_[0, 1]


@pytest.mark.parametrize("n_images", [300, 20000])
@pytest.mark.parametrize("has_patients", [False, True])
def test_both_audits_give_an_age_the_same_bands_and_auc(n_images, has_patients, rng):
    patient = np.arange(n_images) // (3 if has_patients else 1)
    age = rng.normal(60, 12, n_images).round()[patient]
    y = (age + rng.normal(0, 20, n_images)[patient] > 60).astype(int)
    known = {"attributes": {"age": age}, "groups": patient if has_patients else None}
    of_model = ShortcutAudit.from_predictions(2 * y - 1 + rng.normal(size=n_images), y, **known)
    of_data = DatasetAudit().fit(None, y, **known)
    assert of_model.harm_["auc_attribute_alone"].item() == of_data.risks_["auc_alone"].item()
    assert of_model.images_["age"].nunique() == len(of_data.cells_) / 2 == 4


@pytest.mark.parametrize("period", ["weekends", "one ward", "one noisy ward"])
def test_an_effect_that_bands_would_average_away_is_not_cleared(period, rng):
    y, day = rng.integers(2, size=(2, 8000))[0], rng.integers(700, size=8000)
    scores, ward = 2 * y - 1 + rng.normal(size=8000), day % 60
    column, change = {
        "weekends": (pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"), 0.7 * (day % 7 > 4)),
        "one ward": (ward, 1.0 * (ward == 31)),
        "one noisy ward": (ward, 9 * rng.normal(size=8000) * (ward == 31)),
    }[period]
    assert ShortcutAudit.from_predictions(scores, y, {"a": column}).decision_ == "clear"
    assert ShortcutAudit.from_predictions(scores + change, y, {"a": column}).decision_ != "clear"


@pytest.mark.parametrize("blank", [None, np.nan, "", " ", pd.NaT])
def test_a_column_with_no_values_is_an_error(blank, rng):
    y, column = np.arange(40) % 2, [blank] * 40
    for call in (
        lambda: ShortcutAudit.from_predictions(y + rng.normal(size=40), y, {"site": column}),
        lambda: DatasetAudit().fit(None, y, {"site": column}),
        lambda: untying_weights(y, column),
    ):
        with pytest.raises(ValueError, match="blank for every image"):
            call()


@pytest.mark.parametrize("odd", ["3b", "3 B", "12*"])
def test_a_code_with_a_letter_is_not_read_as_a_number_with_a_unit(odd):
    column = [*map(str, range(1, 20)), odd] * 20
    with pytest.raises(ValueError, match="mixes numbers with"):
        DatasetAudit().fit(None, np.arange(400) // 200, {"ward": column})
