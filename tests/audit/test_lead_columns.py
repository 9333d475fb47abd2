"""A lead may be the disease, so it flags a model only once a person has named it."""

import pandas as pd
import pytest
from scans import two_sites

from skshortcut import ShortcutAudit
from skshortcut.exceptions import ResultWarning


@pytest.mark.parametrize(
    "as_attributes",
    [
        lambda lead: lead,
        lambda lead: lead.to_frame().assign(sex=lead.index // 2 % 2),
        lambda lead: {"lead": lead},
        lambda lead: {"cue 2 present": lead.to_numpy()},
    ],
)
def test_a_lead_leaves_the_decision_open(as_attributes, rng):
    scores, y, has_lead = two_sites(rng, 400, shift=4, tie=0.8)
    lead = pd.Series(has_lead, name="cue 1")
    with pytest.warns(ResultWarning, match="may be the disease"):
        audit = ShortcutAudit.from_predictions(
            scores, y, as_attributes(lead), fail_on=["associated"]
        )
    assert audit.decision_ == "open"
    assert audit.summary()["first_page"]["next"][0].startswith("Look at the images of")

    named = ShortcutAudit.from_predictions(scores, y, lead.rename("ruler"))
    assert named.decision_ == "flagged"
    assert named.harm_["auc_balanced"].iloc[0] == audit.harm_["auc_balanced"].iloc[0]


def test_a_lead_does_not_excuse_the_site_that_it_shows(rng):
    scores, y, site = two_sites(rng, 400, shift=4, tie=0.8)
    with pytest.warns(ResultWarning):
        audit = ShortcutAudit.from_predictions(scores, y, {"cue 1": site, "site": site})
    assert audit.decision_ == "flagged"
