"""The model's scores, on the images as they are and with parts of them changed."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import ndimage
from torch import nn

from skshortcut._utils.modules import Output, class_scores
from skshortcut._utils.progress import progress
from skshortcut.audit._properties import measure, regions
from skshortcut.features import LayerFeatureExtractor
from skshortcut.images import Batch, Images, resize
from skshortcut.injectors import BaseInjector

# From images, their donors and their rows: the images with the cue changed, and the control.
Change = Callable[[list[np.ndarray], list[np.ndarray], np.ndarray], tuple[list[Any], list[Any]]]
_BATCHES_TO_SETTLE = 100  # before that, batch norm's statistics still hold their first values


class Scorer:
    """Gives, for each image and class, how far the model favours that class over the others."""

    def __init__(self, extractor: LayerFeatureExtractor, n_classes: int, output: Output) -> None:
        self.extractor, self.n_classes, self.output = extractor, n_classes, output
        self.gives_probabilities = False  # until survey has seen every image's outputs

    def _outputs(self, result: Any) -> torch.Tensor:
        scores = class_scores(result, self.output).double().cpu()
        if not scores.isfinite().all():
            raise ValueError("The model gave NaN or infinity. Check its weights and preprocess.")
        if scores.shape[1] != self.n_classes and (scores.shape[1], self.n_classes) != (1, 2):
            raise ValueError(
                f"The model has {scores.shape[1]} outputs, and there are {self.n_classes} classes. "
                "If the outputs are independent findings, pass output= with the position of this "
                "one; if y lacks some classes, pass classes= with all of them, in output order."
            )
        return scores

    def _margins(self, scores: torch.Tensor) -> np.ndarray:
        if self.gives_probabilities:  # as logits, so that a final sigmoid changes no verdict
            chances = scores.clamp(1e-38, 1 - 2**-25)
            scores = chances.logit() if scores.shape[1] == 1 else chances.log()
        if scores.shape[1] == 1:
            return torch.cat([-scores, scores], dim=1).numpy()
        others = scores[:, None].masked_fill(
            torch.eye(self.n_classes, dtype=torch.bool), -torch.inf
        )
        return (scores - others.logsumexp(dim=2)).numpy()

    def survey(self, images: Images) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
        """Return every image's margins, id and measured properties, from one pass."""
        outputs, ids = [], []
        properties: list[dict[str, float]] = []
        with self.extractor.running() as (model, prepare):
            for batch in self._batches(images, "Scoring"):
                outputs.append(self._outputs(model(prepare(batch))))
                ids.append(batch.ids)
                properties += map(measure, batch.pixels)
        scores = torch.cat(outputs)
        adds_up = scores.shape[1] == 1 or (scores.sum(dim=1) - 1).abs().max() < 0.01
        self.gives_probabilities = bool(adds_up and scores.min() >= 0 and scores.max() <= 1)
        return (
            np.concatenate([self._margins(part) for part in outputs]),
            np.concatenate(ids),
            pd.DataFrame(properties),
        )

    def input_spread(self, images: Images) -> float:
        """Compare what the first batch norm sees with what it saw in training; 1 is alike."""
        ratios: list[float] = []

        def compare(norm: Any, inputs: tuple[torch.Tensor, ...]) -> None:
            if not ratios and inputs:
                seen = inputs[0].float().transpose(0, 1).flatten(1).var(dim=1).sum()
                is_settled = (norm.num_batches_tracked or 0) >= _BATCHES_TO_SETTLE
                ratios.append(
                    (seen / norm.running_var.sum()).sqrt().item() if is_settled else np.nan
                )

        with self.extractor.running() as (model, prepare), ExitStack() as hooks:
            for module in model.modules():
                if isinstance(module, nn.BatchNorm2d | nn.BatchNorm3d):
                    hooks.enter_context(module.register_forward_pre_hook(compare))
            model(prepare(images.first(self.extractor.batch_size)))
        return ratios[0] if ratios else np.nan

    def under(
        self, changes: Mapping[str, Change], images: Images, rows: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return margins of shape ``(2, rows, classes)``: with each change, and with its control.

        The donor of an image is the one before it, so ``rows`` should be shuffled.
        """
        found: dict[str, list[np.ndarray]] = {name: [] for name in changes}
        last = images.take(rows[-1:]).first().pixels[0]
        with self.extractor.running() as (model, prepare):
            for batch in self._batches(images.take(rows), "Intervening"):
                own = list(batch.pixels)
                donors = list(map(_sized_like, [last, *own[:-1]], own))
                last = own[-1]
                for name, change in changes.items():
                    versions = change(own, donors, rows[batch.rows])
                    inputs = [prepare(Batch(batch.rows, _joined(v), None)) for v in versions]
                    outputs = (self._outputs(model(x)) for x in inputs)
                    found[name].append(np.stack([self._margins(part) for part in outputs]))
        return {name: np.concatenate(parts, axis=1) for name, parts in found.items()}

    def _batches(self, images: Images, label: str) -> Iterator[Batch]:
        size, verbose = self.extractor.batch_size, self.extractor.verbose
        total = -(-len(images) // size)
        return iter(progress(images.batches(size), label=label, verbose=verbose, total=total))


def _joined(images: list[np.ndarray]) -> Any:
    return np.stack(images) if len({image.shape for image in images}) == 1 else images


def _sized_like(donor: np.ndarray, image: np.ndarray) -> np.ndarray:
    if len(donor) != len(image):
        donor = donor.mean(axis=0, keepdims=True).repeat(len(image), axis=0)
    if donor.shape == image.shape:
        return donor
    return resize(torch.from_numpy(donor)[None], image.shape[1:])[0].numpy()


def swapping(find: Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]) -> Change:
    """Mask a region with another image's pixels, which unlike a flat fill look like the data."""

    def change(images: list[np.ndarray], donors: list[np.ndarray], rows: np.ndarray) -> Any:
        areas = map(find, images, rows)
        pairs = [
            [np.where(mask, donor, image) for mask in masks]
            for image, donor, masks in zip(images, donors, areas, strict=True)
        ]
        return [pair[0] for pair in pairs], [pair[1] for pair in pairs]

    return change


def region_change(name: str) -> Change:
    """Mask the border or the corners."""
    return swapping(lambda image, _: regions(*image.shape[-2:])[name])


def outside_change(masks: Images) -> Change:
    """Mask what lies outside the anatomy; the control is as much of its rim, or all of it."""

    def find(image: np.ndarray, row: int) -> tuple[np.ndarray, np.ndarray]:
        given = masks.take([row]).first().pixels[0].max(axis=0, keepdims=True) > 0
        inside = _sized_like(given.astype(np.float32), image[:1])[0] > 0.5
        if inside.all() or not inside.any():
            raise ValueError(
                f"The mask of image {row} is all {'in' if inside.any() else 'out'}side."
            )
        # The image's edge bounds the anatomy too, or the rim would reach into its middle.
        depth = ndimage.distance_transform_edt(np.pad(inside, 1))[(slice(1, -1),) * inside.ndim]
        level = np.sort(depth[inside])[min((~inside).sum(), inside.sum()) - 1]
        return ~inside, inside & (depth <= level)

    return swapping(find)


def planting(injector: BaseInjector) -> Change:
    """Plant a fitted injector's cue.

    The control has another image's pixels in the same place. For a cue that covers most of the
    image it is the image itself, and where each class has a cue it is the first class's.
    """

    def change(images: list[np.ndarray], donors: list[np.ndarray], rows: np.ndarray) -> Any:
        def plant(cue: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
            found = injector.inject(images, cue=cue)
            return list(found.images.first(len(images)).pixels), found.masks[:]

        if injector.one_cue_per_class:
            return plant(len(injector.classes_) - 1)[0], plant(0)[0]
        planted, masks = plant(0)
        triples = zip(masks, donors, images, strict=True)
        return planted, [
            np.where(m, d, image) if m.mean() < 0.5 else image for m, d, image in triples
        ]

    return change
