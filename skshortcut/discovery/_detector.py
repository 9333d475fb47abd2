"""The estimator that learns to detect a cue from a few examples.

Images are described as a bag of visual words. A *word* is a cluster of an encoder's patches, the
*vocabulary* is the set of words, and an image's features say how well it matches each word.
"""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skshortcut._runtime import Preprocessing, fingerprint, unwrap
from skshortcut._stats import join_copies
from skshortcut._utils.devices import DeviceLike
from skshortcut._utils.estimators import SharingEstimator
from skshortcut._utils.progress import Verbose
from skshortcut._utils.seeds import RandomStateLike, as_seed, random_keys
from skshortcut._utils.validation import as_column, as_labels, check_aligned, check_number, listing
from skshortcut.discovery._downloads import DEFAULT_ENCODER
from skshortcut.discovery._encoder import open_encoder, patch_grid, read_patches
from skshortcut.discovery._maps import stack_if_same_size, upsample_map
from skshortcut.discovery._teaching import MIN_EXAMPLES, UNANSWERED, fit_cue_classifier
from skshortcut.discovery._vocabulary import Descriptions, Vocabulary
from skshortcut.exceptions import InputError, ResultWarning
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images, open_images
from skshortcut.images._internal import Batch, Placement

# With fewer distinct images than this, no vocabulary is learned.
MIN_IMAGES = 20

# The vocabulary is learned from the patches of this many images.
N_VOCABULARY_IMAGES = 192

# A pixel belongs to a mask if the map exceeds this there...
MASK_THRESHOLD = 0.4

# ...but a mask covers at most this share of the image. A transformer's maps can be high everywhere,
# since each of its patches sees the whole image.
MAX_MASK_AREA = 1 / 3

# Questions come from this upper share of the ranking. The rest is least likely to have the cue.
QUERIED_SHARE = 0.8

NO_SKILL_MESSAGE = (
    "The examples share nothing that the detector can use to tell them from the other images. "
    "Answer more of query's questions, or give plainer examples."
)


