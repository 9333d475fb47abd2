"""``CueDetector``: a column for a cue, from a few examples."""

import warnings
from dataclasses import dataclass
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
from skshortcut._utils.seeds import RandomStateLike, as_seed, scramble
from skshortcut._utils.validation import as_column, as_labels, check_aligned, check_number, listing
from skshortcut.discovery._downloads import DEFAULT_ENCODER
from skshortcut.discovery._encoder import grid_of, open_encoder, read_patches
from skshortcut.discovery._maps import laid_on
from skshortcut.discovery._taught import FEWEST_EXAMPLES, UNKNOWN, teach
from skshortcut.discovery._vocabulary import Vocabulary
from skshortcut.exceptions import InputError, ResultWarning
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images, open_images
from skshortcut.images._internal import Batch, Placement

_N_SAMPLED, _FEWEST_IMAGES, _ON_THE_CUE = 192, 20, 0.4
_MOST_MASKED = 1 / 3  # a transformer's patches all know something of the whole image
_NO_SKILL = (
    "The examples share nothing that sets them apart from the other images, as far as is shown. "
    "Answer more of query's questions, or give plainer examples."
)


@dataclass(frozen=True)
class Descriptions:
    """The ``rows`` of features of the images with these sorted ``ids``, in a ``vocabulary``."""

    vocabulary: Vocabulary
    ids: np.ndarray
    rows: np.ndarray


