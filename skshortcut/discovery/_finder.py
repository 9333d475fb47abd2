"""``ShortcutFinder``: what else a model's score follows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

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
from skshortcut.discovery._leads import FEWEST_IMAGES, IN_ENCODER, Scored, find_leads
from skshortcut.discovery._maps import Gallery, galleries, lead_maps
from skshortcut.discovery._words import VOCABULARY, rank_words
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

_N_CHECKED, _ROUNDING = 16, 1e-3  # images, and standard deviations of a lead


class ShortcutFinder(TransformerMixin, SharingEstimator):
    """Find patterns in a model's layers that its score follows among images of one label.

    It needs no attribute. Each pattern is a *lead*, not a verdict: a sound model's score follows
    the disease, so it has leads too. Whether a lead is the disease or a drain is for a person to
    say, from its gallery. Leads are found on half of the patients and measured on the other half.

    Read more in the :doc:`user guide </discovery>`.

    Parameters
    ----------
    model : torch.nn.Module
        Or a wrapper around one. It is left as it was found. With an ``encoder``, also a function or
        an ONNX file.
    n_cues : int, default=5
        The most leads.
    encoder : str or torch.nn.Module, default=None
        A second network whose layers are searched too, as for :class:`~skshortcut.CueDetector`.
        It shows cues that the model's own layers blend with the disease.
    max_images : int, default=2000
        The most images that ``fit`` passes through the model, shared equally among the labels.
    preprocess, layers, channel_axis, batch_size, device, verbose
        As for :class:`~skshortcut.LayerFeatureExtractor`.
    output, classes, pos_label, scale
        As for :class:`~skshortcut.ShortcutAudit`.
    random_state : int, RandomState or None, default=0
        Seeds the sample and its halves.

    Attributes
    ----------
    cues_ : DataFrame of at most ``n_cues`` rows
        Best first. The ``layer``, and the ``statistic`` of its channels that is read (``"peak"``
        suits a small mark, and ``"mean"`` a diffuse cue); the lead's ``prevalence`` in the sample;
        ``tie_to_label`` (Cramér's V); the ``separation`` of images with and without it, in standard
        deviations (2.7 for no gap at all); ``score_auc`` with its interval, which is how well the
        score tells those apart within labels, towards the class that it ``favours``; the balanced
        accuracy where it agrees and where it disagrees with the label; whether it was ``confirmed``
        on the second half; and ``priority``, if it is also distinct, tied to errors, and more
        than a copy of the label or of the score.
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the model's outputs.

    See Also
    --------
    skshortcut.displays.CueDisplay : Draws the leads.
    ShortcutAudit : Tests a lead, once a person has named it.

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
        self.batch_size = batch_size
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Look for leads.

        Parameters
        ----------
        X : images
            Best held out from training. A cue is easier to find the less it follows the label here.
        y : array-like of shape (n_samples,), default=None
            Their classes. By default those inside a ``Dataset``.
        groups : array-like of shape (n_samples,), default=None
            Patients, none of whom is then in both halves.
        """
        self.__dict__.pop("cues_", None)  # a failed fit must not look fitted
        check_number("n_cues", self.n_cues, 1, integer=True)
        check_number("max_images", self.max_images, FEWEST_IMAGES, integer=True)
        check_aligned(X=X, y=y, groups=groups)
        seed, (reader, images) = as_seed(self.random_state), ModelReader.of(self, X, self.model)
        if not reader.description.has_layers and self.encoder is None:
            raise TypeError("The finder reads layers, so it needs a torch module, or an encoder=.")
        check_feature_count(self, images, reset=True)
        labels, groups = (
            require_labels(None, images.labels(y), len(images), self),
            images.groups(groups),
        )
        if len(images) < FEWEST_IMAGES:
            raise ValueError(f"The finder needs {FEWEST_IMAGES} images; got {len(images)} samples.")
        reader.plan(images, self.layers)
        reader.start(images)
        classes = reader.description.read_classes(labels, reader.n_outputs)
        self.classes_, codes = classes.labels, class_codes(labels, classes.labels)

        rows = sample_by_label(np.arange(len(codes), dtype=np.uint64), codes, self.max_images, seed)
        summaries, hashes = ChannelSummaries(reader.layers, len(rows)), []
        outputs = reader.read(
            images.take(rows), [summaries], on_batch=lambda b: hashes.append(b.ids)
        )
        self._meaning, ids = reader.meaning_of(outputs), np.concatenate(hashes)
        margins = self._meaning.margins(outputs)
        units = join_copies(ids, None if groups is None else groups[rows])
        if classes.is_assumed and (moved := better_order(margins, codes[rows], units)):
            raise wrong_order(self.classes_, moved)
        is_correct = margins.argmax(axis=1) == codes[rows]
        scored = Scored(margins, codes[rows], is_correct, units, self.classes_)
        layers, self._encoder = summaries.layers, None
        if self.encoder is not None:
            self._encoder = open_encoder(self, images, None)[0]
            more = ChannelSummaries(self._encoder.layers, len(rows))
            self._encoder.read(images.take(rows), [more], label="Encoding", is_scored=False)
            layers |= {IN_ENCODER + name: values for name, values in more.layers.items()}
        self._found = find_leads(layers, scored, ids, seed=seed, n_cues=self.n_cues)
        self._reader, self._ids, self._codes = reader, ids, codes[rows]
        self.cues_ = self._found.table
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """Return each lead's strength in each image, in standard deviations above its cut."""
        strengths = self._measure(self._open(X))[0]
        return pd.DataFrame(strengths, columns=self.get_feature_names_out())

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> pd.DataFrame:
        """Fit, and return the strengths in the same images."""
        return self.fit(X, y, groups).transform(X)

    def predict(self, X: Any) -> pd.DataFrame:
        """Say whether each lead is present in each image. A column can serve as an attribute."""
        return self.transform(X) > 0

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the leads."""
        check_is_fitted(self)
        return self.cues_.index.to_numpy(dtype=object)

    def maps(self, X: Any, cue: str | int = "cue 1") -> Any:
        """Show where a lead lies, as a map in 0..1 of each image's size.

        Parameters
        ----------
        X : images
            What ``preprocess`` crops away is left at 0.
        cue : str or int, default="cue 1"
            A lead's name, or its position in ``cues_``.

        Returns
        -------
        ndarray of shape (n_samples, height, width), or a list if the sizes differ
        """
        images = self._open(X)
        name = self.cues_.index[cue] if isinstance(cue, int | np.integer) else cue
        check_choice("cue", name, list(self.cues_.index))
        lead = self._found.leads[name]
        reader = self._encoder if lead.layer.startswith(IN_ENCODER) else None
        maps = lead_maps(reader or self._reader, images, lead)
        return np.stack(maps) if len({heat.shape for heat in maps}) == 1 else maps

    def gallery(
        self, X: Any, y: Any = None, *, cues: Sequence[str] | None = None, n_images: int = 4
    ) -> dict[str, Gallery]:
        """Choose the images that show each lead; see :class:`~skshortcut.displays.CueDisplay`."""
        images = self._open(X)
        check_number("n_images", n_images, 1, integer=True)
        cues = [cues] if isinstance(cues, str) else cues
        for name in cues or ():
            check_choice("cue", name, list(self.cues_.index))
        strengths, codes = self._measure(images)
        if (labels := images.labels(y)) is not None:
            codes = class_codes(labels, self.classes_)
        found = replace(self._found, strengths=strengths)
        return galleries(
            self._reader,
            images,
            found,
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
        """Rank words for a lead in photographs. They are hints: some word always comes first.

        Parameters
        ----------
        X : images
            The 16 with the most of the lead are set against the 16 with the least, within labels.
        cue : str, default="cue 1"
            A lead's name.
        vocabulary : sequence of str, default=None
            Each completes "a photo of". By default a short list of scenes and marks.
        model : str, default="google/siglip-base-patch16-224"
            An image-text model for transformers: a folder, or a name to download.

        Returns
        -------
        Series
            By word. The first describe the lead's presence, and the last its absence.
        """
        vocabulary = VOCABULARY if vocabulary is None else vocabulary
        if isinstance(vocabulary, str) or not len(vocabulary):
            raise ValueError("vocabulary must be a list of words.")
        if cue not in (found := self.gallery(X, cues=[cue], n_images=8)):
            raise ValueError("X needs two or more images of one label, to set against each other.")
        return rank_words(found[cue], vocabulary, model, self.verbose)

    def _open(self, X: Any) -> Images:
        check_is_fitted(self)
        images = self._reader.description.open(X)
        check_feature_count(self, images, reset=False)
        return images

    def _measure(self, images: Images) -> tuple[np.ndarray, np.ndarray]:
        """Return the strengths, and each image's class as ``fit`` knew it or as it is predicted."""
        searched = pd.Series(np.arange(len(self._ids)), self._ids).groupby(level=0).first()
        if not np.isin(images.first(_N_CHECKED).ids, self._ids).any():
            strengths, codes, ids = self._read(images)
            at = searched.reindex(ids, fill_value=-1).to_numpy()
            return strengths, np.where(at < 0, codes, self._codes[at])
        at = searched.reindex(images.survey(self.verbose)[0], fill_value=-1).to_numpy()
        strengths, codes = self._found.strengths[at], self._codes[at]
        # What fit measured serves again, once some of its images show that nothing has changed.
        known, new = np.flatnonzero(at >= 0), np.flatnonzero(at < 0)
        tried = known[:: 1 + len(known) // _N_CHECKED]
        again = self._read(images.take(tried))[0]
        if not np.allclose(again, strengths[tried], atol=_ROUNDING):
            new = np.arange(len(at))
        if len(new):
            strengths[new], codes[new], _ = self._read(images.take(new))
        return strengths, np.where(at < 0, codes, self._codes[at])

    def _read(self, images: Images) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pass images through the model; return their strengths, predicted classes and ids."""
        leads, ids = list(self._found.leads.values()), []
        strengths = np.zeros((len(images), len(leads)))

        def listen(layer: Layer, tensor: torch.Tensor, rows: slice, prefix: str = "") -> None:
            if own := [i for i, lead in enumerate(leads) if lead.layer == prefix + layer.name]:
                summaries = summarise_channels(layer, tensor).numpy(force=True)
                for i in own:
                    strengths[rows, i] = leads[i].strength(summaries)

        outputs = self._reader.read(images, [listen], on_batch=lambda b: ids.append(b.ids))
        if self._encoder and any(lead.layer.startswith(IN_ENCODER) for lead in leads):
            self._encoder.read(images, [partial(listen, prefix=IN_ENCODER)], is_scored=False)
        return strengths, self._meaning.margins(outputs).argmax(axis=1), np.concatenate(ids)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cues_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = []
        return tags
