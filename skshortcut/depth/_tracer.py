"""``ShortcutTracer``: the layer at which a cue takes over, from one model."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import Tags

from skshortcut._runtime import Output, Preprocessing, unwrap
from skshortcut._stats import Design, deal_units, in_turns, join_copies
from skshortcut._utils.attributes import read_attribute
from skshortcut._utils.devices import DeviceLike
from skshortcut._utils.estimators import SharingEstimator
from skshortcut._utils.progress import Verbose
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import check_aligned, check_number, encode_classes, require_labels
from skshortcut.depth._flips import FEWEST_VOTERS, Planter, marked_class, trace_flips
from skshortcut.exceptions import InputError
from skshortcut.features._internal import LayerSpec, ModelReader
from skshortcut.images import Images
from skshortcut.injectors import BaseInjector
from skshortcut.interventions import CueTransfer
from skshortcut.interventions._internal import CAPTURED, VISIBLE, label_columns


class ShortcutTracer(SharingEstimator):
    """Find the layer at which a cue starts to decide, with no clean twin.

    Half of the patients' images become the voters of a k-NN probe at each layer, with the cue
    planted so that it follows the label, as it would in training. The other half's images are shown
    with the cue and without it, and the answers that flip are counted.

    Read more in the :doc:`user guide </depth>`.

    Parameters
    ----------
    model : torch.nn.Module
        Or a wrapper around one. It is left as it was found.
    layers, preprocess, channel_axis, batch_size, device
        As for :class:`~skshortcut.LayerFeatureExtractor`.
    output : str, int or callable, default=None
        Picks the scores from a dict or a tuple, or one finding's column from a tensor.
    max_images : int, default=600
        The most images, of which half vote.
    alpha : float, default=0.05
        Intervals have level ``1 - alpha``, and count patients.
    random_state : int, RandomState or None, default=0
        Seeds the sample and the edits.
    verbose : bool or "auto", default="auto"
        Show progress.

    Attributes
    ----------
    trace_ : DataFrame
        By layer: the share of answers that is ``flipped`` towards the cue's class, less those
        flipped away from it, with ``flipped_low`` and ``flipped_high``.
    output_flips_ : Series
        The same for a probe on the model's outputs.
    deciding_layer_ : str or None
        The first layer with half of the last layer's flips. ``None`` if the cue flips under 15% of
        the answers at the last layer or at the outputs: a layer may hold what the head ignores.
    transfer_ : CueTransfer or None
        The edits that were learned, unless an injector was given.

    See Also
    --------
    ShortcutLocalizer : Compares a model with its clean twin.
    skshortcut.displays.TraceDisplay : Draws the result.

    Examples
    --------
    >>> from torch import nn
    >>> from skshortcut.injectors import SquareInjector
    >>> X, y = np.random.default_rng(0).random((120, 8, 8)) / 4, np.arange(120) % 2
    >>> model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.Conv2d(4, 1, 6), nn.Flatten())
    >>> _ = [nn.init.ones_(weights) for weights in model.parameters()]
    >>> ShortcutTracer(model).fit(X, y, SquareInjector(size=4)).deciding_layer_
    '0'
    """

    def __init__(
        self,
        model: Any,
        layers: LayerSpec = "auto",
        *,
        preprocess: Preprocessing = None,
        output: Output = None,
        max_images: int = 600,
        alpha: float = 0.05,
        channel_axis: int | None = None,
        batch_size: int = 64,
        device: DeviceLike = None,
        random_state: RandomStateLike = 0,
        verbose: Verbose = "auto",
    ) -> None:
        self.model = model
        self.layers = layers
        self.preprocess = preprocess
        self.output = output
        self.max_images = max_images
        self.alpha = alpha
        self.channel_axis = channel_axis
        self.batch_size = batch_size
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, attribute: Any, groups: Any = None) -> Self:
        """Trace a cue through the layers.

        Parameters
        ----------
        X : images
            Held-out images. For an injector, they must not have its cue yet.
        y : array-like of shape (n_samples,)
            Their classes.
        attribute : array-like of shape (n_samples,), or an injector
            Each image's site or the like, whose look :class:`~skshortcut.CueTransfer` learns. Of
            several values, the two whose scores are furthest apart are traced.
        groups : array-like of shape (n_samples,), default=None
            Patients, who never vote on themselves.
        """
        self.__dict__.pop("trace_", None)
        check_number("max_images", self.max_images, 4 * FEWEST_VOTERS, integer=True)
        check_number("alpha", self.alpha, 1e-3, 0.5)
        check_aligned(X=X, y=y, attribute=attribute, groups=groups)
        unwrap(self.model)  # which refuses a model that has no layers
        reader, images = ModelReader.of(self, X, self.model)
        reader.plan(images, self.layers)
        reader.start(images)
        labels = require_labels(None, images.labels(y), len(images), self)
        classes, seed = encode_classes(labels)[1], as_seed(self.random_state)
        ids = images.survey(self.verbose)[0]
        units = join_copies(ids, images.groups(groups))
        order, self.transfer_ = in_turns(ids, classes, seed), None
        if isinstance(attribute, BaseInjector):
            plant, marked = _planting(attribute, images, labels)
        else:
            text = read_attribute(images.matched(attribute, "attribute"), len(images)).text
            self.transfer_ = CueTransfer(random_state=seed, verbose=self.verbose)
            self.transfer_.fit(images, classes, attribute, units)
            order = order[np.isin(text[order], self.transfer_.values_)]
            scored = order[: self.max_images]
            plant, marked = _transferring(self.transfer_, reader, images, text, classes, scored)
        is_marked = classes == marked
        rows = order[in_turns(ids[order], is_marked[order], seed)][: self.max_images]
        own = None if units is None else units[rows]
        votes = deal_units(ids[rows], is_marked[rows].astype(int), own, 2, seed) == 0
        if np.bincount(is_marked[rows[votes]], minlength=2).min() < FEWEST_VOTERS:
            raise InputError(f"Each class needs {2 * FEWEST_VOTERS} patients or images.", "X")
        found = trace_flips(reader, plant, is_marked, rows[votes], rows[~votes], units, self.alpha)
        if found.deciding_layer is None and self.transfer_ and _was_missed(self.transfer_):
            raise InputError(
                "The images show the attribute in a way that no edit could copy, so it cannot be "
                "traced. Pass an injector that plants its cue.",
                "attribute",
            )
        self.output_flips_ = pd.Series(found.at_outputs, found.table.columns)
        self.deciding_layer_, self.trace_ = found.deciding_layer, found.table
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "trace_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        return tags


def _was_missed(transfer: CueTransfer) -> bool:
    return transfer.visibility_ >= VISIBLE and not transfer.captured_ >= CAPTURED


def _planting(injector: BaseInjector, images: Images, labels: np.ndarray) -> tuple[Planter, int]:
    """Plant the cue of the injector's target class, against none or against another class's."""
    fitted = clone(injector).set_params(channel_axis=1).fit(images, labels)
    marked = len(fitted.classes_) - 1 if fitted.one_cue_per_class else int(fitted._target)

    def plant(rows: np.ndarray, has_cue: np.ndarray) -> Images:
        cue = np.where(has_cue, marked, 0) if fitted.one_cue_per_class else has_cue
        return fitted.inject(images.take(rows), cue=cue).images

    return plant, marked


def _transferring(
    transfer: CueTransfer,
    reader: ModelReader,
    images: Images,
    text: np.ndarray,
    classes: np.ndarray,
    scored: np.ndarray,
) -> tuple[Planter, int]:
    """Move images between the two values whose outputs differ most, within classes."""
    values = np.array(transfer.values_, dtype=object)
    codes, ends = pd.Index(values).get_indexer(text[scored]), np.arange(2)
    if len(values) > 2:
        design = Design(codes, len(values), label_columns(classes[scored]), len(scored))
        effects = design.of_values @ reader.read(images.take(scored))
        apart = np.abs(effects[:, None] - effects).sum(axis=2) - np.eye(len(values))
        ends = np.array(np.unravel_index(apart.argmax(), apart.shape))
    at_ends = np.isin(codes, ends)

    def plant(rows: np.ndarray, has_cue: np.ndarray) -> Images:
        return transfer.transfer(images.take(rows), text[rows], values[ends[has_cue.astype(int)]])

    return plant, marked_class(classes[scored][at_ends], codes[at_ends] == ends[1])
