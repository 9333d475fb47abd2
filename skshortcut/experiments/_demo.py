"""The whole method in one call: plant a cue, train two models, and find the layer."""

from collections.abc import Sequence
from typing import Any

from sklearn.base import clone
from sklearn.utils import Bunch

from skshortcut._utils.atomic import PathLike
from skshortcut._utils.progress import Verbose
from skshortcut._utils.validation import encode_classes
from skshortcut.datasets import load_digits, load_npz, sample_classes
from skshortcut.features import LayerFeatureExtractor
from skshortcut.images import Preprocess, open_images
from skshortcut.injectors import SquareInjector
from skshortcut.probes import ShortcutLocalizer
from skshortcut.training import TorchClassifier


def run_demo(
    data: PathLike | None = None,
    classes: Sequence[Any] | None = None,
    *,
    epochs: int = 8,
    random_state: int = 0,
    verbose: Verbose = True,
) -> Bunch:
    """Train a small ResNet with and without a randomly placed square, and compare the two.

    Parameters
    ----------
    data : path, default=None
        A file for :func:`~skshortcut.datasets.load_npz`. By default scikit-learn's digits, which
        need no download. Up to 800 images of a class train and 500 test, at 64 pixels or fewer.
    classes : pair, default=None
        The two classes of ``data``; needed if it has more.
    epochs : int, default=8
        For each model.
    random_state : int, default=0
        Seeds the choice of images, the squares and the training.
    verbose : bool or "auto", default=True
        Show progress.

    Returns
    -------
    Bunch
        The fitted ``localizer``; each model's ``accuracy`` on test images where the square ignores
        the label; and ``X_eval``, those images, with the ``extractors`` that read them.
    """
    if data is None:
        if classes is not None:
            raise ValueError("classes picks from a data file; pass data as well.")
        train, test = load_digits("train", size=24), load_digits("test", size=24)
    else:
        train, test = (
            sample_classes(load_npz(data, split, classes=classes), most, random_state=random_state)
            for split, most in (("train", 800), ("test", 500))
        )
    if len(found := encode_classes(train.y)[0]) != 2:
        raise ValueError(f"The demo takes two classes, and {data} has {len(found)}. Pick classes.")
    square = SquareInjector("random", random_state=random_state)
    X_train = {"clean": train.X, "shortcut": square.fit_transform(train.X, train.y)}
    X_eval = square.transform(test.X)
    is_large = max(open_images(X_eval).first().pixels[0].shape[1:]) > 64
    template = TorchClassifier(
        lr=3e-3,
        schedule="cosine",
        max_epochs=epochs,
        batch_size=32,
        preprocess=Preprocess(size=64) if is_large else None,
        random_state=random_state,
        verbose=verbose,
    )
    accuracy, extractors = {}, {}
    for name, X in X_train.items():
        model = clone(template).fit(X, train.y)
        accuracy[name] = model.score(X_eval, test.y)
        extractors[name] = LayerFeatureExtractor(model, verbose=verbose).fit(X, train.y)
    localizer = ShortcutLocalizer().fit(*(e.transform(X_eval) for e in extractors.values()))
    return Bunch(localizer=localizer, accuracy=accuracy, X_eval=X_eval, extractors=extractors)