class CueDetector(ClassifierMixin, SharingEstimator):
    """Learn to find a cue, such as a ruler, from about ten examples and a few answers.

    An encoder's patches are clustered, and each image is described by how near its best patches
    come to each cluster, so a small cue counts as much as a large one. That is done once: fitting
    again on the same images, with more answers, takes about a second. The audited model plays no
    part, so the detector's predictions cannot be that model's score in disguise.

    Read more in the :doc:`user guide </guide/teaching>`.

    Parameters
    ----------
    encoder : str or torch.nn.Module, default="facebook/dinov2-small"
        A name for :func:`~skshortcut.models.load_model`, which is downloaded, or any module whose
        layers hold maps or patches. Do not pass the model that you audit.
    preprocess, channel_axis, batch_size, device
        See :class:`~skshortcut._runtime.ModelSettings`. Here they describe the encoder, and
        ``batch_size`` is 32 by default. The default encoder sees the whole image, at 224 pixels.
    random_state : int, RandomState or None, default=0
        Seeds the clusters and the folds.
    verbose : bool or "auto", default="auto"
        Show progress; ``"auto"`` does once the work has taken three seconds.

    Attributes
    ----------
    auc_ : float
        Its cross-validated AUC over all the images, allowing for how the questions were chosen.
        Until five answers are no, it sets the examples against all other images, which is too low
        for a common cue.
    has_skill_ : bool
        Whether it is shown to beat chance. Until then, ``predict`` and ``masks`` are refused.
    classes_ : ndarray
        0 and 1.

    See Also
    --------
    ShortcutFinder : Looks for cues that nobody has seen.
    skshortcut.displays.QuestionDisplay : Shows the images to ask about.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((100, 16, 16)) / 4
    >>> X[:30, 4:8, 4:8] = 1
    >>> answers = np.where(np.arange(100) < 10, 1, -1)
    >>> detector = CueDetector(torch.nn.Conv2d(1, 8, 3)).fit(X, answers)
    >>> sorted(np.argsort(-detector.decision_function(X))[:30].tolist()) == list(range(30))
    True
    """

    _shared_parameters = ("encoder",)

    # These outlive a fit, so that the next one need not encode the images again.
    _reader: ModelReader
    _descriptions: Descriptions  # the vocabulary, and the features of the images given to fit
    _encoding_settings: dict[str, Any]

    def __init__(
        self,
        encoder: Any = DEFAULT_ENCODER,
        *,
        preprocess: Preprocessing = None,
        channel_axis: int | None = None,
        batch_size: int = 32,
        device: DeviceLike = None,
        random_state: RandomStateLike = 0,
        verbose: Verbose = "auto",
    ) -> None:
        self.encoder = encoder
        self.preprocess = preprocess
        self.channel_axis = channel_axis
        self.batch_size = batch_size
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, groups: Any = None, *, labels: Any = None) -> Self:
        """Learn the cue.

        Parameters
        ----------
        X : images
            All of them, with and without an answer.
        y : array-like of shape (n_samples,)
            1 where the cue is, 0 where it is not, and -1 where nobody has looked.
        groups : array-like of shape (n_samples,), default=None
            Patients, who are kept together in the folds.
        labels : array-like of shape (n_samples,), default=None
            The diagnoses. Examples are then compared with images of their own diagnosis, so that
            the cue is not confused with the disease.
        """
        self.__dict__.pop("auc_", None)  # a failed fit must not look fitted
        check_aligned(X=X, y=y, groups=groups, labels=labels)
        images = open_images(X, self.channel_axis)
        seed = as_seed(self.random_state)
        answers = _check_answers(images.matched(y, "y"), len(images))
        labels = np.zeros(len(images)) if labels is None else images.matched(labels, "labels")
        _, label_codes = np.unique(as_labels(labels, len(images)), return_inverse=True)
        ids, _ = images.survey(self.verbose)
        patients = join_copies(ids, images.groups(groups))

        features = self._fit_features(images, ids, seed)
        self._mean = features.mean(axis=0)
        self._scale = features.std(axis=0).clip(min=1e-3)
        self._classifier = fit_cue_classifier(
            self._standardise(features), answers, label_codes, ids, patients, seed
        )
        self._answered_ids = ids[answers != UNANSWERED]

        self.classes_ = np.arange(2)
        self.has_skill_ = self._classifier.has_skill
        self.auc_ = self._classifier.auc
        if not self.has_skill_:
            warnings.warn(NO_SKILL_MESSAGE, ResultWarning, stacklevel=2)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return each image's score, which is above zero where the cue is taken to be."""
        features, _ = self._features_of(X)
        return self._score(features)

    def predict(self, X: Any) -> np.ndarray:
        """Return 1 where the cue is, and else 0. An audit can take this as an attribute."""
        check_is_fitted(self)
        if not self.has_skill_:
            raise InputError(NO_SKILL_MESSAGE, "y")
        return (self.decision_function(X) > 0).astype(int)

    def query(self, X: Any, n: int = 10) -> np.ndarray:
        """Return the rows of ``X`` to ask about next, among those without an answer.

        They span the ranking, most densely at its top, so that both a rare cue and a common one
        get a yes and a no.
        """
        check_number("n", n, 1, integer=True)
        features, ids = self._features_of(X)
        ranking = np.argsort(-self._score(features), kind="stable")
        is_answered = np.isin(ids[ranking], self._answered_ids)
        is_duplicate = pd.Index(ids[ranking]).duplicated()
        candidates = ranking[~is_answered & ~is_duplicate]

        # Space the questions quadratically over the upper part of the ranking. Adding 0, 1, 2...
        # keeps any two from coinciding.
        n_questions = min(n, len(candidates))
        span = QUERIED_SHARE * (len(candidates) - n_questions)
        n_skipped = (span * np.linspace(0, 1, n_questions) ** 2).astype(int)
        return candidates[n_skipped + np.arange(n_questions)]

    def maps(self, X: Any) -> Any:
        """Show where the cue would lie, as a map in 0..1 of each image's size.

        Returns
        -------
        ndarray of shape (n_samples, height, width), or a list if the sizes differ
        """
        check_is_fitted(self)
        description = self._reader.description
        placement = Placement(description.preprocess)
        grid = patch_grid(self._reader)
        maps = []

        def add_maps(layers: list[torch.Tensor], batch: Batch) -> None:
            similarities = self._descriptions.vocabulary.similarities(layers).numpy()
            # A patch counts for a word only if it matches about as well as most images' best
            # patches do, which is from one standard deviation below their mean.
            matches = (self._standardise(similarities) + 1).clip(min=0)
            evidence = (matches @ self._classifier.coefficients).clip(min=0)
            coarse_maps = torch.from_numpy(evidence).float().view(-1, *grid)
            for coarse, image, size in zip(coarse_maps, batch.pixels, batch.shapes, strict=True):
                maps.append(upsample_map(coarse, image, placement, size))

        read_patches(self._reader, description.open(X), add_maps)
        return stack_if_same_size(maps)

    def masks(self, X: Any) -> list[np.ndarray]:
        """Return a boolean mask of the cue for each image, which is empty where it is absent.

        It is the map's strongest part, and covers a third of the image at most.
        """
        images = open_images(X, self.channel_axis)
        masks = []
        for has_cue, heat_map in zip(self.predict(images), self.maps(images), strict=True):
            if has_cue:
                threshold = max(MASK_THRESHOLD, np.quantile(heat_map, 1 - MAX_MASK_AREA))
                masks.append(heat_map > threshold)
            else:
                masks.append(np.zeros(heat_map.shape, dtype=bool))
        return masks

    def _fit_features(self, images: Images, ids: np.ndarray, seed: int) -> np.ndarray:
        """Return the images' features, reusing the last fit's if nothing has changed."""
        unique_ids, first_rows = np.unique(ids, return_index=True)
        if len(unique_ids) < MIN_IMAGES:
            raise InputError(f"X needs {MIN_IMAGES} images or more; got {len(unique_ids)}.", "X")

        settings = self.get_params(deep=False)
        settings["random_state"] = seed
        if not isinstance(self.encoder, str):
            settings["encoder"] = fingerprint(unwrap(self.encoder))  # it may have been trained
        # Before a first fit there are no settings, but ``teach`` may have put in saved features.
        if hasattr(self, "_encoding_settings") and self._encoding_settings != settings:
            self.__dict__.pop("_reader", None)
            self.__dict__.pop("_descriptions", None)
        self._encoding_settings = settings

        if not hasattr(self, "_reader"):
            self._reader = open_encoder(self, images, self.preprocess)
        earlier = getattr(self, "_descriptions", None)
        if earlier is None or not np.array_equal(earlier.ids, unique_ids):
            unique_images = images.take(first_rows)
            self._descriptions = _learn_descriptions(self._reader, unique_images, unique_ids, seed)
        return self._descriptions.rows[np.searchsorted(unique_ids, ids)]

    def _features_of(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the images' features and ids, encoding only those that ``fit`` has not."""
        check_is_fitted(self)
        images = self._reader.description.open(X)
        ids, _ = images.survey(self.verbose)
        stored_rows = pd.Index(self._descriptions.ids).get_indexer(ids)
        # A new image has the position -1, and so gets another's features until it is encoded below.
        features = self._descriptions.rows[stored_rows]
        new_rows = np.flatnonzero(stored_rows == -1)
        if len(new_rows) > 0:
            new_images = images.take(new_rows)
            features[new_rows] = _describe(self._reader, new_images, self._descriptions.vocabulary)
        return features, ids

    def _standardise(self, features: np.ndarray) -> np.ndarray:
        return (features - self._mean) / self._scale

    def _score(self, features: np.ndarray) -> np.ndarray:
        """Return ``decision_function`` for images that are already encoded."""
        scores = self._standardise(features) @ self._classifier.coefficients
        return scores - self._classifier.threshold

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "auc_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.classifier_tags.multi_class = False
        return tags


def _check_answers(y: Any, n_images: int) -> np.ndarray:
    """Return the answers as 1, 0 and -1. A missing value counts as unanswered."""
    filled = pd.Series(np.ravel(np.asarray(y, dtype=object))).fillna(UNANSWERED)
    answers = as_column(filled.tolist(), n_images, "y")
    invalid = [value for value in pd.unique(answers).tolist() if value not in (1, 0, UNANSWERED)]
    if invalid:
        raise InputError(
            f"y must hold 1, 0, or -1 where nobody has looked; got {listing(invalid)}.", "y"
        )
    n_examples = (answers == 1).sum()
    if min(n_examples, n_images - n_examples) < MIN_EXAMPLES:
        raise InputError(
            f"y needs {MIN_EXAMPLES} or more examples of the cue, marked 1, and as many other "
            f"images; got {n_examples} of {n_images}.",
            "y",
        )
    return answers.astype(int)


def _describe(reader: ModelReader, images: Images, vocabulary: Vocabulary) -> np.ndarray:
    """Encode images, and return their match with each word: ``(n_images, n_words)``."""
    batches: list[np.ndarray] = []
    read_patches(reader, images, lambda layers, _: batches.append(vocabulary.describe(layers)))
    return np.concatenate(batches)


def _learn_descriptions(
    reader: ModelReader, images: Images, ids: np.ndarray, seed: int
) -> Descriptions:
    """Learn a vocabulary from a sample of the images, and describe all of them in it."""
    shuffled_rows = np.argsort(random_keys(ids, seed))
    sample_rows = shuffled_rows[:N_VOCABULARY_IMAGES]
    other_rows = shuffled_rows[N_VOCABULARY_IMAGES:]

    sample_batches: list[list[torch.Tensor]] = []
    read_patches(reader, images.take(sample_rows), lambda layers, _: sample_batches.append(layers))
    sample_layers = [torch.cat(batches) for batches in zip(*sample_batches, strict=True)]
    vocabulary = Vocabulary.learn(sample_layers, seed)

    features = np.empty((len(ids), len(vocabulary.words)), dtype=np.float32)
    features[sample_rows] = np.concatenate([vocabulary.describe(batch) for batch in sample_batches])
    if len(other_rows) > 0:
        features[other_rows] = _describe(reader, images.take(other_rows), vocabulary)
    return Descriptions(vocabulary, ids, features)
