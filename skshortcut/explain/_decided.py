"""Maps of the images that are decided at given layers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from skshortcut._utils.validation import check_number
from skshortcut.depth import ShortcutLocalizer
from skshortcut.explain._gradcam import ProbeGradCAM, stacked
from skshortcut.features import LayerFeatureExtractor
from skshortcut.features._internal import find_layer


def layer_maps(
    extractor: LayerFeatureExtractor,
    X: Any,
    rows: Mapping[str, Any],
    *,
    groups: Any = None,
    **options: Any,
) -> Bunch:
    """Explain chosen images at chosen layers, with a fitted extractor's own reference.

    Parameters
    ----------
    extractor : LayerFeatureExtractor
        Fitted with labels.
    X : images
        The images to choose from.
    rows : dict
        For each layer's name, the positions in ``X`` to explain there.
    groups : array-like, default=None
        The groups of ``X``.
    **options
        For :class:`~skshortcut.ProbeGradCAM`, such as ``head``.

    Returns
    -------
    Bunch
        As from :func:`divergent_maps`.
    """
    check_is_fitted(extractor)
    images = extractor._reader.description.open(X)
    groups = images.groups(groups)
    columns: dict[str, list[Any]] = {
        key: [] for key in ("indices", "layers", "maps", "explained_class", "empty")
    }
    for layer, chosen in rows.items():
        name = find_layer(extractor.layer_names_, layer)
        if len(chosen):
            cam = ProbeGradCAM(extractor, name, **options)._use(extractor, name)
            found = cam.explain(images[chosen], groups=None if groups is None else groups[chosen])
            for key, values in {"indices": chosen, "layers": [name] * len(chosen), **found}.items():
                columns[key].extend(values)
    return Bunch(
        indices=np.array(columns["indices"], dtype=np.intp),
        layers=np.array(columns["layers"], dtype=str),
        maps=stacked(columns["maps"]),
        explained_class=np.array(columns["explained_class"]),
        empty=np.array(columns["empty"], dtype=bool),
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
    """Explain the images that the shortcut model decides at the divergent layers.

    Parameters
    ----------
    localizer : ShortcutLocalizer
        Fitted.
    extractor : LayerFeatureExtractor
        The shortcut model's, fitted with labels.
    X : images
        Test images.
    groups : array-like, default=None
        Their groups.
    max_images : int, default=None
        Explain at most this many for each layer.
    **options
        For :class:`~skshortcut.ProbeGradCAM`: ``head``, ``method``, ``target_class`` or ``output``.

    Returns
    -------
    Bunch
        ``indices`` into ``X`` and the ``layers`` that decide them, most divergent first; and
        ``maps``, ``explained_class`` and ``empty`` as from ``ProbeGradCAM.explain``.
    """
    if max_images is not None:
        check_number("max_images", max_images, 1, integer=True)
    images = extractor.open(X)
    depths = localizer.score_samples(extractor.transform(images, groups=groups))
    rows = {
        name: np.flatnonzero(depths == localizer.layer_names_.index(name))[:max_images]
        for name in localizer.divergent_layers_
    }
    options = {"prediction_depth": localizer.prediction_depth, **options}
    return layer_maps(extractor, images, rows, groups=groups, **options)
