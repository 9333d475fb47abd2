"""Heat maps of chosen images at several layers, from an extractor that is already fitted."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from skshortcut._utils.validation import check_number
from skshortcut.depth import ShortcutLocalizer
from skshortcut.explain._gradcam import ProbeGradCAM, find_explained_layer, stack_if_same_shape
from skshortcut.features import LayerFeatureExtractor


def layer_maps(
    extractor: LayerFeatureExtractor,
    X: Any,
    rows: Mapping[str, Any],
    *,
    groups: Any = None,
    **options: Any,
) -> Bunch:
    """Compute heat maps of chosen images at chosen layers, reusing a fitted extractor.

    Parameters
    ----------
    extractor : LayerFeatureExtractor
        An extractor that was fitted with labels. Its training images serve as the neighbours.
    X : images
        The images to choose from.
    rows : dict
        Maps each layer's name to the positions in ``X`` of the images to explain at that layer.
        The head's input has no map, so its images are explained at the layer before it.
    groups : array-like of shape (n_samples,), default=None
        Each image's patient.
    **options
        Parameters of :class:`~skshortcut.ProbeGradCAM`, such as ``head``.

    Returns
    -------
    Bunch
        The same entries as from :func:`divergent_maps`, in the order of ``rows``.
    """
    check_is_fitted(extractor)
    images = extractor._reader.description.open(X)
    groups = images.groups(groups)

    indices: list[int] = []
    layers: list[str] = []
    maps: list[np.ndarray] = []
    explained_class: list[Any] = []
    empty: list[bool] = []
    for layer, layer_rows in rows.items():
        name = find_explained_layer(extractor, layer)
        if len(layer_rows) == 0:
            continue
        explainer = ProbeGradCAM(extractor, name, **options)._fit_from_extractor(extractor, name)
        layer_groups = None if groups is None else groups[layer_rows]
        result = explainer.explain(images[layer_rows], groups=layer_groups)
        indices.extend(layer_rows)
        layers.extend([name] * len(layer_rows))
        maps.extend(result.maps)
        explained_class.extend(result.explained_class)
        empty.extend(result.empty)

    return Bunch(
        indices=np.array(indices, dtype=np.intp),
        layers=np.array(layers, dtype=str),
        maps=stack_if_same_shape(maps),
        explained_class=np.array(explained_class),
        empty=np.array(empty, dtype=bool),
    )


def divergent_maps(
    localizer: ShortcutLocalizer,
    extractor: LayerFeatureExtractor,
    X: Any,
    *,
    groups: Any = None,
    max_images: int | None = None,
    **options: Any,
) -> Bunch:
    """Compute heat maps of the images whose prediction depth is one of the divergent layers.

    Parameters
    ----------
    localizer : ShortcutLocalizer
        A fitted localizer, which names the divergent layers.
    extractor : LayerFeatureExtractor
        The shortcut model's extractor, fitted with labels.
    X : images
        The test images to choose from.
    groups : array-like of shape (n_samples,), default=None
        Each image's patient.
    max_images : int, default=None
        The largest number of images to explain at each layer. By default, there is no limit.
    **options
        Parameters of :class:`~skshortcut.ProbeGradCAM`: ``head``, ``method``, ``target_class`` or
        ``output``.

    Returns
    -------
    Bunch
        ``indices`` has the images' positions in ``X``, and ``layers`` the layer of each map, with
        the most divergent first. ``maps``, ``explained_class`` and ``empty`` are as from
        :meth:`ProbeGradCAM.explain <skshortcut.ProbeGradCAM.explain>`. An image whose depth is the
        head's input is explained at the layer before it.
    """
    if max_images is not None:
        check_number("max_images", max_images, 1, integer=True)
    images = extractor.open(X)
    features = extractor.transform(images, groups=groups)
    depths = localizer.score_samples(features)

    rows = {}
    for name in localizer.divergent_layers_:
        is_decided_here = depths == localizer.layer_names_.index(name)
        rows[name] = np.flatnonzero(is_decided_here)[:max_images]
    options.setdefault("prediction_depth", localizer.prediction_depth)
    return layer_maps(extractor, images, rows, groups=groups, **options)
