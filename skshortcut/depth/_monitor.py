"""``DepthMonitor``: prediction depth over the course of training."""

import copy
import math
import os
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from skshortcut._runtime import Preprocessing, copy_of, restart_evaluation, unwrap
from skshortcut._stats import depth_counts
from skshortcut._utils.estimators import SharingEstimator
from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.validation import check_number, import_extra, tensors_to_numpy
from skshortcut.depth._depth import PredictionDepth
from skshortcut.features import LayerFeatureExtractor
from skshortcut.features._internal import LayerSpec
from skshortcut.models import load_weights


class DepthMonitor(SharingEstimator):
    """Follow prediction depth from epoch to epoch, and raise an alarm at an early peak.

    Murali et al. (2023) found that with an easy shortcut, most images are decided in the first
    layers within two epochs. An easy task does the same, and a hard shortcut does not. So an alarm
    is a reason to look at heat maps, and a model that raises none may still have a shortcut.

    Pass the monitor in ``TorchClassifier(callbacks=[...])``, or call :meth:`update` from your own
    loop; see also :meth:`skorch_callback`, :meth:`lightning_callback` and :meth:`replay`. It does
    not change the training's result.

    Read more in the :doc:`user guide </guide/monitoring>`.

    Parameters
    ----------
    X_reference, y_reference : images and array-like
        Training images and their classes, for the probes.
    X : images
        The images whose depth is followed, from the training distribution.
    layers, preprocess, channel_axis
        See :class:`~skshortcut._runtime.ModelSettings`.
    prediction_depth : PredictionDepth, default=None
        By default ``PredictionDepth(delta=0.1)``, which leaves unclear samples undefined. The
        reference is always class-balanced.
    early_fraction : float, default=0.15
        This share of the layers, rounded up, counts as early. The head's input is not counted.
    threshold : float, default=0.8
        The alarm is raised once this share of all of ``X`` is decided early. The defaults describe
        the shortcut models of the paper, with 80% of images in the first 16 of 121 layers.
    groups_reference, groups : array-like, default=None
        The groups of ``X_reference`` and of ``X``.
    verbose : bool or "auto", default="auto"
        Show progress; ``"auto"`` does once the work has taken three seconds.

    Attributes
    ----------
    history_ : DataFrame
        By epoch: ``mean_depth``, ``undefined_share``, ``early_share`` and ``alarm``.
    alarm_epoch_ : int or None
        The first epoch with an early peak.
    depths_ : dict
        Each epoch's depths.
    depth_counts_ : DataFrame
        Images by epoch and layer.
    layer_names_ : list of str
        In execution order.

    See Also
    --------
    PredictionDepth : The measure that is followed.
    skshortcut.displays.DepthHistoryDisplay : Draws it.

    References
    ----------
    Murali, Puli, Yu, Ranganath and Batmanghelich. Beyond distribution shift: spurious features
    through the lens of training dynamics. TMLR, 2023.

    Examples
    --------
    >>> y = np.arange(120) % 2
    >>> X = np.random.default_rng(0).normal(size=(120, 8, 8)) + 5 * y[:, None, None]
    >>> from skshortcut.models import SmallResNet
    >>> monitor = DepthMonitor(X[:80], y[:80], X[80:])
    >>> monitor.update(SmallResNet(in_channels=1), epoch=1).alarm_epoch_
    1
    """

    _shared_parameters = ("X_reference", "y_reference", "X")

    def __init__(
        self,
        X_reference: Any,
        y_reference: Any,
        X: Any,
        *,
        layers: LayerSpec = "auto",
        preprocess: Preprocessing = None,
        channel_axis: int | None = None,
        prediction_depth: PredictionDepth | None = None,
        early_fraction: float = 0.15,
        threshold: float = 0.8,
        groups_reference: Any = None,
        groups: Any = None,
        verbose: Verbose = "auto",
    ) -> None:
        self.X_reference = X_reference
        self.y_reference = y_reference
        self.X = X
        self.layers = layers
        self.preprocess = preprocess
        self.channel_axis = channel_axis
        self.prediction_depth = prediction_depth
        self.early_fraction = early_fraction
        self.threshold = threshold
        self.groups_reference = groups_reference
        self.groups = groups
        self.verbose = verbose

    def update(self, model: Any, epoch: int) -> Self:
        """Measure a model as it is now. Records of this or later epochs are replaced."""
        epoch = tensors_to_numpy(epoch)
        check_number("early_fraction", self.early_fraction, 1e-6, 1)
        check_number("threshold", self.threshold, 0, 1)
        check_number("epoch", epoch, 0)

        if self.prediction_depth is None:
            probes = PredictionDepth(delta=0.1, verbose=self.verbose)
        else:
            probes = clone(self.prediction_depth)
        extractor = self._fit_extractor(model, probes)
        features = extractor.transform(self.X, groups=self.groups)

        recorded = getattr(self, "depths_", {})
        earlier_depths = {past: depths for past, depths in recorded.items() if past < epoch}
        if earlier_depths and features.layer_names != self.layer_names_:
            raise ValueError(
                "This model's layers differ from those of earlier epochs. Use a new monitor for "
                "each architecture."
            )

        # A classifier brings its preprocessing along, and the bare module inside it does not.
        # This holds even if all records are replaced, as by a replay of the same training.
        uses_preprocess = extractor._reader.description.preprocess is not None
        if getattr(self, "_used_preprocess", False) and not uses_preprocess:
            raise ValueError(
                "Earlier epochs were measured with a classifier's preprocessing, and this model "
                "has none. Pass preprocess= to the monitor."
            )
        self._used_preprocess = uses_preprocess

        probes.fit(extractor.reference_)
        self.depths_ = earlier_depths | {epoch: probes.score_samples(features)}
        self.layer_names_: list[str] = features.layer_names
        n_layers_before_head = len(extractor._reader.layers_before_head)
        n_early_layers = math.ceil(self.early_fraction * n_layers_before_head)
        self._set_history(len(features), n_early_layers)
        return self

    def replay(self, model: Any, checkpoints: Iterable[Any] | Mapping[int, Any]) -> Self:
        """Measure saved checkpoints, loading each into a copy of the model.

        Parameters
        ----------
        model : torch.nn.Module
            The architecture; it is not changed.
        checkpoints : list or dict
            Paths or state dicts: a list for epochs 1, 2 and so on, or a dict by epoch.
        """
        if isinstance(checkpoints, str | os.PathLike):
            raise TypeError("checkpoints must be a list of paths, or a dict of them by epoch.")
        if isinstance(checkpoints, Mapping):
            by_epoch: dict[int, Any] = dict(checkpoints)
        else:
            by_epoch = dict(enumerate(checkpoints, start=1))

        module = copy_of(unwrap(model))
        model_copy: Any = module
        if hasattr(model, "_description"):
            # One of our classifiers: keep it around the module, for the sake of its preprocessing.
            model_copy = copy.copy(model)
            model_copy.model_ = module

        for epoch in progress(sorted(by_epoch), label="Checkpoints", verbose=self.verbose):
            load_weights(module, by_epoch[epoch])
            if not module.training:
                # Some modules cache values computed from their weights when they enter eval mode.
                restart_evaluation(module)
            self.update(model_copy, epoch)
        return self

    def skorch_callback(self) -> Any:
        """Return a skorch callback that updates this monitor after each epoch."""
        import_extra("skorch", "A skorch callback")
        from skshortcut.depth._skorch import MonitorCallback

        return MonitorCallback(self)

    def lightning_callback(self) -> Any:
        """Return a callback for ``lightning`` or ``pytorch_lightning``; epochs count from 1."""
        from skshortcut.depth._lightning import MonitorCallback

        return MonitorCallback(self)

    def _fit_extractor(self, model: Any, probes: PredictionDepth) -> LayerFeatureExtractor:
        """Extract the model's features of as many reference images as ``probes`` will use."""
        extractor = LayerFeatureExtractor(
            model,
            self.layers,
            preprocess=self.preprocess,
            channel_axis=self.channel_axis,
            max_reference=probes.max_reference,
            random_state=probes.random_state,
            verbose=self.verbose,
        )
        extractor.fit(self.X_reference, self.y_reference, self.groups_reference)
        if extractor.reference_ is None:
            raise ValueError("y_reference is None and X_reference carries no labels. Pass them.")
        return extractor

    def _set_history(self, n_images: int, n_early_layers: int) -> None:
        """Summarise ``depths_`` by epoch, and find the first alarm."""
        n_layers = len(self.layer_names_)
        epochs = pd.Index(self.depths_, name="epoch")
        # Shape (n_epochs, n_layers); undefined depths are not counted.
        counts = np.array([depth_counts(depths, n_layers) for depths in self.depths_.values()])
        n_defined = pd.Series(counts.sum(axis=1), index=epochs)
        summed_depth = counts @ np.arange(n_layers)

        early_share = counts[:, :n_early_layers].sum(axis=1) / n_images
        is_alarm = early_share >= self.threshold
        alarm_epochs = epochs[is_alarm].tolist()

        self.depth_counts_ = pd.DataFrame(counts, index=epochs, columns=self.layer_names_)
        self.history_ = pd.DataFrame(
            {
                "mean_depth": summed_depth / n_defined,
                "undefined_share": 1 - n_defined / n_images,
                "early_share": early_share,
                "alarm": is_alarm,
            }
        )
        self.alarm_epoch_ = alarm_epochs[0] if alarm_epochs else None
