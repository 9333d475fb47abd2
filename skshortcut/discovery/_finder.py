"""The estimator that searches a model's layers for cues that no attribute records."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skshortcut._runtime import Output, Preprocessing, better_order, wrong_order
from skshortcut._stats import join_copies
from skshortcut._utils.devices import DeviceLike
from skshortcut._utils.estimators import SharingEstimator
from skshortcut._utils.progress import Verbose
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import (
    check_aligned,
    check_choice,
    check_number,
    class_codes,
    require_labels,
)
from skshortcut.discovery._downloads import IMAGE_TEXT_MODEL
from skshortcut.discovery._encoder import open_encoder
from skshortcut.discovery._gallery import Gallery, galleries
from skshortcut.discovery._leads import MIN_IMAGES, Predictions, find_leads
from skshortcut.discovery._maps import lead_maps, stack_if_same_size
from skshortcut.discovery._search import ENCODER_PREFIX
from skshortcut.discovery._words import DEFAULT_WORDS, rank_words
from skshortcut.exceptions import InputError
from skshortcut.features._internal import (
    ChannelSummaries,
    Layer,
    LayerSpec,
    ModelReader,
    summarise_channels,
)
from skshortcut.images import Images
from skshortcut.images._internal import check_feature_count
from skshortcut.probes._internal import sample_by_label

# The number of images that are checked before the strengths from `fit` are reused.
N_CHECKED_IMAGES = 16

# Strengths that differ by no more than this many standard deviations differ only by rounding.
STRENGTH_TOLERANCE = 1e-3


class _Measurements(NamedTuple):
    """The results of passing images through the model."""

    strengths: np.ndarray  # (n_images, n_leads)
    predicted_codes: np.ndarray
    ids: np.ndarray


class ShortcutFinder(TransformerMixin, SharingEstimator):
    """Find patterns in a model's layers that its score follows among images of one label.

    The search needs no attributes. Each pattern that it finds is a *lead*, and not a verdict. A
    sound model's score follows the disease, so a sound model has leads too. A person must look at a
    lead's images, with :meth:`gallery`, to say whether it is the disease or a shortcut. Leads are
    found on half of the patients, and measured on the other half.

    Read more in the :doc:`user guide </guide/finding>`.

    Parameters
    ----------
    model : torch.nn.Module
        The classifier, or a wrapper around one. It is not changed. With an ``encoder``, it may also
        be a function or an ONNX file.
    n_cues : int, default=5
        The largest number of leads to return.
    encoder : str or torch.nn.Module, default=None
        A second, pretrained network whose layers are searched too, as for
        :class:`~skshortcut.CueDetector`. It can separate cues that the model's layers mix with the
        disease.
    max_images : int, default=2000
        The largest number of images that ``fit`` searches. They are drawn evenly from the labels.
    preprocess, layers, output, classes, pos_label, scale, channel_axis, bags, batch_size, device
        See :class:`~skshortcut._runtime.ModelSettings`.
    random_state : int, RandomState or None, default=0
        Seeds the sample, and its split into halves.
    verbose : bool or "auto", default="auto"
        Whether to show progress. ``"auto"`` shows it once the work has taken three seconds.

    Attributes
    ----------
    cues_ : DataFrame of at most ``n_cues`` rows
        A row for each lead, the best first, named ``"cue 1"`` and so on. The columns are:

        - ``layer``: the layer in which the lead was found.
        - ``statistic``: how that layer's channels are summarised. ``"peak"`` suits a small mark,
          and ``"mean"`` a diffuse cue.
        - ``prevalence``: the share of the images that have the lead.
        - ``tie_to_label``: its correlation with the label, as Cramér's V.
        - ``separation``: the distance between the images with and without it, in standard
          deviations. Cutting a single normal distribution in two gives 2.7.
        - ``score_auc``, ``score_auc_low`` and ``score_auc_high``: the AUC with which the model's
          score predicts the lead among images of one label, and its 95% interval.
        - ``favours``: the class whose score the lead raises.
        - ``accuracy_agreeing`` and ``accuracy_disagreeing``: the model's balanced accuracy where
          the lead agrees with the label, and where it does not.
        - ``confirmed``: whether ``score_auc`` is significantly above 0.5 on the second half.
        - ``priority``: whether the lead is also well separated, goes with the model's errors, and
          does not merely repeat the label or the score.
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the model's outputs.

    See Also
    --------
    skshortcut.displays.CueDisplay : Draws the leads.
    ShortcutAudit : Tests a lead, once a person has identified it.

    References
    ----------
    Neuhaus, Augustin, Boreiko and Hein. Spurious features everywhere. ICCV, 2023.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y, marked = np.arange(400) % 2, rng.random(400) < 0.3
    >>> X = np.c_[y + rng.normal(size=400) / 2, marked + rng.normal(size=400) / 20]
    >>> model = torch.nn.Sequential(torch.nn.Identity(), torch.nn.Linear(2, 1))
    >>> model[1].weight.data, model[1].bias.data = torch.ones(1, 2), -torch.ones(1)
    >>> finder = ShortcutFinder(model, layers=["0"]).fit(X, y)
    >>> bool((finder.predict(X)["cue 1"] == marked).all())
    True
    """

    _shared_parameters = ("model", "encoder")

    def __init__(
        self,
        model: Any,
        n_cues: int = 5,
        *,
        encoder: Any = None,
        max_images: int = 2000,
        preprocess: Preprocessing = None,
        layers: LayerSpec = "auto",
        output: Output = None,
        classes: Sequence[Any] | None = None,
        pos_label: Any = None,
        scale: str | None = None,
        channel_axis: int | None = None,
        bags: bool = False,
        batch_size: int = 64,
        device: DeviceLike = None,
        random_state: RandomStateLike = 0,
        verbose: Verbose = "auto",
    ) -> None:
        self.model = model
        self.n_cues = n_cues
        self.encoder = encoder
        self.max_images = max_images
        self.preprocess = preprocess
        self.layers = layers
        self.output = output
        self.classes = classes
        self.pos_label = pos_label
        self.scale = scale
        self.channel_axis = channel_axis
        self.bags = bags
        self.batch_size = batch_size
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Search for leads.

        Parameters
        ----------
        X : images
            The images, preferably held out from training. The less a cue correlates with the label
            in them, the easier it is to find.
        y : array-like of shape (n_samples,), default=None
            Each image's class. By default, the labels inside a ``Dataset`` are used.
        groups : array-like of shape (n_samples,), default=None
            Each image's patient. No patient is then in both halves.

        Returns
        -------
        self
        """
        self.__dict__.pop("cues_", None)  # a failed fit must not look fitted
        check_number("n_cues", self.n_cues, 1, integer=True)
        check_number("max_images", self.max_images, MIN_IMAGES, integer=True)
        check_aligned(X=X, y=y, groups=groups)
        seed = as_seed(self.random_state)
        reader, images = ModelReader.of(self, X, self.model)
        if not reader.description.has_layers and self.encoder is None:
            raise TypeError(
                "The search for leads reads layers, so it needs a torch module, or else encoder=."
            )
        if reader.description.bags and self.encoder is not None:
            raise InputError("An encoder needs pixels, and bags have none.", "encoder", "bags")
        check_feature_count(self, images, reset=True)
        labels = require_labels(None, images.labels(y), len(images), self)
        groups = images.groups(groups)
        if len(images) < MIN_IMAGES:
            raise ValueError(f"The finder needs {MIN_IMAGES} images; got {len(images)} samples.")

        reader.plan(images, self.layers)
        if reader.description.bags and not reader.layers:
            raise InputError(
                "The model has no linear layer, so it must be told which layers to read.", "layers"
            )
        reader.start(images)
        classes = reader.description.read_classes(labels, reader.n_outputs)
        self.classes_ = classes.labels
        all_codes = class_codes(labels, self.classes_)

        # The images' ids are not known until they are read, so their positions stand in for them.
        all_rows = np.arange(len(images), dtype=np.uint64)
        rows = sample_by_label(all_rows, all_codes, self.max_images, seed)
        sample = images.take(rows)
        codes = all_codes[rows]

        model_summaries = ChannelSummaries(reader.layers, len(sample))
        outputs, ids = _read_with_ids(reader, sample, model_summaries)
        self._meaning = reader.meaning_of(outputs)
        margins = self._meaning.margins(outputs)
        patients = join_copies(ids, None if groups is None else groups[rows])
        if classes.is_assumed:  # nothing said which output is for which label
            likelier_order = better_order(margins, codes, patients)
            if likelier_order:
                raise wrong_order(self.classes_, likelier_order)

        summaries = dict(model_summaries.layers)
        self._encoder = None
        if self.encoder is not None:
            self._encoder = open_encoder(self, images, preprocess=None)
            encoder_summaries = ChannelSummaries(self._encoder.layers, len(sample))
            self._encoder.read(sample, [encoder_summaries], label="Encoding", is_scored=False)
            for name, values in encoder_summaries.layers.items():
                summaries[ENCODER_PREFIX + name] = values

        is_correct = margins.argmax(axis=1) == codes
        predictions = Predictions(margins, codes, is_correct, patients, self.classes_)
        self._result = find_leads(summaries, predictions, ids, seed=seed, n_cues=self.n_cues)
        self._reader = reader
        self._searched_ids = ids
        self._searched_codes = codes
        self.cues_ = self._result.table
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """Measure the strength of each lead in each image.

        Parameters
        ----------
        X : images
            The images to measure.

        Returns
        -------
        DataFrame of shape (n_samples, n_leads)
            The strengths, in standard deviations. A lead is present where its strength is above 0.
        """
        strengths, _ = self._strengths_and_codes(self._open_images(X))
        return pd.DataFrame(strengths, columns=self.get_feature_names_out())

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> pd.DataFrame:
        """Search for leads, as :meth:`fit` does, and return their strengths in the same images."""
        return self.fit(X, y, groups).transform(X)

    def predict(self, X: Any) -> pd.DataFrame:
        """Predict whether each lead is present in each image.

        Parameters
        ----------
        X : images
            The images to measure.

        Returns
        -------
        DataFrame of bool, of shape (n_samples, n_leads)
            A column for each lead, which an audit or a repair can take as an attribute.
        """
        return self.transform(X) > 0

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the leads."""
        check_is_fitted(self)
        return self.cues_.index.to_numpy(dtype=object)

    def maps(self, X: Any, cue: str | int = "cue 1") -> Any:
        """Compute heat maps that show where in each image a lead lies.

        Parameters
        ----------
        X : images
            The images to map.
        cue : str or int, default="cue 1"
            The lead's name, or its position in ``cues_``.

        Returns
        -------
        ndarray of shape (n_samples, height, width), or a list if the sizes differ
            Values from 0 to 1. They are 0 in any part that ``preprocess`` crops away.
        """
        images = self._open_images(X)
        if self._reader.description.bags:
            raise InputError("A map needs pixels, and bags have none.", "bags")
        name = self.cues_.index[cue] if isinstance(cue, int | np.integer) else cue
        check_choice("cue", name, list(self.cues_.index))
        lead = self._result.leads[name]
        reader = self._reader
        if lead.is_in_encoder and self._encoder is not None:
            reader = self._encoder
        return stack_if_same_size(lead_maps(reader, images, lead))

    def gallery(
        self, X: Any, y: Any = None, *, cues: Sequence[str] | None = None, n_images: int = 4
    ) -> dict[str, Gallery]:
        """Choose the images that show each lead best, and those that show it least.

        Parameters
        ----------
        X : images
            The images to choose from.
        y : array-like of shape (n_samples,), default=None
            Each image's class. By default, it is the label that ``X`` holds or that ``fit`` was
            given, and otherwise the predicted class.
        cues : sequence of str, default=None
            The names of the leads. By default, all are shown.
        n_images : int, default=4
            The number of images with the most of the lead, and with the least, for each label.

        Returns
        -------
        dict of Gallery
            A gallery for each lead, which :class:`~skshortcut.displays.CueDisplay` draws.
        """
        images = self._open_images(X)
        if images.first().pixels[0].ndim < 3:
            raise ValueError(
                "X holds embeddings, so there are no images to show. Sort your images by a column "
                "of transform(X) to see those with the most and the least of a lead."
            )
        check_number("n_images", n_images, 1, integer=True)
        if isinstance(cues, str):
            cues = [cues]
        for name in cues or ():
            check_choice("cue", name, list(self.cues_.index))

        strengths, codes = self._strengths_and_codes(images)
        labels = images.labels(y)
        if labels is not None:
            codes = class_codes(labels, self.classes_)
        return galleries(
            self._reader,
            images,
            replace(self._result, strengths=strengths),
            codes,
            self.classes_,
            n_images=n_images,
            cues=cues,
            encoder=self._encoder,
        )

    def words(
        self,
        X: Any,
        cue: str = "cue 1",
        vocabulary: Sequence[str] | None = None,
        *,
        model: str = IMAGE_TEXT_MODEL,
    ) -> pd.Series:
        """Rank words by how well they describe a lead in photographs.

        The result is only a hint, since some word always comes first.

        Parameters
        ----------
        X : images
            The images. Within each label, those with the most of the lead are compared with those
            with the least.
        cue : str, default="cue 1"
            The lead's name.
        vocabulary : sequence of str, default=None
            The words to rank, each of which completes "a photo of". By default, a short list of
            scenes and marks is used.
        model : str, default="google/siglip-base-patch16-224"
            An image-text model for transformers, as a folder or as a name to download.

        Returns
        -------
        Series
            A score for each word, in decreasing order. The first words describe images with the
            lead, and the last ones images without it.
        """
        if vocabulary is None:
            vocabulary = DEFAULT_WORDS
        if isinstance(vocabulary, str) or len(vocabulary) == 0:
            raise ValueError("vocabulary must be a list of words.")
        gallery_by_name = self.gallery(X, cues=[cue], n_images=8)
        if cue not in gallery_by_name:
            raise ValueError("X needs two or more images of one label, to compare with each other.")
        return rank_words(gallery_by_name[cue], vocabulary, model)

    def _open_images(self, X: Any) -> Images:
        check_is_fitted(self)
        images = self._reader.description.open(X)
        check_feature_count(self, images, reset=False)
        return images

    def _strengths_and_codes(self, images: Images) -> tuple[np.ndarray, np.ndarray]:
        """Return the leads' strengths, and the index of each image's class.

        The class is the true one if ``fit`` searched the image, and else the predicted one.
        """
        # Recognising the searched images costs a reading of all images, which is wasted on a new
        # data set. So it is done only if one of the first few was searched.
        first_ids, _ = images.take(slice(N_CHECKED_IMAGES)).survey()
        if np.isin(first_ids, self._searched_ids).any():
            strengths, predicted_codes, ids = self._measure_reusing_fit(images)
        else:
            strengths, predicted_codes, ids = self._measure(images)

        searched_rows = self._find_in_searched(ids)
        codes = np.where(searched_rows >= 0, self._searched_codes[searched_rows], predicted_codes)
        return strengths, codes

    def _find_in_searched(self, ids: np.ndarray) -> np.ndarray:
        """Return each image's first row among those that ``fit`` searched, or -1."""
        unique_ids, first_rows = np.unique(self._searched_ids, return_index=True)
        positions = pd.Index(unique_ids).get_indexer(ids)
        return np.where(positions >= 0, first_rows[positions], -1)

    def _measure_reusing_fit(self, images: Images) -> _Measurements:
        """Measure only the images that ``fit`` did not search. The others get the prediction -1."""
        ids, _ = images.survey(self.verbose)
        searched_rows = self._find_in_searched(ids)
        strengths = self._result.strengths[searched_rows]  # those of new images are replaced below

        # The model or its preprocessing may have changed since, so check a few of the strengths.
        reused_rows = np.flatnonzero(searched_rows >= 0)
        checked_rows = reused_rows[:: 1 + len(reused_rows) // N_CHECKED_IMAGES]
        current_strengths = self._measure(images.take(checked_rows)).strengths
        if not np.allclose(current_strengths, strengths[checked_rows], atol=STRENGTH_TOLERANCE):
            return self._measure(images)

        predicted_codes = np.full(len(images), -1)
        new_rows = np.flatnonzero(searched_rows < 0)
        if len(new_rows) > 0:
            measured = self._measure(images.take(new_rows))
            strengths[new_rows] = measured.strengths
            predicted_codes[new_rows] = measured.predicted_codes
        return _Measurements(strengths, predicted_codes, ids)

    def _measure(self, images: Images) -> _Measurements:
        """Pass images through the model, and through the encoder if a lead lies in it."""
        leads = list(self._result.leads.values())
        strengths = np.zeros((len(images), len(leads)))

        def on_layer(layer: Layer, activations: torch.Tensor, rows: slice, prefix: str) -> None:
            name = prefix + layer.name
            columns = [column for column, lead in enumerate(leads) if lead.layer == name]
            if not columns:
                return
            summaries = summarise_channels(layer, activations).numpy(force=True)
            for column in columns:
                strengths[rows, column] = leads[column].strength(summaries)

        outputs, ids = _read_with_ids(self._reader, images, partial(on_layer, prefix=""))
        if self._encoder is not None and any(lead.is_in_encoder for lead in leads):
            self._encoder.read(images, [partial(on_layer, prefix=ENCODER_PREFIX)], is_scored=False)
        predicted_codes = self._meaning.margins(outputs).argmax(axis=1)
        return _Measurements(strengths, predicted_codes, ids)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cues_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def _read_with_ids(
    reader: ModelReader, images: Images, on_layer: Callable[[Layer, torch.Tensor, slice], None]
) -> tuple[np.ndarray, np.ndarray]:
    """Run the model, calling ``on_layer`` for each layer. Return its outputs and the image ids."""
    ids: list[np.ndarray] = []
    outputs = reader.read(images, [on_layer], on_batch=lambda batch: ids.append(batch.ids))
    return outputs, np.concatenate(ids)
