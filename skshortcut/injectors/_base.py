"""The base class of injectors, which assigns cues to images and plants them lazily."""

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

# A cue is coded as an integer: one of these two or, with one cue per class, the class's index.
NO_CUE = -1
CUE_PRESENT = 0

# Separate random streams, so that a cue looks the same however it was assigned.
_ASSIGNMENT_STREAM = 0
_DRAWING_STREAM = 1

# Larger pixels are taken for a scale such as 0..255, on which a cue in 0..1 would be invisible.
_MAX_PIXEL_MAGNITUDE = 16

# That check reads at most this many images at a time.
_CHECK_BATCH_SIZE = 256


class BaseInjector(NativeOutputMixin, BaseEstimator):
    """Base class for planting a cue that correlates with the label in training, but not in tests.

    ``fit_transform`` makes training images, and ``transform`` makes test images. This is Definition
    1 of Murali et al. (2023). So ``make_pipeline(injector, classifier)``, fitted on training images
    and scored on test images, measures the harm that the cue does.

    What is drawn depends on the seed and on the image, and not on the order or the batches. Arrays
    and tensors are returned as copies of the same type and layout. Any other input is returned as
    :class:`~.images.Images`, which get their cue as they are read.

    To write an injector, subclass this one and implement :meth:`draw`. By default a cue is present
    or absent. Set ``one_cue_per_class = True`` if each class has a different cue.

    Read more in the :doc:`manual </reference/data>`.

    Parameters
    ----------
    correlation : float, default=1.0
        The probability that a training image's cue is set by its label. Otherwise, the cue is
        assigned at random, as at test time.
    target_class : label, default=None
        The class that has the cue in training, for a cue that is present or absent. By default, it
        is the last class in sorted order.
    test_rate : float, default=0.5
        The probability that a test image has the cue, for a cue that is present or absent.
    channel_axis : {None, 1, -1}, default=None
        The axis of ``X`` that holds the channels. By default, it is inferred from the shape.
    random_state : int, RandomState or None, default=0
        Seeds all random choices. Two injectors of one kind need different seeds to be independent.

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
            The image, as floats, with uint8 scaled to 0..1. It may be overwritten. A volume is
            passed one slice at a time, each with the same random draws. A vector is passed as one
            row of pixels.
        cue : int
            The index of the class whose cue to draw, or 0 for a cue that is present or absent.
        rng : numpy.random.Generator
            The generator to use for all random choices.

        Returns
        -------
        image : ndarray of shape (C, H, W)
            The image with the cue.
        mask : boolean ndarray of shape (H, W)
            The pixels that the cue covers.
        """
        raise NotImplementedError

    def _without_cue(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the counterpart of ``draw`` for an image that gets no cue."""
        return image, np.zeros(image.shape[1:], dtype=bool)

    def _cue_name(self) -> str:
        """Name the kind of cue. Cues with different names are assigned independently."""
        return type(self).__name__

    def _fit_cue(self) -> None:
        """Check a subclass's parameters and set up its cue, once ``classes_`` is known."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the classes from the labels ``y``, or from those inside a ``Dataset``."""
        self._fit(X, y)
        return self

    def _fit(self, X: Any, y: Any) -> tuple[Images, np.ndarray]:
        """Fit, and return the opened images and each one's index into ``classes_``."""
        check_number("correlation", self.correlation, 0, 1)
        images = open_images(X, self.channel_axis)
        check_feature_count(self, images, reset=True)
        labels = require_labels(None, images.labels(y), len(images), owner=self)
        self.classes_, label_codes = encode_classes(labels)

        if not self.one_cue_per_class:
            check_number("test_rate", self.test_rate, 0, 1)
            target = self.classes_[-1] if self.target_class is None else self.target_class
            # The index in ``classes_`` of the class that has the cue in training.
            self._target = class_codes([target], self.classes_, "target_class")[0]

        self._fit_cue()
        self._seed = as_seed(self.random_state)
        self._check_pixel_scale(images)
        return images, label_codes

    def _check_pixel_scale(self, images: Images) -> None:
        """Refuse pixels that are far outside 0..1. A table of features may have any scale."""
        # An array is cheap to read in full, which also checks that it is finite.
        sample = images if isinstance(images, ArrayImages) else images.take(slice(1))
        batches = sample.batches(sample.how_many_fit(_CHECK_BATCH_SIZE))
        magnitude = max(np.abs(batch.pixels).max() for batch in batches)
        is_table = hasattr(self, "n_features_in_")  # which is set only for a 2-D array
        if magnitude > _MAX_PIXEL_MAGNITUDE and not is_table:
            raise ValueError(
                f"Pixels reach {magnitude:.3g}, but a cue's colours and strengths are meant for "
                "0..1. Pass uint8, or floats scaled to 0..1."
            )

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and return ``X`` as training images, in which the cue correlates with ``y``."""
        images, label_codes = self._fit(X, y)
        planted = _Planted(self, images, label_codes=label_codes)
        return restore_container(X, images, planted)

    def transform(self, X: Any) -> Any:
        """Return ``X`` as test images, in which the cue is independent of the label."""
        images = self._open(X)
        planted = _Planted(self, images)
        return restore_container(X, images, planted)

    def inject(self, X: Any, y: Any = None, cue: Any = None) -> Bunch:
        """Plant cues, and return the images with their cues and masks.

        Parameters
        ----------
        X : images
            The images, which are not changed.
        y : array-like of shape (n_samples,), default=None
            Each image's class. With it, cues are assigned as ``fit_transform`` assigns them.
            Without it, they are assigned as ``transform`` does.
        cue : int or array-like of int, default=None
            Sets each image's cue directly, as for an exactly balanced or a reversed test set. -1
            means no cue. Otherwise it is an index into ``classes_`` or, for a cue that is present
            or absent, 0. Such a cue also takes booleans.

        Returns
        -------
        Bunch
            ``images`` has the images with their cues, and ``cue`` an integer for each. ``masks``
            has a boolean mask of each cue, without a channel axis. Unless ``X`` is an array or a
            tensor, the images and the masks are computed as they are read.
        """
        images = self._open(X)
        label_codes = None if y is None else class_codes(images.labels(y), self.classes_)
        if cue is None:
            image_ids, _ = images.survey()  # hashes of their pixels
            cues = self._assign_cues(image_ids, label_codes)
        else:
            cues = self._check_cues(cue, len(images))

        planted = _Planted(self, images, cues=cues)
        planted_images = restore_container(X, images, planted)
        lazy_masks = _Masks(planted)
        masks = np.stack(lazy_masks[:]) if isinstance(images, ArrayImages) else lazy_masks
        return Bunch(images=planted_images, cue=cues, masks=masks)

    def _open(self, X: Any) -> Images:
        """Open images for a fitted injector."""
        check_is_fitted(self)
        images = open_images(X, self.channel_axis)
        check_feature_count(self, images, reset=False)
        return images

    def _check_cues(self, cue: Any, n_images: int) -> np.ndarray:
        """Validate the ``cue`` argument of ``inject``, and return an integer for each image."""
        if np.ndim(cue) == 0:
            cue = np.full(n_images, cue)
        cues = as_column(cue, n_images, "cue")
        are_integers = cues.dtype.kind in "iu"

        if self.one_cue_per_class:
            n_classes = len(self.classes_)
            if are_integers and cues.min() >= NO_CUE and cues.max() < n_classes:
                return cues.astype(np.intp)
            expected = f"-1 (none) or a class index below {n_classes}"
        else:
            if cues.dtype.kind == "b":
                return np.where(cues, CUE_PRESENT, NO_CUE)
            # Any one index stands for "present". Two, such as 0 and 1, are refused: the caller
            # would mean "absent" by 0.
            if are_integers and len(np.unique(cues[cues != NO_CUE])) <= 1:
                return np.where(cues >= 0, CUE_PRESENT, NO_CUE)
            expected = "booleans, or -1 (absent) and 0 (present)"
        raise ValueError(f"cue must hold {expected}; got {listing(np.unique(cues))}.")

    def _assign_cues(self, image_ids: np.ndarray, label_codes: np.ndarray | None) -> np.ndarray:
        """Return each image's cue: as in training if there are labels, and else as at test time."""
        cues = []
        for row, image_id in enumerate(image_ids):
            label_code = None if label_codes is None else int(label_codes[row])
            cues.append(self._assign_cue(int(image_id), label_code))
        return np.array(cues)

    def _assign_cue(self, image_id: int, label_code: int | None) -> int:
        # Without the salt, two kinds of cue with one seed would always mark the same images.
        salt = zlib.crc32(self._cue_name().encode())
        rng = np.random.default_rng([self._seed, _ASSIGNMENT_STREAM, salt, image_id])
        correlation_draw, cue_draw = rng.random(2)

        if label_code is not None and correlation_draw < self.correlation:
            if self.one_cue_per_class:
                return label_code
            return CUE_PRESENT if label_code == self._target else NO_CUE

        if self.one_cue_per_class:
            return int(cue_draw * len(self.classes_))
        return CUE_PRESENT if cue_draw < self.test_rate else NO_CUE

    def _plant(self, image: np.ndarray, image_id: int, cue: int) -> tuple[np.ndarray, np.ndarray]:
        """Plant a cue in one image, volume or vector, and return it with the cue's mask.

        ``image_id`` seeds the drawing. The mask has no channel axis.
        """
        if image.ndim == 4:
            return self._plant_in_volume(image, image_id, cue)
        if image.ndim < 3:
            return self._plant_in_vector(image, image_id, cue)
        if cue == NO_CUE:
            return self._without_cue(image)
        rng = np.random.default_rng([self._seed, _DRAWING_STREAM, image_id])
        drawn, mask = self.draw(image, cue, rng)
        return drawn.astype(image.dtype), mask

    def _plant_in_volume(
        self, volume: np.ndarray, image_id: int, cue: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Plant the same cue in each slice of a ``(C, D, H, W)`` volume."""
        slices = []
        masks = []
        for depth in range(volume.shape[1]):
            drawn, mask = self._plant(volume[:, depth], image_id, cue)
            slices.append(drawn)
            masks.append(mask)
        return np.stack(slices, axis=1), np.stack(masks)

    def _plant_in_vector(
        self, vector: np.ndarray, image_id: int, cue: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Plant a cue in a ``(W,)`` or ``(C, W)`` vector, as in an image one pixel high."""
        image = vector.reshape(-1, 1, vector.shape[-1])
        drawn, mask = self._plant(image, image_id, cue)
        return drawn.reshape(*vector.shape[:-1], -1), mask.ravel()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_seed")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class _Planted(Images):
    """Images that get their cue as they are read.

    Each image gets its entry of ``cues``, if that is given. Otherwise the injector assigns the
    cues, as in training if ``label_codes`` has each image's class index, and else as at test time.
    """

    def __init__(
        self,
        injector: BaseInjector,
        source: Images,
        *,
        label_codes: np.ndarray | None = None,
        cues: np.ndarray | None = None,
    ) -> None:
        super().__init__(len(source))
        self.injector = copy.copy(injector)  # a later fit or set_params must not change these
        self.source = source
        self.label_codes = label_codes
        self.cues = cues
        self.is_random = source.is_random

    def plant(self, batch: Batch, index: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return an ``(image, mask)`` pair for each image of a batch, read from rows ``index``."""
        if self.cues is None:
            label_codes = None if self.label_codes is None else self.label_codes[index]
            cues = self.injector._assign_cues(batch.ids, label_codes)
        else:
            cues = self.cues[index]
        return [
            self.injector._plant(image, int(image_id), int(cue))
            for image, image_id, cue in zip(batch.pixels, batch.ids, cues, strict=True)
        ]

    def _load(self, index: np.ndarray) -> tuple[Any, Any]:
        return next(iter(self._load_many([index])))

    def _load_many(self, indices: Sequence[np.ndarray]) -> Iterable[tuple[Any, Any]]:
        # One pass over the source, so that it can read ahead. Only the last batch may be smaller.
        selected = self.source.take(np.concatenate(indices))
        batches = selected.batches(batch_size=len(indices[0]))
        for batch, index in zip(batches, indices, strict=True):
            images = [image for image, _ in self.plant(batch, index)]
            yield images, batch.labels


class _Masks(Sequence[np.ndarray]):
    """The masks of planted cues, computed when they are indexed."""

    def __init__(self, planted: _Planted) -> None:
        self.planted = planted

    def __len__(self) -> int:
        return len(self.planted)

    def __getitem__(self, key: Any) -> Any:
        rows = np.arange(len(self))[key]
        is_single = np.ndim(rows) == 0
        index = np.atleast_1d(rows)
        masks = []
        for batch in self.planted.source.take(index).batches():
            for _, mask in self.planted.plant(batch, index[batch.rows]):
                masks.append(mask)
        return masks[0] if is_single else masks
