"""``LayerFeatures``: one matrix per layer, and what is known about the rows."""

from __future__ import annotations

from collections.abc import Callable, ItemsView, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt

from skshortcut._utils.files import PathLike
from skshortcut._utils.memo import cached_result
from skshortcut._utils.seeds import random_keys
from skshortcut._utils.storage import MaxMemory, allocate
from skshortcut._utils.validation import as_column, as_identifiers, as_labels, listing
from skshortcut.features import _file
from skshortcut.images._internal import as_array, hash_rows
from skshortcut.neighbors._internal import row_blocks

T = TypeVar("T")

# The attributes, besides the layers, that have a value for each sample.
_SIDE_DATA = ("sample_ids", "groups", "labels", "outputs")

MAX_NAMES_IN_MESSAGE = 20


def find_layer(names: list[str], layer: str | int) -> str:
    """Resolve a name or a position, which may count from the end, to a name."""
    if isinstance(layer, str) and layer in names:
        return layer
    if isinstance(layer, int | np.integer) and -len(names) <= layer < len(names):
        return names[layer]
    raise ValueError(
        f"layer must be a position below {len(names)} or one of "
        f"{listing(names, MAX_NAMES_IN_MESSAGE)}; got {layer!r}."
    )


def _check_layers(layers: Mapping[str, npt.ArrayLike]) -> dict[str, np.ndarray]:
    if not isinstance(layers, Mapping) or not all(isinstance(name, str) for name in layers):
        raise TypeError("layers must map each layer's name, a string, to a 2-D array.")

    # A memory map keeps its type, so that it is still known which file it comes from.
    arrays = {
        str(name): values if isinstance(values, np.memmap) else as_array(values)
        for name, values in layers.items()
    }
    shapes = {name: values.shape for name, values in arrays.items()}
    if not shapes or any(len(shape) != 2 or shape[1] == 0 for shape in shapes.values()):
        raise ValueError(f"Pass at least one layer, each of shape (N, width); got {shapes}.")
    if len({shape[0] for shape in shapes.values()}) > 1:
        raise ValueError(f"Every layer must have the same number of rows; got {shapes}.")
    return arrays


def _check_sample_ids(sample_ids: npt.ArrayLike, n_samples: int) -> np.ndarray:
    ids = as_column(sample_ids, n_samples, "sample_ids")
    if ids.dtype.kind not in "iu":
        raise TypeError(f"sample_ids must be integers; got dtype {ids.dtype}.")
    return ids.astype(np.uint64)


def _check_outputs(outputs: npt.ArrayLike, n_samples: int) -> np.ndarray:
    values = as_array(outputs)
    if values.ndim not in (1, 2) or len(values) != n_samples:
        raise ValueError(
            f"outputs must have one row for each of {n_samples} samples; got shape {values.shape}."
        )
    # A copy, since a memory map would keep its file open.
    return np.array(values[:, None] if values.ndim == 1 else values)


def _selects_all(index: Any) -> bool:
    return index is ... or (isinstance(index, slice) and index == slice(None))


