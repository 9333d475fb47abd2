"""Whether the images show an attribute, among those of one label."""

import numpy as np
import pandas as pd
from scipy import special

from skshortcut._stats import Interval
from skshortcut._utils.attributes import Attribute
from skshortcut.audit._data_checks._evidence import DataEvidence
from skshortcut.audit._data_checks._label_prediction import AucTest
from skshortcut.audit._groupings import BLANK, for_tables
from skshortcut.features import LayerFeatures
from skshortcut.probes._internal import decode


def auc_visible(evidence: DataEvidence, attribute: Attribute, level: float) -> AucTest | None:
    """Decode the attribute within labels, with a linear probe; ``None`` if that cannot be done.

    The probe tries each value against the others, and also the values with more of the last class
    than usual against those with less. The second works where each value alone is too small.
    """
    if evidence.views is None:
        return None
    rows = evidence.sample
    labels = evidence.cases.codes
    is_last_class = pd.Series(labels == labels.max())
    has_more = is_last_class.groupby(attribute.codes).transform("mean") > is_last_class.mean()
    targets = {
        "values": np.where(attribute.is_known, for_tables(attribute).text.astype(str), BLANK)[rows],
        "sides": np.where(has_more, "more", "fewer")[rows],
    }
    features = LayerFeatures(
        evidence.views.visible,
        sample_ids=evidence.ids[rows],
        labels=labels[rows],
        groups=evidence.sampled_patients,
    )
    tables = decode(features, targets, evidence.seed, verbose=False)
    if not tables:
        return None

    table = pd.concat(tables)
    auc, error = table.loc[table["auroc"].idxmax(), ["auroc", "error"]]
    margin = special.ndtri(1 - evidence.budget.alpha / 2) * error
    interval = Interval(*np.clip([auc, auc - margin, auc + margin], 0, 1))
    z_critical = -special.ndtri(level)
    return AucTest(interval, is_significant=auc - z_critical * error > 0.5)
