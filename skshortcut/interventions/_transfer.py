"""The estimator that edits images to look as if another site had made them."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skshortcut._stats import MIN_PATIENTS, balanced_order, find_contrasts, join_copies
from skshortcut._utils.attributes import MISSING, Attribute
from skshortcut._utils.columns import read_attribute
from skshortcut._utils.progress import Verbose
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import (
    check_aligned,
    check_choice,
    check_number,
    listing,
    require_labels,
)
from skshortcut.exceptions import InputError
from skshortcut.images import Images, open_images
from skshortcut.images._internal import restore_container
from skshortcut.interventions._appearance import TransferredImages
from skshortcut.interventions._cross_fitting import cross_fit
from skshortcut.interventions._sample import MIN_IMAGE_SIDE, Sample, can_be_edited, label_columns
from skshortcut.interventions._selection import learn_appearance
from skshortcut.interventions._terms import ASPECTS


class CueTransfer(BaseEstimator):
    """Learn how the images of each site differ, and give an image another site's appearance.

    The site may be any categorical attribute, such as the scanner. Its values are compared only
    among images of one label. The direction in which the labels differ is also removed, so that a
    site's more severe cases are not mistaken for its appearance.

    An appearance has four aspects: ``"colour"`` (tone curves), ``"texture"`` (sharpness and noise),
    ``"layout"`` (fixed marks and frames) and ``"patch"`` (a small mark that moves).

    Read more in the :doc:`manual </reference/edits>`.

    Parameters
    ----------
    max_images : int, default=800
        The largest number of images to learn from. Fewer are used if the images are large.
    channel_axis : {None, 1, -1}, default=None
        The axis of ``X`` that holds the channels. By default, it is inferred from the shape.
    random_state : int, RandomState or None, default=0
        Seeds the sample and the edits.
    verbose : bool or "auto", default="auto"
        Whether to show progress. ``"auto"`` shows it once the work has taken three seconds.

    Attributes
    ----------
    values_ : list of str
        The values of the attribute whose appearance was learned. For that, some label must have ten
        patients with the value, and ten with other values.
    aspects_ : list of str
        The aspects in which the values were found to differ, the strongest first.
    visibility_ : float
        How visible the attribute is in the images: the AUC with which a linear probe tells its
        values apart, among held-out patients of one label.
    captured_ : float
        How well the edits work: the share of the gap in the probe's score between two values that
        they close. At 1, edited images score on average as the other value's images do. It is NaN
        if there is no gap.

    See Also
    --------
    ShortcutAudit : Uses these edits to show what a model reads.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y, site = np.arange(120) % 2, np.repeat(["dark", "light"], 60)
    >>> X = rng.normal(0.3, 0.05, (120, 16, 16)) + 0.2 * (site == "light")[:, None, None]
    >>> transfer = CueTransfer().fit(X, y, site)
    >>> transfer.aspects_
    ['colour']
    >>> print(f"{transfer.transfer(X[:60], 'dark', to='light').mean():.1f}")
    0.5
    """

    def __init__(
        self,
        *,
        max_images: int = 800,
        channel_axis: int | None = None,
        random_state: RandomStateLike = 0,
        verbose: Verbose = "auto",
    ) -> None:
        self.max_images = max_images
        self.channel_axis = channel_axis
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, attribute: Any, groups: Any = None) -> Self:
        """Learn the appearance of each value of the attribute.

        Parameters
        ----------
        X : images
            Two-dimensional images, grey or in colour. They may differ in size.
        y : array-like of shape (n_samples,)
            Each image's class. It is enough if one class occurs with two values.
        attribute : array-like of shape (n_samples,)
            Each image's value, such as its site. Images without a value are left out.
        groups : array-like of shape (n_samples,), default=None
            Each image's patient. The edits are then evaluated on patients that they were not
            learned from.

        Returns
        -------
        self
        """
        # A failed fit must not leave the previous one in use.
        self.__dict__.pop("_appearance", None)
        check_number("max_images", self.max_images, 4 * MIN_PATIENTS, integer=True)
        check_aligned(X=X, y=y, attribute=attribute, groups=groups)
        images = self._open_images(X)
        seed = as_seed(self.random_state)
        labels = require_labels(None, images.labels(y), len(images), self)
        _, classes = np.unique(labels, return_inverse=True)
        values = read_attribute(images.matched(attribute, "attribute"), len(images))
        values = values.grouped(classes, images.groups(groups))
        is_quantity = values.numbers is not None
        if is_quantity:
            raise InputError(
                "attribute is a quantity. Cut it into a few bands, as pandas.qcut does. If its "
                "numbers are codes, give it dtype='category'.",
                "attribute",
            )

        image_ids, _ = images.survey(self.verbose)
        patients = join_copies(image_ids, images.groups(groups))
        self.values_ = _comparable_values(values, classes, patients)
        n_values = len(self.values_)
        if n_values < 2:
            raise InputError(
                f"No label has {MIN_PATIENTS} patients or images for each of two values of the "
                "attribute, so its appearance cannot be told from the disease. Add such images.",
                "attribute",
            )

        # Sample evenly from each combination of a class and a value.
        value_names = values.text
        codes = pd.Index(self.values_).get_indexer(value_names)
        strata = classes * (n_values + 1) + (codes + 1)  # a missing value has the code -1
        rows = balanced_order(image_ids, strata, seed)
        rows = rows[codes[rows] != MISSING][: self.max_images]
        sample = Sample.read(
            images.take(rows),
            codes=codes[rows],
            classes=classes[rows],
            labels=label_columns(classes[rows]),
            patients=None if patients is None else patients[rows],
            n_values=n_values,
        )

        # To evaluate the edits, make every value resemble the most frequent one, and that one the
        # runner-up.
        most_frequent, runner_up = sample.codes_by_frequency[:2]
        targets = np.full(n_values, most_frequent)
        targets[most_frequent] = runner_up
        evaluation = cross_fit(sample, targets, seed, alpha=0.05)
        appearance = learn_appearance(sample, seed)

        self.visibility_ = evaluation.visibility.value
        self.captured_ = evaluation.captured
        self.aspects_ = appearance.aspects
        self._appearance = appearance
        return self

    def transfer(
        self, X: Any, attribute: Any, to: Any, aspects: str | Sequence[str] | None = None
    ) -> Any:
        """Edit images so that they have the appearance of another value of the attribute.

        Parameters
        ----------
        X : images
            The images, which are not changed.
        attribute : value or array-like of shape (n_samples,)
            The value that the images have, for all of them or for each.
        to : value or array-like of shape (n_samples,)
            The value whose appearance they should get.
        aspects : str or sequence of str, default=None
            The aspects to change. By default, all are changed.

        Returns
        -------
        images
            The edited images. If ``X`` is an array or a tensor, they have the same type and layout.
            Otherwise they are :class:`~skshortcut.images.Images`, which are edited when read.
        """
        return self._edit(X, attribute, to, aspects, as_control=False)

    def control(
        self, X: Any, attribute: Any, to: Any, aspects: str | Sequence[str] | None = None
    ) -> Any:
        """Edit images at random, by as much as :meth:`transfer` would edit them.

        This is the control for a transfer. It shows how far a model's score moves under a change of
        that size which carries no information. The parameters and the result are those of
        :meth:`transfer`.
        """
        return self._edit(X, attribute, to, aspects, as_control=True)

    def _edit(self, X: Any, attribute: Any, to: Any, aspects: Any, *, as_control: bool) -> Any:
        check_is_fitted(self)
        check_aligned(X=X, attribute=attribute, to=to)
        images = self._open_images(X)
        aspects = ASPECTS if aspects is None else np.ravel(aspects).tolist()
        for aspect in aspects:
            check_choice("aspects", aspect, ASPECTS)

        sources = self._encode_values(attribute, images, "attribute")
        targets = self._encode_values(to, images, "to")
        moves = np.column_stack([sources, targets])
        edited = TransferredImages(images, self._appearance.only(aspects), moves, as_control)
        return restore_container(X, images, edited)

    def _open_images(self, X: Any) -> Images:
        images = open_images(X, self.channel_axis)
        first_image = images.first().pixels[0]
        if not can_be_edited(first_image):
            raise InputError(
                f"X must hold 2-D images of at least {MIN_IMAGE_SIDE} pixels a side; the first has "
                f"the shape {first_image.shape}.",
                "X",
            )
        return images

    def _encode_values(self, given: Any, images: Images, name: str) -> np.ndarray:
        """Return each image's index in ``values_``, given one value for all or one for each."""
        is_scalar = np.ndim(given) == 0
        given = [given] * len(images) if is_scalar else images.matched(given, name)
        text = read_attribute(pd.Categorical(np.ravel(given)), len(images), name).text

        learned_values = pd.Index(self.values_).str.casefold()
        codes = learned_values.get_indexer(pd.Index(text).str.casefold())
        unknown_values = sorted(set(text[codes == MISSING]))
        if unknown_values:
            unknown_names = listing([value or "a blank" for value in unknown_values])
            raise InputError(
                f"{name} holds {unknown_names}, whose appearance was not learned. The learned "
                f"values are {listing(self.values_)}.",
                name,
            )
        return codes

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_appearance")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        return tags


def _comparable_values(
    attribute: Attribute, classes: np.ndarray, patients: np.ndarray | None
) -> list[str]:
    """Return the values that have enough patients in some class to be compared with the rest."""
    value_names = attribute.text
    all_values = attribute.values
    contrasts = find_contrasts(value_names.astype(str), classes, patients)
    if contrasts and len(all_values) == 2:
        return list(all_values)  # a contrast names only one of the two values that it compares
    compared_values = {contrast.value for contrast in contrasts}
    return [value for value in all_values if value in compared_values]
