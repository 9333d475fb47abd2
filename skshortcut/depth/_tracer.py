"""``ShortcutTracer``: the layer at which a cue takes over, from one model."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import Tags

from skshortcut._runtime import Output, Preprocessing, unwrap
from skshortcut._stats import Design, assign_folds, balanced_order, join_copies
from skshortcut._utils.columns import read_attribute
from skshortcut._utils.devices import DeviceLike
from skshortcut._utils.estimators import SharingEstimator
from skshortcut._utils.progress import Verbose
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import check_aligned, check_number, encode_classes, require_labels
from skshortcut.depth._comparison_checks import PROBE_THE_HEAD
from skshortcut.depth._flips import (
    MIN_REFERENCE_PER_CLASS,
    CueSetter,
    Trace,
    marked_class,
    trace_flips,
)
from skshortcut.exceptions import InputError
from skshortcut.features._internal import LayerSpec, ModelReader
from skshortcut.images import Images
from skshortcut.injectors import BaseInjector
from skshortcut.interventions import CueTransfer
from skshortcut.interventions._internal import MIN_CAPTURED_SHARE, MIN_VISIBLE_AUC, label_columns


class ShortcutTracer(SharingEstimator):
    """Find the layer at which a cue starts to decide a model's answers, without a clean model.

    A k-NN probe is fitted at each layer on half of the patients' images, with the cue planted so
    that it follows the label, as it would in training. The probes predict the other half's images
    with the cue and without it, and the predictions that flip are counted.

    Read more in the :doc:`manual </reference/depth>`.

    Parameters
    ----------
    model : torch.nn.Module
        Or a wrapper around one. It is left as it was found.
    layers, preprocess, output, channel_axis, batch_size, device
        See :class:`~skshortcut._runtime.ModelSettings`.
    max_images : int, default=600
        The most images to use. The probes are fitted on half of them.
    alpha : float, default=0.05
        The intervals have level ``1 - alpha``, and allow for several images of one patient.
    random_state : int, RandomState or None, default=0
        Seeds the sample and the edits.
    verbose : bool or "auto", default="auto"
        Show progress.

    Attributes
    ----------
    trace_ : DataFrame
        By layer: the share of predictions that is ``flipped`` towards the cue's class, minus those
        flipped away from it, with ``flipped_low`` and ``flipped_high``.
    output_flips_ : Series
        The same for a probe on the model's outputs.
    deciding_layer_ : str or None
        The first layer with half as many flips as the outputs. It is ``None`` if the cue flips
        under 15% of the predictions at the outputs, since a layer may hold what the head ignores.
        If the outputs follow the cue and no layer shows it, ``fit`` raises an error.
    transfer_ : CueTransfer or None
        The edits that were learned, unless an injector was given.

    See Also
    --------
    ShortcutLocalizer : Compares a model with one that was trained without the cue.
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
            Each image's site, scanner or other attribute. :class:`~skshortcut.CueTransfer` learns
            how it appears. Of several values, the two whose scores differ most are traced.
        groups : array-like of shape (n_samples,), default=None
            Patients. A patient's images are either all fitted on or all predicted.
        """
        self.__dict__.pop("trace_", None)  # a failed fit must not look fitted
        # Two classes, in each of two halves.
        check_number("max_images", self.max_images, 4 * MIN_REFERENCE_PER_CLASS, integer=True)
        check_number("alpha", self.alpha, 1e-3, 0.5)
        check_aligned(X=X, y=y, attribute=attribute, groups=groups)
        unwrap(self.model)  # raises for a model whose layers cannot be read

        reader, images = ModelReader.of(self, X, self.model)
        reader.plan(images, self.layers, for_probes=True)
        reader.start(images)
        labels = require_labels(None, images.labels(y), len(images), self)
        _, label_codes = encode_classes(labels)
        seed = as_seed(self.random_state)
        sample_ids, _ = images.survey(self.verbose)
        patients = join_copies(sample_ids, images.groups(groups))
        # All rows, shuffled, with the classes alternating.
        candidate_rows = balanced_order(sample_ids, label_codes, seed)

        self.transfer_ = None
        if isinstance(attribute, BaseInjector):
            set_cue, marked_code = _injected_cue(attribute, images, labels)
        else:
            values = read_attribute(images.matched(attribute, "attribute"), len(images)).text
            self.transfer_ = CueTransfer(random_state=seed, verbose=self.verbose)
            self.transfer_.fit(images, label_codes, attribute, patients)
            has_learned_value = np.isin(values[candidate_rows], self.transfer_.values_)
            candidate_rows = candidate_rows[has_learned_value]
            sample_rows = candidate_rows[: self.max_images]
            set_cue, marked_code = _transferred_cue(
                self.transfer_, reader, images, values, label_codes, sample_rows
            )

        is_marked = label_codes == marked_code
        reference_rows, query_rows = self._split(
            candidate_rows, sample_ids, is_marked, patients, seed
        )
        trace = trace_flips(
            reader, set_cue, is_marked, reference_rows, query_rows, patients, self.alpha
        )
        _check_probes_saw_cue(trace)
        if trace.deciding_layer is None and self.transfer_ is not None:
            _check_cue_was_captured(self.transfer_)

        self.output_flips_ = pd.Series(trace.at_outputs, index=trace.table.columns)
        self.deciding_layer_ = trace.deciding_layer
        self.trace_ = trace.table
        return self

    def _split(
        self,
        candidate_rows: np.ndarray,
        sample_ids: np.ndarray,
        is_marked: np.ndarray,
        patients: np.ndarray | None,
        seed: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Sample the candidates, and split them by patient into reference rows and query rows.

        As far as possible, half of the sample belongs to the marked class.
        """
        order = balanced_order(sample_ids[candidate_rows], is_marked[candidate_rows], seed)
        rows = candidate_rows[order][: self.max_images]
        row_patients = None if patients is None else patients[rows]
        halves = assign_folds(sample_ids[rows], is_marked[rows].astype(int), row_patients, 2, seed)
        reference_rows = rows[halves == 0]
        query_rows = rows[halves == 1]

        class_sizes = np.bincount(is_marked[reference_rows], minlength=2)
        if class_sizes.min() < MIN_REFERENCE_PER_CLASS:
            raise InputError(
                f"Tracing needs at least {2 * MIN_REFERENCE_PER_CLASS} patients, or images without "
                "groups, of each class. Pass more.",
                "X",
            )
        return reference_rows, query_rows

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "trace_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        return tags


