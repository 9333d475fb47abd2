"""``RegionSegmenter``: the parts that images have in common, found without any outlines."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skshortcut._runtime import Preprocessing
from skshortcut._stats import balanced_order, rarest_finding
from skshortcut._utils.devices import DeviceLike
from skshortcut._utils.estimators import NativeOutputMixin, SharingEstimator
from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import as_labels, check_aligned, check_number, listing
from skshortcut.discovery._background import roll_by_half
from skshortcut.discovery._downloads import DEFAULT_ENCODER
from skshortcut.discovery._encoder import open_encoder
from skshortcut.discovery._maps import stack_if_same_size
from skshortcut.discovery._patches import Projection, encode_patches
from skshortcut.discovery._regions import Regions, Segmentation
from skshortcut.exceptions import InputError
from skshortcut.images import Images, open_images
from skshortcut.images._internal import Batch, Placement, thumbnail_size

# The regions are learned from this many images, and the background is checked on a few of them.
N_SAMPLED_IMAGES = 160
N_ROLLED_IMAGES = 24
MIN_IMAGES = 10
MAX_REGIONS = 64


class RegionSegmenter(NativeOutputMixin, SharingEstimator):
    """Divide images into the regions that they have in common, such as lungs, spine and shoulders.

    It needs no outlines. The patches of a pretrained encoder are clustered, so a region has the
    same number in every image. A small mark whose presence predicts the label, such as a stamp,
    can get a separate region.

    Read more in the :doc:`manual </reference/regions>`.

    Parameters
    ----------
    encoder : str or torch.nn.Module, default="facebook/dinov2-small"
        The network that describes the patches. It is a name for
        :func:`~skshortcut.models.load_model`, which downloads it, or any module whose layers give
        feature maps or patch tokens. Do not pass the model that you audit.
    n_regions : int, default=9
        The number of regions. They are numbered from 0, the largest first. Any marks come last, and
        make up at most a third of them.
    preprocess, channel_axis, batch_size, device
        See :class:`~skshortcut._runtime.ModelSettings`. Here they apply to the encoder, and
        ``batch_size`` is 32 by default. The default encoder gets the whole image, at 224 pixels.
    random_state : int, RandomState or None, default=0
        Seeds the sample and the clustering. The same images, labels and seed give the same
        numbering, whatever the order of the images.
    verbose : bool or "auto", default="auto"
        Whether to show progress. ``"auto"`` shows it once the work has taken three seconds.

    Attributes
    ----------
    marks_ : ndarray of int
        The numbers of the regions that are small marks.
    has_background_ : bool
        Whether the images show a subject with something around it. Tiles of tissue do not.

    See Also
    --------
    ShortcutAudit : With ``encoder=``, measures each region's share of a model's decision.
    ShortcutRepair : Takes the masks of a region as ``cue=``.

    Examples
    --------
    >>> import torch
    >>> X = np.random.default_rng(0).random((20, 16, 16)) / 4
    >>> X[:, 4:12, 4:12] += 0.5
    >>> regions = RegionSegmenter(torch.nn.Conv2d(1, 8, 1), n_regions=2).fit(X)
    >>> regions.transform(X)[0, 8].tolist()
    [0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0]
    >>> regions.background(X)[0, 8, [0, 8]].tolist()
    [True, False]
    """

    _shared_parameters = ("encoder",)

    def __init__(
        self,
        encoder: Any = DEFAULT_ENCODER,
        n_regions: int = 9,
        *,
        preprocess: Preprocessing = None,
        channel_axis: int | None = None,
        batch_size: int = 32,
        device: DeviceLike = None,
        random_state: RandomStateLike = 0,
        verbose: Verbose = "auto",
    ) -> None:
        self.encoder = encoder
        self.n_regions = n_regions
        self.preprocess = preprocess
        self.channel_axis = channel_axis
        self.batch_size = batch_size
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the regions from a sample of up to 160 images.

        Parameters
        ----------
        X : images
            The images, of which there must be at least 10.
        y : array-like of shape (n_samples,) or (n_samples, n_findings), default=None
            Each image's class, or a column for each finding with 1 where it is present. By default,
            the labels inside a ``Dataset`` are used. Without labels, no marks are found.

        Returns
        -------
        self
        """
        self.__dict__.pop("marks_", None)  # a failed fit must not look fitted
        check_number("n_regions", self.n_regions, 2, MAX_REGIONS, integer=True)
        check_aligned(X=X, y=y)
        images = open_images(X, self.channel_axis)
        if len(images) < MIN_IMAGES:
            raise InputError(f"X needs {MIN_IMAGES} images or more; got {len(images)}.", "X")
        reader = open_encoder(self, images, self.preprocess)

        seed = as_seed(self.random_state)
        ids, labels_in_X = images.survey(self.verbose)
        labels = _read_labels(labels_in_X if y is None else images.matched(y, "y"), len(images))
        rows = balanced_order(ids, labels, seed)[:N_SAMPLED_IMAGES]
        sample = images.take(rows)

        patches = encode_patches(reader, sample)
        reader.verbose = False  # its later passes are short, or are covered by another progress bar
        rolled_patches = encode_patches(reader, _Rolled(sample.take(slice(N_ROLLED_IMAGES))))
        projection = Projection.learn(patches)
        features = projection(patches)
        regions = Regions.learn(
            features, projection(rolled_patches), labels[rows], self.n_regions, seed
        )

        self._reader = reader
        self._projection = projection
        self._regions = regions
        # These are the images that an audit swaps regions between, so they are not encoded twice.
        self._maps_of_sample = dict(zip(ids[rows].tolist(), regions.maps(features), strict=True))
        self.has_background_ = regions.background_centres is not None
        self.marks_ = np.arange(regions.n_areas, self.n_regions)
        return self

    def transform(self, X: Any) -> Any:
        """Assign each pixel to a region.

        Parameters
        ----------
        X : images
            The images to divide.

        Returns
        -------
        ndarray of uint8, of shape (n_samples, height, width), or a list if the sizes differ
            The number of each pixel's region.
        """
        return stack_if_same_size([image.numbers for image in segment(self, X)])

    def background(self, X: Any) -> Any:
        """Find the background, which is whatever surrounds the subject of an image.

        The background is found independently of the numbered regions, so it overlaps some of them.
        It leaves a narrow margin around the subject.

        Parameters
        ----------
        X : images
            The images to divide.

        Returns
        -------
        ndarray of bool, of shape (n_samples, height, width), or a list if the sizes differ
            Masks that are ``True`` on the background. They are all ``False`` unless
            ``has_background_``.
        """
        return stack_if_same_size([image.background for image in segment(self, X)])

    def _maps_of(self, batch: Batch) -> list[np.ndarray]:
        """Return the regions' maps for a batch, encoding only the images that ``fit`` has not."""
        ids = batch.ids.tolist()
        maps = dict(self._maps_of_sample)
        images = dict(zip(ids, batch.pixels, strict=True))
        new_images = {key: image for key, image in images.items() if key not in maps}
        if new_images:
            opened = open_images(list(new_images.values()), channel_axis=1)
            patches = encode_patches(self._reader, opened)
            new_maps = self._regions.maps(self._projection(patches))
            maps.update(zip(new_images, new_maps, strict=True))
        return [maps[key] for key in ids]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "marks_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def segment(
    segmenter: RegionSegmenter, X: Any, *, as_thumbnails: bool = False
) -> Iterator[Segmentation]:
    """Yield each image's regions and background, at full size or at its thumbnail's size."""
    check_is_fitted(segmenter)
    description = segmenter._reader.description
    images = description.open(X)
    placement = Placement(description.preprocess)
    bar = progress(label="Segmenting", verbose=segmenter.verbose, total=len(images), unit="image")
    with bar:
        for batch in images.batches(images.how_many_fit()):
            for image, maps in zip(batch.pixels, segmenter._maps_of(batch), strict=True):
                size = thumbnail_size(image.shape[1:]) if as_thumbnails else image.shape[1:]
                yield segmenter._regions.segment(placement.resample(maps, image, size))
            bar.update(len(batch.pixels))


