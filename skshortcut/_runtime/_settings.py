"""The parameters that describe a user's model. They can be read without importing torch."""

from typing import Any, TypedDict, cast

from skshortcut._utils.validation import check_choice, tensors_to_numpy

SCALES = ("probability", "logit", "score")

# The preprocessing is in doubt if the standard deviation of a model's input differs by this factor
# from what it was in training.
MAX_SPREAD_RATIO = 2


class ModelSettings(TypedDict):
    """The parameters that describe a model, which mean the same in every estimator that has them.

    Read more in the :doc:`manual </reference/models>`.

    Parameters
    ----------
    preprocess : callable, "published" or "none", default=None
        The preprocessing that the model was trained with. A function takes a batch of floats with
        channels first, in which uint8 has been scaled to 0..1, and returns the model's input.
        ``"published"`` is the preprocessing of the architecture's published weights, and ``"none"``
        leaves the pixels as they are.

        By default, a fitted classifier keeps the preprocessing that it was fitted with. A model
        with published weights gets the published one, for files and uint8 images. If the model is a
        library's architecture with other weights, this parameter is required for such images.
    layers : "auto", str, type or sequence of these, default="auto"
        The layers to read, as names from ``model.named_modules()``, glob patterns or module types.
        A module that runs twice gives the layers ``name:0`` and ``name:1``, and ``name:input`` is a
        module's input.

        ``"auto"`` takes the main-path convolutions of a CNN, the blocks of a transformer, or the
        linear layers of an MLP. For prediction depth and for tracing a cue, it also takes the input
        of the last linear layer.
    output : str, int or callable, default=None
        Selects the scores, if the model returns more than those. It is a key of a dict, a position
        in a tuple, the column of one finding in a tensor, or a function of the model's result.
    classes : sequence, default=None
        The labels, in the order of the model's outputs. A single output is the score of the second
        label. By default, the order comes from a classifier's ``classes_`` or from the names of the
        outputs, and otherwise the labels are sorted.
    pos_label : label, default=None
        The positive class, if there are two. A single output is its score. By default, it is 1 or
        ``True``, or else the second of ``classes``. If there is no positive class, reports give
        each class's recall in place of sensitivity and specificity.
    scale : {None, "probability", "logit", "score"}, default=None
        The kind of the outputs. By default, they are read as probabilities if they lie in 0..1, as
        logits if they have both signs, and otherwise as scores in arbitrary units.
    channel_axis : {None, 1, -1}, default=None
        The axis of ``X`` that holds the channels. By default, it is inferred from the shape, and an
        ambiguous shape is an error.
    bags : bool, default=False
        Whether each sample is a bag: a matrix of tiles by features, with any number of tiles, or an
        ``.h5``, ``.pt`` or ``.npy`` file of one. The model is given one bag at a time. See
        :doc:`/guide/slides`.
    batch_size : int, default=64
        The largest number of images in a forward pass. It changes results only by rounding.
    device : str or torch.device, default=None
        The device to run on. By default, it is the one that the model is on. On any other, a copy
        of the model is run.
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
