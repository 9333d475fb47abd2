import numpy as np
import pandas as pd
import pytest

from skshortcut import ShortcutAudit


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
def test_quantities_as_they_are_typed(typed, rng):
    y, numbers = np.arange(400) % 2, rng.integers(30, 230, 400)
    scores = 2 * y + rng.normal(size=400) + numbers / 100 - 2
    plain, found = (
        ShortcutAudit.from_predictions(scores, y, {"a": v}).findings_
        for v in (numbers, typed(numbers))
    )
    assert found.loc["a", "effect"] == pytest.approx(plain.loc["a", "effect"])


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