class RegionMasks(Images):
    """Masks of some regions, which are made only for the images that are read.

    ``regions`` holds region numbers, or ``"background"``. A mask is 1 in any of them, and has the
    size of its image's thumbnail.
    """

    def __init__(self, segmenter: RegionSegmenter, X: Any, regions: Sequence[int | str]) -> None:
        check_is_fitted(segmenter)
        choices = [*range(segmenter.n_regions), "background"]
        unknown = [region for region in regions if region not in choices]
        if unknown:
            raise ValueError(
                f"There is no region {listing(unknown)}. They are numbered from 0 to "
                f"{segmenter.n_regions - 1}."
            )
        self._segmenter = segmenter
        self._images = segmenter._reader.description.open(X)
        self._has_background = "background" in regions
        self._numbers = [region for region in regions if region != "background"]
        super().__init__(len(self._images))

    def _load(self, index: np.ndarray) -> tuple[list[np.ndarray], None]:
        masks = []
        images = self._images.take(index)
        for numbers, background in segment(self._segmenter, images, as_thumbnails=True):
            mask = np.isin(numbers, self._numbers)
            if self._has_background:
                mask |= background
            masks.append(mask[None].astype(np.float32))
        return masks, None


class _Rolled(Images):
    """Wraps images, and moves the rim of each to its middle."""

    def __init__(self, images: Images) -> None:
        self._images = images
        super().__init__(len(images))

    def _load(self, index: np.ndarray) -> tuple[list[np.ndarray], None]:
        originals = self._images.take(index).first(len(index)).pixels
        return [roll_by_half(image) for image in originals], None


def _read_labels(y: Any, n_images: int) -> np.ndarray:
    """Return one code for each image: of its class, or of its rarest finding."""
    if y is None:
        return np.zeros(n_images, dtype=int)
    if np.ndim(y) == 2 and np.shape(y)[1] > 1 and len(y) == n_images:
        return rarest_finding(pd.DataFrame(y).eq(1).fillna(False).to_numpy(bool))
    return pd.factorize(as_labels(y, n_images))[0]