class LayerFeatures:
    """Features of the same samples at several layers, in execution order.

    ``len`` counts samples, ``feats["conv1"]`` is one layer, and ``feats[rows]`` selects samples.
    To scikit-learn it looks like a 2-D array of all layers side by side.

    Read more in the :doc:`manual </reference/models>`.

    Parameters
    ----------
    layers : mapping of str to array of shape (n_samples, width)
        Kept, not copied; memory maps stay on disk.
    sample_ids : array of int, default=None
        Equal for copies of one image. By default, a hash of each row.
    groups : array-like, default=None
        Identifiers such as patients', which are compared as text. A sample never has a neighbour
        from its own group.
    labels : array-like, default=None
        The classes, where known.
    outputs : array of shape (n_samples, n_outputs), default=None
        The model's own scores, which are not a layer. If the features and their reference have
        them, :class:`~skshortcut.ShortcutLocalizer` checks its probes against them.
    reference : LayerFeatures, default=None
        Labelled features of the model's training images, shared by every selection.
    max_memory : int or "auto", default="auto"
        The memory, in bytes, for all features in this process. A selection of rows that does not
        fit is kept in a temporary file.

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
        outputs: npt.ArrayLike | None = None,
        reference: LayerFeatures | None = None,
        max_memory: MaxMemory = "auto",
    ) -> None:
        self._layers = _check_layers(layers)
        self._ids = None if sample_ids is None else _check_sample_ids(sample_ids, len(self))
        self.groups = None if groups is None else as_identifiers(groups, len(self))
        self.labels = None if labels is None else as_labels(labels, len(self))
        self.outputs = None if outputs is None else _check_outputs(outputs, len(self))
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
                # Scrambling first keeps two equal layers from cancelling out.
                ids = random_keys(ids, 0) ^ hash_rows(values)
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
        arguments: dict[str, Any] = {
            "layers": self._layers,
            "sample_ids": self.sample_ids,
            "groups": self.groups,
            "labels": self.labels,
            "outputs": self.outputs,
            "reference": self.reference,
            "max_memory": self.max_memory,
        }
        return LayerFeatures(**(arguments | changes))

    def __len__(self) -> int:
        return len(next(iter(self._layers.values())))

    def __contains__(self, name: object) -> bool:
        return name in self._layers

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            if key not in self._layers:
                names = listing(self._layers, MAX_NAMES_IN_MESSAGE)
                raise KeyError(f"No layer {key!r}; there are {names}.")
            return self._layers[key]

        if isinstance(key, tuple):  # scikit-learn selects samples with X[rows, ...]
            if not all(_selects_all(index) for index in key[1:]):
                raise IndexError("Select samples with feats[rows] and a layer with feats[name].")
            key = key[0]
        rows = np.atleast_1d(np.arange(len(self))[key])
        side_data = {name: values[rows] for name, values in self._side_data().items()}
        return self.replace(layers=self._take_rows(rows), **side_data)

    def _side_data(self) -> dict[str, np.ndarray]:
        """Return the sample ids, and the groups, labels and outputs if there are any."""
        side_data = {name: getattr(self, name) for name in _SIDE_DATA}
        return {name: values for name, values in side_data.items() if values is not None}

    def _cached(self, compute: Callable[[], T], *settings: Any) -> T:
        """Return ``compute()``, or its result for earlier features and settings just like these."""
        columns = [getattr(self, name) for name in _SIDE_DATA]
        # As lists, since the repr of a long array leaves out its middle.
        side_data = [None if values is None else repr(values.tolist()) for values in columns]
        return cached_result(compute, self._layers.values(), self.layer_names, side_data, *settings)

    def _take_rows(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Return views of consecutive rows, and of other rows a copy within ``max_memory``."""
        are_consecutive = len(rows) > 0 and (np.diff(rows) == 1).all()
        if are_consecutive and len(rows) == len(self):
            return self._layers  # the same objects, which pickle then stores once
        if are_consecutive:
            return {name: values[rows[0] : rows[-1] + 1] for name, values in self.items()}

        layers = allocate(len(rows), self.widths, self.dtype, self.max_memory)
        for name, values in self.items():
            for block in row_blocks(len(rows), values.shape[1]):
                layers[name][block] = values[rows[block]]
        return layers

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("Layers cannot be joined into one array without a copy.")
        return np.asarray(np.concatenate(list(self._layers.values()), axis=1), dtype=dtype)

    def __repr__(self) -> str:
        return f"<LayerFeatures of {len(self)} samples at {listing(self._layers, 4)}>"

    def save(self, path: PathLike) -> None:
        """Write these features and their reference to one versioned file, without pickle."""
        parts = {"samples": self}
        if self.reference is not None:
            parts["reference"] = self.reference

        layer_names = {}
        arrays = {}
        for part, features in parts.items():
            features._release_file(Path(path).expanduser())
            layer_names[part] = features.layer_names
            for name, values in features.items():
                arrays[f"{part}/layers/{name}"] = values
            for name, values in features._side_data().items():
                arrays[f"{part}/{name}"] = values
        _file.write(path, layer_names, arrays)

    def _release_file(self, path: Path) -> None:
        """Copy the layers that are mapped from this file, or Windows could not replace it."""
        if not path.exists():
            return
        for name, values in list(self.items()):
            source = getattr(values, "filename", None)
            if source and Path(source).exists() and path.samefile(source):
                widths = {name: values.shape[1]}
                copied = allocate(len(self), widths, values.dtype, self.max_memory)[name]
                copied[:] = values
                self._layers[name] = copied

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
        layer_names, arrays = _file.read(path, verify=verify)

        def build(part: str, reference: LayerFeatures | None = None) -> LayerFeatures:
            return cls(
                {name: arrays[f"{part}/layers/{name}"] for name in layer_names[part]},
                sample_ids=arrays.get(f"{part}/sample_ids"),
                groups=arrays.get(f"{part}/groups"),
                labels=arrays.get(f"{part}/labels"),
                outputs=arrays.get(f"{part}/outputs"),
                reference=reference,
            )

        if "reference" in layer_names:
            return build("samples", reference=build("reference"))
        return build("samples")