class CueDetector(ClassifierMixin, SharingEstimator):
    """Learn to find a cue, such as a ruler, from about ten examples and a few answers.

    An encoder's patches are clustered, and each image is described by how near its best patches
    come to each cluster, so a small cue counts as much as a large one. That is done once: fitting
    again on the same images, with more answers, takes about a second. The audited model plays no
    part, so the column cannot be its score in disguise.

    Read more in the :doc:`user guide </teaching>`.

    Parameters
    ----------
    encoder : str or torch.nn.Module, default="facebook/dinov2-small"
        A name for :func:`~skshortcut.models.load_model`, which is downloaded, or any module whose
        layers hold maps or patches. Do not pass the model that you audit.
    preprocess, channel_axis, batch_size, device, verbose
        As for :class:`~skshortcut.LayerFeatureExtractor`. The default encoder sees the whole image,
        at 224 pixels.
    random_state : int, RandomState or None, default=0
        Seeds the clusters and the folds.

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
    _reader: ModelReader
    _known: Descriptions
    _settings: tuple[Any, ...]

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
        images, seed = open_images(X, self.channel_axis), as_seed(self.random_state)
        answers = _read_answers(images.matched(y, "y"), len(images))
        known = np.zeros(len(images)) if labels is None else images.matched(labels, "labels")
        classes = np.unique(as_labels(known, len(images)), return_inverse=True)[1]
        ids = images.survey(self.verbose)[0]
        units = join_copies(ids, images.groups(groups))
        features = self._describe_once(images, ids, seed)
        self._centre, self._spread = features.mean(axis=0), features.std(axis=0).clip(1e-3)
        self._taught = teach(
            (features - self._centre) / self._spread, answers, classes, ids, units, seed
        )
        self._answered, self.classes_ = ids[answers != UNKNOWN], np.arange(2)
        self.has_skill_, self.auc_ = self._taught.has_skill, self._taught.auc
        if not self.has_skill_:
            warnings.warn(_NO_SKILL, ResultWarning, stacklevel=2)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return each image's score, which is above zero where the cue is taken to be."""
        features = self._features_of(X)[0]
        return self._score(features)

    def predict(self, X: Any) -> np.ndarray:
        """Return 1 where the cue is, and else 0. The column can serve as an attribute."""
        check_is_fitted(self)
        if not self.has_skill_:
            raise InputError(_NO_SKILL, "y")
        return (self.decision_function(X) > 0).astype(int)

    def query(self, X: Any, n: int = 10) -> np.ndarray:
        """Return the rows of ``X`` to ask about next, among those without an answer.

        They span the ranking, most densely at its top, so that both a rare cue and a common one
        get a yes and a no.
        """
        check_number("n", n, 1, integer=True)
        features, ids = self._features_of(X)
        order = np.argsort(-self._score(features), kind="stable")
        order = order[~np.isin(ids[order], self._answered) & ~pd.Index(ids[order]).duplicated()]
        n = min(n, len(order))
        return order[
            (0.8 * (len(order) - n) * np.linspace(0, 1, n) ** 2).astype(int) + np.arange(n)
        ]

    def maps(self, X: Any) -> Any:
        """Show where the cue would lie, as a map in 0..1 of each image's size.

        Returns
        -------
        ndarray of shape (n_samples, height, width), or a list if the sizes differ
        """
        check_is_fitted(self)
        reader, maps = self._reader, []
        place, weights = Placement(reader.description.preprocess), self._taught.weights

        def draw(layers: list[torch.Tensor], batch: Batch) -> None:
            likeness = self._known.vocabulary.likeness(layers).numpy()
            # Only a patch about as near to a word as most images' best counts for it.
            evidence = ((likeness - self._centre) / self._spread + 1).clip(0) @ weights
            heats = torch.from_numpy(evidence.clip(0)).float().view(-1, *grid_of(reader))
            for image, heat, shape in zip(batch.pixels, heats, batch.shapes, strict=True):
                maps.append(laid_on(image, heat, place, shape))

        read_patches(reader, reader.description.open(X), draw)
        return np.stack(maps) if len({heat.shape for heat in maps}) == 1 else maps

    def masks(self, X: Any) -> list[np.ndarray]:
        """Return a boolean mask of the cue for each image, which is empty where it is absent.

        It is the map's strongest part, and covers a third of the image at most.
        """
        images = open_images(X, self.channel_axis)
        found = zip(self.predict(images), self.maps(images), strict=True)
        return [
            (heat > max(_ON_THE_CUE, np.quantile(heat, 1 - _MOST_MASKED))) & bool(is_there)
            for is_there, heat in found
        ]

    def _features_of(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        images, known = self._reader.description.open(X), self._known
        ids = images.survey(self.verbose)[0]
        at = pd.Index(known.ids).get_indexer(ids)
        features = known.rows[at]
        if len(new := np.flatnonzero(at < 0)):
            features[new] = _describe(self._reader, images.take(new), known.vocabulary)
        return features, ids

    def _score(self, features: np.ndarray) -> np.ndarray:
        return (features - self._centre) / self._spread @ self._taught.weights - self._taught.cut

    def _describe_once(self, images: Images, ids: np.ndarray, seed: int) -> np.ndarray:
        """Encode the images, unless the last fit encoded the same ones in the same way."""
        is_named = isinstance(self.encoder, str)
        weights = self.encoder if is_named else fingerprint(unwrap(self.encoder))
        settings, (distinct, first) = (weights, self.preprocess, seed), np.unique(ids, True)
        if len(distinct) < _FEWEST_IMAGES:
            raise InputError(f"X needs {_FEWEST_IMAGES} images or more; got {len(distinct)}.", "X")
        if getattr(self, "_settings", settings) != settings:
            del self._reader, self._known, self._settings
        if not hasattr(self, "_reader"):
            self._reader = open_encoder(self, images, self.preprocess)[0]
        if not (hasattr(self, "_known") and np.array_equal(self._known.ids, distinct)):
            self._known = _learn(self._reader, images.take(first), distinct, seed)
        self._settings = settings
        return self._known.rows[np.searchsorted(distinct, ids)]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "auc_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.classifier_tags.multi_class = False
        return tags


def _read_answers(y: Any, n_images: int) -> np.ndarray:
    answers = pd.Series(np.ravel(np.asarray(y, dtype=object))).fillna(UNKNOWN)
    answers = as_column(answers.tolist(), n_images, "y")
    if odd := [value for value in pd.unique(answers).tolist() if value not in (1, 0, UNKNOWN)]:
        raise InputError(
            f"y must hold 1, 0, or -1 where nobody has looked; got {listing(odd)}.", "y"
        )
    if not FEWEST_EXAMPLES <= (n_yes := (answers == 1).sum()) <= n_images - FEWEST_EXAMPLES:
        raise InputError(
            f"y needs {FEWEST_EXAMPLES} or more examples of the cue, marked 1, and as many other "
            f"images; got {n_yes} of {n_images}.",
            "y",
        )
    return answers.astype(int)


def _describe(reader: ModelReader, images: Images, vocabulary: Vocabulary) -> np.ndarray:
    rows: list[np.ndarray] = []
    read_patches(reader, images, lambda layers, _: rows.append(vocabulary.describe(layers)))
    return np.concatenate(rows)


def _learn(reader: ModelReader, images: Images, ids: np.ndarray, seed: int) -> Descriptions:
    """Learn the vocabulary from a sample's patches, and describe every image in it."""
    sample, rest = np.split(np.argsort(scramble(ids, seed)), [_N_SAMPLED])
    batches: list[list[torch.Tensor]] = []
    read_patches(reader, images.take(sample), lambda layers, _: batches.append(layers))
    vocabulary = Vocabulary.learn(list(map(torch.cat, zip(*batches, strict=True))), seed)
    rows = np.empty((len(ids), len(vocabulary.words)), dtype=np.float32)
    rows[sample] = np.concatenate(list(map(vocabulary.describe, batches)))
    if len(rest):
        rows[rest] = _describe(reader, images.take(rest), vocabulary)
    return Descriptions(vocabulary, ids, rows)
