"""``LayerFeatures``: one matrix per layer, and what is known about the rows."""

from __future__ import annotations

from collections.abc import Callable, ItemsView, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt

from skshortcut._utils.atomic import PathLike
from skshortcut._utils.memo import remembered
from skshortcut._utils.seeds import scramble
from skshortcut._utils.storage import MaxMemory, allocate
from skshortcut._utils.validation import as_column, as_identifiers, as_labels, listing
from skshortcut.features import _file
from skshortcut.images._internal import as_array, hash_rows
from skshortcut.neighbors._internal import row_blocks

T = TypeVar("T")
_SIDE_DATA = ("sample_ids", "groups", "labels")


def find_layer(names: list[str], layer: str | int) -> str:
    """Resolve a name or a position, which may count from the end, to a name."""
    if isinstance(layer, str) and layer in names:
        return layer
    if isinstance(layer, int | np.integer) and -len(names) <= layer < len(names):
        return names[layer]
    raise ValueError(
        f"layer must be a position below {len(names)} or one of {listing(names, 20)}; "
        f"got {layer!r}."
    )


class LayerFeatures:
    """Features of the same samples at several layers, in execution order.

    ``len`` counts samples, ``feats["conv1"]`` is one layer, and ``feats[rows]`` selects samples.
    To scikit-learn it looks like a 2-D array of all layers side by side.

    Read more in the :doc:`user guide </models>`.

    Parameters
    ----------
    layers : mapping of str to array of shape (n_samples, width)
        Kept, not copied; memory maps stay on disk.
    sample_ids : array of int, default=None
        Equal for copies of one image. By default, a hash of each row.
    groups : array-like, default=None
        Patients, say; compared as text. A sample never has a neighbour from its own group.
    labels : array-like, default=None
        The classes, where known.
    reference : LayerFeatures, default=None
        Labelled features of the model's training images, shared by every selection.
    max_memory : int or "auto", default="auto"
        Bytes that all features of this process may take in memory; past that, a selection is kept
        in a temporary file.

    See Also
    --------
    LayerFeatureExtractor : Makes them from images.

    Examples
    --------
    >>> feats = LayerFeatures({"conv": np.eye(4), "fc": np.ones((4, 2))}, labels=[0, 0, 1, 1])
    >>> feats.shape, feats["fc"].shape, feats[2:].labels
    ((4, 6), (4, 2), array([1, 1]))
    """

    ndim = 2

    def __init__(
        self,
        layers: Mapping[str, npt.ArrayLike],
        *,
        sample_ids: npt.ArrayLike | None = None,
        groups: npt.ArrayLike | None = None,
        labels: npt.ArrayLike | None = None,
        reference: LayerFeatures | None = None,
        max_memory: MaxMemory = "auto",
    ) -> None:
        if not isinstance(layers, Mapping) or not all(isinstance(name, str) for name in layers):
            raise TypeError("layers must map each layer's name, a string, to a 2-D array.")
        self._layers = {
            str(name): values if isinstance(values, np.memmap) else as_array(values)
            for name, values in layers.items()
        }
        shapes = {name: values.shape for name, values in self._layers.items()}
        if not shapes or any(len(shape) != 2 or not shape[1] for shape in shapes.values()):
            raise ValueError(f"Pass at least one layer, each of shape (N, width); got {shapes}.")
        if len({shape[0] for shape in shapes.values()}) > 1:
            raise ValueError(f"Every layer must have the same number of rows; got {shapes}.")
        self._ids = None
        if sample_ids is not None:
            self._ids = as_column(sample_ids, len(self), "sample_ids")
            if self._ids.dtype.kind not in "iu":
                raise TypeError(f"sample_ids must be integers; got dtype {self._ids.dtype}.")
            self._ids = self._ids.astype(np.uint64)
        self.groups = None if groups is None else as_identifiers(groups, len(self))
        self.labels = None if labels is None else as_labels(labels, len(self))
        self.reference = reference
        self.max_memory = max_memory

    @property
    def layer_names(self) -> list[str]:
        """The layers' names, in execution order."""
        return list(self._layers)

    @property
    def widths(self) -> dict[str, int]:
        """The number of features of each layer."""
        return {name: values.shape[1] for name, values in self.items()}

    @property
    def shape(self) -> tuple[int, int]:
        """The number of samples, and of features over all layers."""
        return len(self), sum(self.widths.values())

    @property
    def dtype(self) -> np.dtype:
        """The type that holds every layer's values."""
        return np.result_type(*{values.dtype for values in self._layers.values()})

    @property
    def sample_ids(self) -> np.ndarray:
        """A 64-bit hash of each input image, or of each row where there was no image."""
        if self._ids is None:
            ids = np.zeros(len(self), dtype=np.uint64)
            for values in self._layers.values():
                ids = scramble(ids, 0) ^ hash_rows(values)
            self._ids = ids
        return self._ids

    def layer_name(self, layer: str | int) -> str:
        """Return the name of a layer that is given by name or by position."""
        return find_layer(self.layer_names, layer)

    def items(self) -> ItemsView[str, np.ndarray]:
        """Return the pairs of name and array."""
        return self._layers.items()

    def replace(self, **changes: Any) -> LayerFeatures:
        """Return features that share these arrays, with some constructor arguments changed."""
        current: dict[str, Any] = {
            "layers": self._layers,
            "sample_ids": self.sample_ids,
            "groups": self.groups,
            "labels": self.labels,
            "reference": self.reference,
            "max_memory": self.max_memory,
        }
        return LayerFeatures(**current | changes)

    def __len__(self) -> int:
        return len(next(iter(self._layers.values())))

    def __contains__(self, name: object) -> bool:
        return name in self._layers

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            if key not in self._layers:
                raise KeyError(f"No layer {key!r}; there are {listing(self._layers, 20)}.")
            return self._layers[key]
        if isinstance(key, tuple):
            key, *columns = key
            if not all(c is ... or (isinstance(c, slice) and c == slice(None)) for c in columns):
                raise IndexError("Select samples with feats[rows] and a layer with feats[name].")
        rows = np.atleast_1d(np.arange(len(self))[key])
        side_data = {name: getattr(self, name) for name in _SIDE_DATA}
        return self.replace(
            layers=self._gather(rows),
            **{name: values[rows] for name, values in side_data.items() if values is not None},
        )

    def _remembered(self, compute: Callable[[], T], *settings: Any) -> T:
        """Return what depends only on these features and settings, unless it is known."""
        sides = (getattr(self, name) for name in _SIDE_DATA)
        known = [None if values is None else repr(values.tolist()) for values in sides]
        return remembered(compute, self._layers.values(), self.layer_names, known, *settings)

    def _gather(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        if len(rows) and (np.diff(rows) == 1).all():
            if len(rows) == len(self):
                return self._layers  # the same objects, which pickle then stores once
            return {name: values[rows[0] : rows[-1] + 1] for name, values in self.items()}
        layers = allocate(len(rows), self.widths, self.dtype, self.max_memory)
        for name, values in self.items():
            for part in row_blocks(len(rows), values.shape[1]):
                layers[name][part] = values[rows[part]]
        return layers

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("Layers cannot be joined into one array without a copy.")
        return np.asarray(np.concatenate(list(self._layers.values()), axis=1), dtype=dtype)

    def __repr__(self) -> str:
        return f"<LayerFeatures of {len(self)} samples at {listing(self._layers, 4)}>"

    def save(self, path: PathLike) -> None:
        """Write these features and their reference to one versioned file, without pickle."""
        meta = {}
        for mapped in (self, self.reference):
            if mapped is not None and Path(path).expanduser().exists():
                mapped._let_go_of(Path(path).expanduser())
        arrays: dict[str, np.ndarray] = {}
        for part, feats in (("samples", self), ("reference", self.reference)):
            if feats is not None:
                meta[part] = feats.layer_names
                arrays |= {f"{part}/layers/{name}": values for name, values in feats.items()}
                side_data = {f"{part}/{name}": getattr(feats, name) for name in _SIDE_DATA}
                arrays |= {key: values for key, values in side_data.items() if values is not None}
        _file.write(path, meta, arrays)

    def _let_go_of(self, path: Path) -> None:
        """Copy the layers that are mapped from a file, or Windows could not replace it."""
        for name, values in list(self.items()):
            source = getattr(values, "filename", None)
            if source and Path(source).exists() and path.samefile(source):
                own = allocate(len(self), {name: values.shape[1]}, values.dtype, self.max_memory)
                own[name][:] = values
                self._layers |= own

    @classmethod
    def load(cls, path: PathLike, *, verify: bool = True) -> LayerFeatures:
        """Open saved features as read-only memory maps.

        Parameters
        ----------
        path : path
            A file from :meth:`save`.
        verify : bool, default=True
            Read the file through once to compare its checksums.
        """
        meta, arrays = _file.read(path, verify=verify)

        def build(part: str, reference: LayerFeatures | None) -> LayerFeatures:
            layers = {name: arrays[f"{part}/layers/{name}"] for name in meta[part]}
            ids, groups, labels = (arrays.get(f"{part}/{name}") for name in _SIDE_DATA)
            return cls(layers, sample_ids=ids, groups=groups, labels=labels, reference=reference)

        return build("samples", build("reference", None) if "reference" in meta else None)