def _injected_cue(
    injector: BaseInjector, images: Images, labels: np.ndarray
) -> tuple[CueSetter, int]:
    """Return a function that plants the injector's cue, and the code of the class that it marks.

    Where each class has a cue of its own, "with the cue" means the last class's, and "without"
    means the first class's.
    """
    # The images are already open, and so have their channels first.
    injector = clone(injector).set_params(channel_axis=1).fit(images, labels)
    if injector.one_cue_per_class:
        marked_code = len(injector.classes_) - 1
    else:
        marked_code = int(injector._target)  # the code of its target_class

    def set_cue(rows: np.ndarray, has_cue: np.ndarray) -> Images:
        cue = has_cue
        if injector.one_cue_per_class:
            cue = np.where(has_cue, marked_code, 0)
        return injector.inject(images.take(rows), cue=cue).images

    return set_cue, marked_code


def _transferred_cue(
    transfer: CueTransfer,
    reader: ModelReader,
    images: Images,
    values: np.ndarray,
    label_codes: np.ndarray,
    sample_rows: np.ndarray,
) -> tuple[CueSetter, int]:
    """Return a function that edits the attribute, and the code of the class that the cue marks.

    Two of the attribute's ``values`` are chosen, on the images at ``sample_rows``. An image "with
    the cue" is edited to look like one of them, and an image without it like the other.
    """
    categories = np.array(transfer.values_, dtype=object)
    value_codes = pd.Index(categories).get_indexer(values[sample_rows])
    sample_labels = label_codes[sample_rows]
    if len(categories) == 2:
        pair = np.array([0, 1])
    else:
        outputs = reader.read(images.take(sample_rows))
        pair = _most_different_pair(outputs, value_codes, len(categories), sample_labels)

    def set_cue(rows: np.ndarray, has_cue: np.ndarray) -> Images:
        target_codes = np.where(has_cue, pair[1], pair[0])
        return transfer.transfer(images.take(rows), values[rows], categories[target_codes])

    is_in_pair = np.isin(value_codes, pair)
    shows_cue = value_codes[is_in_pair] == pair[1]
    return set_cue, marked_class(sample_labels[is_in_pair], shows_cue)


def _most_different_pair(
    outputs: np.ndarray, value_codes: np.ndarray, n_values: int, label_codes: np.ndarray
) -> np.ndarray:
    """Return the codes of the two values whose mean outputs differ most, adjusted for the label.

    ``outputs`` has shape (n_samples, n_outputs), and the codes have shape (n_samples,).
    """
    regression = Design(value_codes, n_values, label_columns(label_codes), len(outputs))
    effects = regression.of_values @ outputs  # shape (n_values, n_outputs)
    distances = np.abs(effects[:, None] - effects).sum(axis=2)
    np.fill_diagonal(distances, -1)  # never pair a value with itself, even if all are equal
    return np.array(np.unravel_index(distances.argmax(), distances.shape))


def _check_probes_saw_cue(trace: Trace) -> None:
    """Raise if the model follows the cue, and none of the probed layers shows where."""
    if trace.outputs_follow_cue and trace.deciding_layer is None:
        raise InputError(
            f"The cue flips {trace.at_outputs.value:.0%} of the predictions at the model's "
            f"outputs, but the probes cannot see that at any of these layers. {PROBE_THE_HEAD}.",
            "layers",
        )


def _check_cue_was_captured(transfer: CueTransfer) -> None:
    """Raise if the edits miss a visible attribute, since a lack of flips then proves nothing."""
    is_visible = transfer.visibility_ >= MIN_VISIBLE_AUC
    is_captured = transfer.captured_ >= MIN_CAPTURED_SHARE
    if is_visible and not is_captured:
        raise InputError(
            "The images show the attribute in a way that no edit could copy, so it cannot be "
            "traced. Pass an injector that plants its cue.",
            "attribute",
        )
