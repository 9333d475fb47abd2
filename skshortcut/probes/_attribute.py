"""``AttributeProbe``: the layers from which a site, a scanner or a sex can be predicted."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from skshortcut._stats import MIN_PATIENTS, balanced_order
from skshortcut._utils.columns import read_attribute
from skshortcut._utils.progress import Verbose
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import as_groups, as_labels, check_number
from skshortcut.features._internal import as_features
from skshortcut.probes._decoding import decode


class AttributeProbe(BaseEstimator):
    """Measure how well an attribute can be decoded from each layer, among images of one label.

    Images are compared only within a label. Otherwise, an attribute that is correlated with the
    disease could be predicted from the disease alone. A high AUROC does not show that the model
    uses the attribute: its output may ignore what its features hold.

    The decoder is a cross-fitted ridge regression on standardised features. Within each label, each
    value of the attribute is compared with the other values. The AUROC is the mean over those
    comparisons, weighted by the size of the smaller side. A comparison is left out if one side has
    fewer than ten images, or ten patients.

    Read more in the :doc:`user guide </guide/sites>`.

    Parameters
    ----------
    max_samples : int, default=2000
        The largest number of samples to use. They are drawn evenly from the labels.
    alpha : float, default=0.05
        The intervals have the level ``1 - alpha``. They treat patients as the independent units,
        and are widened by the square root of two to allow for the variance of the decoder.
    random_state : int, RandomState or None, default=0
        Seeds the sample and the folds.
    verbose : bool or "auto", default="auto"
        Whether to show progress. ``"auto"`` shows it once the work has taken three seconds.

    Attributes
    ----------
    auroc_ : Series
        The AUROC at each layer. Chance is 0.5.
    auroc_interval_ : DataFrame
        The ends of each layer's interval, in the columns ``low`` and ``high``.

    See Also
    --------
    ShortcutAudit : Also tests whether the score follows the attribute.

    References
    ----------
    Glocker, Jones, Bernhardt and Winzeck. Algorithmic encoding of protected characteristics in
    chest X-ray disease detection models. eBioMedicine, 2023.

    Examples
    --------
    >>> from skshortcut import LayerFeatures
    >>> site = np.arange(200) % 2
    >>> noise = np.random.default_rng(0).normal(size=(200, 5))
    >>> feats = LayerFeatures({"early": noise + 9 * site[:, None], "late": noise})
    >>> probe = AttributeProbe().fit(feats, site, labels=np.arange(200) // 100)
    >>> (probe.auroc_interval_["low"] > 0.5).to_dict()
    {'early': True, 'late': False}
    """

    def __init__(
        self,
        *,
        max_samples: int = 2000,
        alpha: float = 0.05,
        random_state: RandomStateLike = 0,
        verbose: Verbose = "auto",
    ) -> None:
        self.max_samples = max_samples
        self.alpha = alpha
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, feats: Any, attribute: Any, labels: Any = None, groups: Any = None) -> Self:
        """Decode the attribute at every layer.

        Parameters
        ----------
        feats : LayerFeatures, or a 2-D array as one layer
            The features of the samples.
        attribute : array-like of shape (n_samples,)
            Each sample's value, such as its site. A numeric attribute with many values is cut at
            its median. Samples without a value are left out.
        labels : array-like of shape (n_samples,), default=None
            Each sample's class. By default, the labels in ``feats`` are used. Without labels, all
            samples are compared with each other.
        groups : array-like of shape (n_samples,), default=None
            Each sample's patient. By default, the groups in ``feats`` are used.

        Returns
        -------
        self
        """
        check_number("max_samples", self.max_samples, 2 * MIN_PATIENTS, integer=True)
        check_number("alpha", self.alpha, 1e-3, 0.5)
        features = as_features(self, feats, reset=True)
        n_samples = len(features)
        labels = features.labels if labels is None else as_labels(labels, n_samples)
        if labels is None:
            labels = np.zeros(n_samples)  # one label for all, so that all samples are compared
        groups = features.groups if groups is None else as_groups(groups, n_samples)
        values = _as_categories(attribute, labels, groups)
        seed = as_seed(self.random_state)

        rows = sample_by_label(features.sample_ids, labels, self.max_samples, seed)
        sample = features.replace(labels=labels, groups=groups)[rows]
        results = decode(sample, {"attribute": values[rows]}, seed, self.verbose)
        if "attribute" not in results:
            # scikit-learn's estimator checks look for the words "one class" and "1 sample".
            raise ValueError(
                f"No label has two values of the attribute with {MIN_PATIENTS} samples or groups "
                "each, so it cannot be told from the label. An attribute with one class, or a set "
                "of 1 sample, is not enough."
            )

        auroc = results["attribute"]["auroc"]
        half_width = special.ndtri(1 - self.alpha / 2) * results["attribute"]["error"]
        interval = pd.DataFrame({"low": auroc - half_width, "high": auroc + half_width})
        self.auroc_ = auroc
        self.auroc_interval_ = interval.clip(0, 1)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _as_categories(attribute: Any, labels: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Return an attribute as text, with a quantity cut at its median and "" where it is missing."""
    values = read_attribute(attribute, len(labels)).grouped(labels, groups)
    categories = values.in_bands(2)  # this changes only a quantity
    categories = categories.with_rare_merged(MIN_PATIENTS)
    return categories.text.astype(str)


def sample_by_label(
    sample_ids: np.ndarray, labels: np.ndarray, max_samples: int, seed: int
) -> np.ndarray:
    """Return up to ``max_samples`` random rows, ascending, shared equally among the labels."""
    shuffled = balanced_order(sample_ids, labels, seed)
    return np.sort(shuffled[:max_samples])
