"""The images from which appearances are learned, held in memory with their labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from skshortcut._stats import Design, Differences, estimate_severity
from skshortcut.images import Images
from skshortcut.interventions._pixels import downsample, sized_like
from skshortcut.interventions._statistics import describe

# Anything narrower is taken to be a signal and not a picture.
MIN_IMAGE_SIDE = 4

# Appearances are learned at no more than the size that models commonly see.
MAX_IMAGE_SIDE = 224

# Images beyond this much memory are left out of a sample...
MAX_SAMPLE_BYTES = 2**28

# ...unless that would leave fewer than this many.
MIN_SAMPLE_SIZE = 200

# The common shape of a sample is chosen among this many of its first images.
N_IMAGES_FOR_SHAPE = 16


def can_be_edited(image: np.ndarray) -> bool:
    """Return whether a channels-first array is a picture, and not a vector, signal or volume."""
    return image.ndim == 3 and min(image.shape[1:]) >= MIN_IMAGE_SIDE


def label_columns(classes: np.ndarray) -> np.ndarray:
    """One-hot encode the classes, dropping the first: ``(n_images, n_classes - 1)``."""
    return (classes[:, None] == np.unique(classes)[1:]).astype(float)


@dataclass(frozen=True)
class Sample:
    """Images of one size, each with a value of an attribute such as its site.

    The slower steps use only the first images, so the images should be in a random order.

    Attributes
    ----------
    pixels : ndarray of shape (n_images, n_channels, height, width)
        The images.
    codes : ndarray of shape (n_images,)
        The index of each image's value.
    classes : ndarray of shape (n_images,)
        The index of each image's class.
    labels : ndarray of shape (n_images, n_labels)
        What the regression adjusts for: a column for each class but one, or for each finding.
    patients : ndarray of shape (n_images,)
        Each image's patient.
    n_values : int
        The number of values of the attribute. Some may have no image in the sample.
    """

    pixels: np.ndarray
    codes: np.ndarray
    classes: np.ndarray
    labels: np.ndarray
    patients: np.ndarray
    n_values: int

    @classmethod
    def read(
        cls,
        images: Images,
        codes: np.ndarray,
        classes: np.ndarray,
        labels: np.ndarray,
        patients: np.ndarray | None,
        n_values: int,
    ) -> "Sample":
        """Read the images, or as many of the first ones as fit in memory."""
        if patients is None:
            patients = np.arange(len(codes))
        pixels = _read_at_common_size(images)
        rows = slice(len(pixels))
        return cls(pixels, codes[rows], classes[rows], labels[rows], patients[rows], n_values)

    def take(self, rows: np.ndarray | slice) -> "Sample":
        """Return a subset of the images."""
        return Sample(
            self.pixels[rows],
            self.codes[rows],
            self.classes[rows],
            self.labels[rows],
            self.patients[rows],
            self.n_values,
        )

    def mean_by_value(self, array: np.ndarray) -> np.ndarray:
        """Average an array over each value's images, from ``(n_images, ...)``.

        The result has the shape ``(n_values, ...)``. A value without images gets the overall mean.
        """
        means = []
        for code in range(self.n_values):
            has_value = self.codes == code
            selected = array[has_value] if has_value.any() else array
            means.append(selected.mean(axis=0))
        return np.array(means)

    @property
    def image_size(self) -> tuple[int, ...]:
        """The height and width of the images."""
        return self.pixels.shape[2:]

    @cached_property
    def design(self) -> Design:
        """The linear regression of any statistic of the images on their values and labels."""
        n_patients = len(pd.unique(self.patients))
        return Design(self.codes, self.n_values, self.labels, n_patients)

    @property
    def codes_by_frequency(self) -> np.ndarray:
        """The indices of the values, with the most frequent first."""
        return np.argsort(-self.design.shares, kind="stable")

    @cached_property
    def statistics(self) -> dict[str, np.ndarray]:
        """The statistics of the images' appearance, by kind."""
        return describe(self.pixels)

    @cached_property
    def differences(self) -> dict[str, Differences]:
        """The fitted regression of each kind of statistic."""
        return {kind: self.design.fit(values) for kind, values in self.statistics.items()}

    @cached_property
    def severity(self) -> np.ndarray:
        """How much more diseased each value's images are: ``(n_values, n_labels)``.

        The unit is the difference between images with and without the label.
        """
        # A strong mark disturbs every statistic of the whole image, but only the grid cells that
        # it covers. Without those cells, the grid still shows the severity.
        differences = dict(self.differences)
        differences["cells"] = differences["cells"].without_marked_cells()
        return estimate_severity(list(differences.values()))

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The range to which edits are clipped: 0 to 1 if the images lie in it, else unbounded."""
        tolerance = 1e-3
        if self.pixels.min() >= -tolerance and self.pixels.max() <= 1 + tolerance:
            return 0, 1
        return -np.inf, np.inf


def _read_at_common_size(images: Images) -> np.ndarray:
    """Read images into one array, in the shape of the largest of the first few.

    That is the one with the most channels, and among those the tallest.
    """
    largest = max(images.first(N_IMAGES_FOR_SHAPE).pixels, key=lambda image: image.shape)
    reference = downsample(largest[None], MAX_IMAGE_SIDE)[0].numpy()
    max_images = max(MIN_SAMPLE_SIZE, MAX_SAMPLE_BYTES // reference.nbytes)
    images = images.take(slice(max_images))

    pixels = np.empty((len(images), *reference.shape), dtype=np.float32)
    for batch in images.batches(images.how_many_fit()):
        pixels[batch.rows] = [sized_like(image, reference) for image in batch.pixels]
    return pixels
