"""What all injectors share: who gets which cue, and giving images back as they came."""

import copy
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch, Tags
from sklearn.utils.validation import check_is_fitted

from skshortcut._utils.estimators import NativeOutputMixin
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import (
    as_column,
    check_number,
    class_codes,
    encode_classes,
    listing,
    require_labels,
)
from skshortcut.images import Images, open_images
from skshortcut.images._internal import ArrayImages, Batch, check_feature_count, restore_container

NO_CUE = -1
_CHOOSING, _DRAWING = 0, 1  # separate streams: a cue looks the same however it was assigned


class BaseInjector(NativeOutputMixin, BaseEstimator):
    """Plant a cue that follows the label in training and ignores it at test time.

    This is Definition 1 of Murali et al. (2023), so ``make_pipeline(injector, classifier)``, fitted
    on training images and scored on test images, measures the harm of the cue. What is drawn
    depends on the seed and the image, not on order or batching. Arrays and tensors come back as
    copies of the same type and layout; all else comes back as lazy :class:`~.images.Images`.

    A new injector implements :meth:`draw`, and sets ``one_cue_per_class`` if it has one for each.

    Read more in the :doc:`user guide </data>`.

    Parameters
    ----------
    correlation : float, default=1.0
        The chance that a training image's cue follows its label. Otherwise it is drawn as at test
        time.
    target_class : label, default=None
        The class that a present-or-absent cue marks; by default the last.
    test_rate : float, default=0.5
        The chance that a test image gets a present-or-absent cue.
    channel_axis : {None, 1, -1}, default=None
        The axis of ``X`` that holds the channels, where its shape leaves doubt.
    random_state : int, RandomState or None, default=0
        Seeds all draws. Two injectors of one kind need different seeds to be independent.

    Attributes
    ----------
    classes_ : ndarray
        The class labels.

    See Also
    --------
    SquareInjector : The simplest subclass.

    Examples
    --------
    >>> class TopLine(BaseInjector):
    ...     def draw(self, image, cue, rng):
    ...         mask = np.zeros(image.shape[1:], dtype=bool)
    ...         mask[0] = True
    ...         return np.where(mask, 1.0, image), mask
    >>> TopLine().fit_transform(np.zeros((2, 3, 3), dtype=np.uint8), [0, 1])[:, 0]
    array([[  0,   0,   0],
           [255, 255, 255]], dtype=uint8)
    """

    one_cue_per_class: ClassVar[bool] = False

    def __init__(
        self,
        *,
        correlation: float = 1.0,
        target_class: Any = None,
        test_rate: float = 0.5,
        channel_axis: int | None = None,
        random_state: RandomStateLike = 0,
    ) -> None:
        self.correlation = correlation
        self.target_class = target_class
        self.test_rate = test_rate
        self.channel_axis = channel_axis
        self.random_state = random_state

    def draw(
        self, image: np.ndarray, cue: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw the cue on one image.

        Parameters
        ----------
        image : ndarray of shape (C, H, W)
            Floats, with uint8 scaled to 0..1. It may be overwritten. A volume comes slice by slice,
            each with the same ``rng``, and a vector comes as one row of pixels.
        cue : int
            0 for a present-or-absent cue, and else the index of a class.
        rng : numpy.random.Generator
            The only source of randomness.

        Returns
        -------
        image : ndarray of shape (C, H, W)
        mask : boolean ndarray of shape (H, W)
            Where the cue is.
        """
        raise NotImplementedError

    def _without_cue(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return image, np.zeros(image.shape[1:], dtype=bool)

    def _kind(self) -> str:
        return type(self).__name__

    def _prepare(self) -> None:
        """Check a subclass's own parameters, once ``classes_`` is known."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the classes."""
        self._fit(X, y)
        return self

    def _fit(self, X: Any, y: Any) -> tuple[Images, np.ndarray]:
        check_number("correlation", self.correlation, 0, 1)
        images = open_images(X, self.channel_axis)
        check_feature_count(self, images, reset=True)
        labels = require_labels(None, images.labels(y), len(images), self)
        self.classes_, codes = encode_classes(labels)
        if not self.one_cue_per_class:
            check_number("test_rate", self.test_rate, 0, 1)
            target = self.classes_[-1] if self.target_class is None else self.target_class
            self._target = class_codes([target], self.classes_, "target_class")[0]
        self._prepare()
        self._seed = as_seed(self.random_state)
        # An array is cheap to read through, which also checks that it is finite.
        seen = images if isinstance(images, ArrayImages) else images.take(slice(1))
        peak = max(np.abs(batch.pixels).max() for batch in seen.batches(seen.how_many_fit(256)))
        if peak > 16 and not hasattr(self, "n_features_in_"):
            raise ValueError(
                f"Pixels reach {peak:.3g}, but a cue's colours and strengths are meant for 0..1. "
                "Pass uint8, or floats scaled to 0..1."
            )
        return images, codes

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Return training images, in which the cue follows the label."""
        images, codes = self._fit(X, y)
        return restore_container(X, images, _Planted(self, images, codes=codes))

    def transform(self, X: Any) -> Any:
        """Return test images, in which the cue ignores the label."""
        images = self._open(X)
        return restore_container(X, images, _Planted(self, images))

    def inject(self, X: Any, y: Any = None, cue: Any = None) -> Bunch:
        """Plant cues, and say where.

        Parameters
        ----------
        X : images
            Never changed.
        y : array-like, default=None
            With labels this is ``fit_transform``'s distribution, and without them ``transform``'s.
        cue : int or array-like of int, default=None
            Each image's cue, for an exactly balanced or a flipped test set: -1 for none, 0 for a
            present-or-absent cue (or booleans), and else an index into ``classes_``.

        Returns
        -------
        Bunch
            ``images``; ``cue``, an integer per image; and ``masks``, boolean and without a channel
            axis, lazy if the images are.
        """
        images = self._open(X)
        codes = None if y is None else class_codes(images.labels(y), self.classes_)
        if cue is None:
            ids = images.survey()[0]
            cues = np.array([self._choose(ids[i], codes, i) for i in range(len(ids))])
        else:
            cues = self._check_cues(cue, len(images))
        planted = _Planted(self, images, cues=cues)
        masks = _Masks(planted)
        is_eager = isinstance(images, ArrayImages)
        return Bunch(
            images=restore_container(X, images, planted),
            cue=cues,
            masks=np.stack(masks[:]) if is_eager else masks,
        )

    def _open(self, X: Any) -> Images:
        check_is_fitted(self)
        images = open_images(X, self.channel_axis)
        check_feature_count(self, images, reset=False)
        return images

    def _check_cues(self, cue: Any, n_images: int) -> np.ndarray:
        cues = as_column(np.full(n_images, cue) if np.ndim(cue) == 0 else cue, n_images, "cue")
        if self.one_cue_per_class:
            if cues.dtype.kind in "iu" and NO_CUE <= cues.min() <= cues.max() < len(self.classes_):
                return cues.astype(np.intp)
            allowed = f"-1 (none) or a class index below {len(self.classes_)}"
        else:
            if cues.dtype.kind == "b":
                return np.where(cues, 0, NO_CUE)
            # Zeros among ones surely mean "absent", but here they would be marked.
            if cues.dtype.kind in "iu" and len(set(cues.tolist()) - {NO_CUE}) <= 1:
                return np.where(cues >= 0, 0, NO_CUE)
            allowed = "booleans, or -1 (absent) and 0 (present)"
        raise ValueError(f"cue must hold {allowed}; got {listing(np.unique(cues))}.")

    def _choose(self, image_id: np.uint64, codes: np.ndarray | None, row: int) -> int:
        # Salted, or two kinds of cue with one seed would always mark the same images.
        salt = zlib.crc32(self._kind().encode())
        follows, free = np.random.default_rng([self._seed, _CHOOSING, salt, int(image_id)]).random(
            2
        )
        if codes is not None and follows < self.correlation:
            if self.one_cue_per_class:
                return int(codes[row])
            return 0 if codes[row] == self._target else NO_CUE
        if self.one_cue_per_class:
            return int(free * len(self.classes_))
        return 0 if free < self.test_rate else NO_CUE

    def _plant(self, image: np.ndarray, image_id: int, cue: int) -> tuple[np.ndarray, np.ndarray]:
        if image.ndim == 4:
            slices = [self._plant(image[:, i], image_id, cue) for i in range(image.shape[1])]
            return np.stack([s[0] for s in slices], axis=1), np.stack([s[1] for s in slices])
        if image.ndim < 3:
            drawn, mask = self._plant(image.reshape(-1, 1, image.shape[-1]), image_id, cue)
            return drawn.reshape(*image.shape[:-1], -1), mask.ravel()
        if cue == NO_CUE:
            return self._without_cue(image)
        drawn, mask = self.draw(image, cue, np.random.default_rng([self._seed, _DRAWING, image_id]))
        return drawn.astype(image.dtype), mask

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_seed")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class _Planted(Images):
    """Images that get their cue as they are read."""

    def __init__(
        self,
        injector: BaseInjector,
        source: Images,
        *,
        codes: np.ndarray | None = None,
        cues: np.ndarray | None = None,
    ) -> None:
        super().__init__(len(source))
        self.injector = copy.copy(injector)  # a later fit or set_params must not change these
        self.source, self.codes, self.cues = source, codes, cues
        self.is_random = source.is_random

    def plant(self, batch: Batch, index: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        results = []
        for image, image_id, row in zip(batch.pixels, batch.ids, index, strict=True):
            if self.cues is None:
                cue = self.injector._choose(image_id, self.codes, row)
            else:
                cue = int(self.cues[row])
            results.append(self.injector._plant(image, int(image_id), cue))
        return results

    def _load(self, index: np.ndarray) -> tuple[Any, Any]:
        return next(iter(self._load_many([index])))

    def _load_many(self, indices: Sequence[np.ndarray]) -> Iterable[tuple[Any, Any]]:
        batches = self.source.take(np.concatenate(indices)).batches(len(indices[0]))
        for batch, index in zip(batches, indices, strict=True):
            yield [image for image, _ in self.plant(batch, index)], batch.labels


class _Masks(Sequence[np.ndarray]):
    """Where the cues of planted images are, worked out when asked for."""

    def __init__(self, planted: _Planted) -> None:
        self.planted = planted

    def __len__(self) -> int:
        return len(self.planted)

    def __getitem__(self, key: Any) -> Any:
        rows = np.arange(len(self))[key]
        index = np.atleast_1d(rows)
        masks = [
            mask
            for batch in self.planted.source.take(index).batches()
            for _, mask in self.planted.plant(batch, index[batch.rows])
        ]
        return masks if np.ndim(rows) else masks[0]
