"""The parameters that describe a user's model. They can be read without importing torch."""

from typing import Any, TypedDict, cast

from skshortcut._utils.validation import check_choice, tensors_to_numpy

SCALES = ("probability", "logit", "score")

# Preprocessing is doubted if a model's input has this many times more, or less, spread than it had
# in training.
MAX_SPREAD_RATIO = 2


class ModelSettings(TypedDict):
    """The parameters that describe a model, which mean the same in every estimator that has them.

    Read more in the :doc:`user guide </models>`.

    Parameters
    ----------
    preprocess : callable, "published" or "none", default=None
        Takes a float batch with channels first (uint8 scaled to 0..1) and returns the model's
        input. By default a fitted classifier's own; and for files and bytes, what was published
        with the weights. Where that cannot be known, it must be given.
    layers : "auto", str, type or sequence of these, default="auto"
        Names as in ``model.named_modules()``, glob patterns or module types. A module that runs
        twice gives ``name:0`` and ``name:1``; ``name:input`` is what a module is given.
        ``"auto"`` takes the main-path convolutions of a CNN, the blocks of a transformer and the
        linear layers of an MLP. For prediction depth and for tracing a cue, it then adds the head's
        input, which is what the last linear layer is given.
    output : str, int or callable, default=None
        Picks the scores from a dict or a tuple, or one finding's column from a tensor.
    classes : sequence, default=None
        The labels, in the order of the model's outputs; one output is for the second. By default
        the outputs' names, a classifier's ``classes_``, and else the labels sorted.
    pos_label : label, default=None
        The positive class of two, which a single output is for. By default 1 or ``True``, and else
        the second of ``classes``. Without one, each rate is given by its class's name.
    scale : {None, "probability", "logit", "score"}, default=None
        What the outputs are. By default probabilities if they lie in 0..1, logits if they have both
        signs, and otherwise scores in units of their own.
    channel_axis : {None, 1, -1}, default=None
        The axis of ``X`` that holds the channels, where its shape leaves doubt.
    bags : bool, default=False
        Each sample is a matrix of tiles by features, of any length, or an ``.h5``, ``.pt`` or
        ``.npy`` file of one. The model gets one at a time. See :doc:`/slides`.
    batch_size : int, default=64
        The most images in a forward pass. It changes results by rounding only.
    device : str or torch.device, default=None
        By default the model's own; on another, a copy of the model runs.
    """

    preprocess: Any
    layers: Any
    output: Any
    classes: Any
    pos_label: Any
    scale: str | None
    channel_axis: int | None
    bags: bool | None
    batch_size: int
    device: Any


def stated_settings(estimator: Any) -> ModelSettings:
    """Read these parameters from any estimator. Those that it does not have are ``None``."""
    settings = {
        name: tensors_to_numpy(getattr(estimator, name, None))
        for name in ModelSettings.__annotations__
    }
    check_choice("scale", settings["scale"], (None, *SCALES))
    check_choice("bags", settings["bags"], (None, False, True))
    return cast(ModelSettings, settings)
