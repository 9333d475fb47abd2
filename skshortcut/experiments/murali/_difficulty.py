"""Murali et al. (2023), figure 4: datasets in order of depth, as the authors' notebook runs it."""

import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import nn

from skshortcut.displays import DepthDisplay
from skshortcut.experiments._experiment import Claim, Experiment, Report, Scale, ordering, where
from skshortcut.experiments._figures import maps_panel, panels
from skshortcut.experiments._job import Job, Result
from skshortcut.experiments._trial import Run
from skshortcut.experiments.murali._jobs import PATCHED, ten_class_splits
from skshortcut.experiments.murali._narrow import narrow_vgg16
from skshortcut.experiments.murali._tables import paper_depth
from skshortcut.features import LayerFeatureExtractor
from skshortcut.models import probe_layers
from skshortcut.training import TorchClassifier

_PAPER_DEPTHS = {
    PATCHED: 1.1,
    "mnist": 2.2,
    "fashion_mnist": 3.9,
    "kmnist": 5.0,
    "svhn": 5.9,
    "cifar10": 6.8,
}
_IMAGES_SEEN = 3 * 60_000  # the notebook's three epochs of KMNIST
_REFERENCE = 1000


class _SampledLayer(nn.Module):
    """A layer that also passes 8x8 of its output's pixels through a module that can be probed."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer, self.sample = layer, nn.Upsample(8, mode="nearest")

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs = self.layer(inputs)
        self.sample(outputs)
        return outputs


@dataclass(frozen=True, eq=False)
class NotebookJob(Job):
    """Also measures depth as the notebook does: on maps that are sampled, and not averaged."""

    def sampling_extractor(self, model: nn.Module) -> LayerFeatureExtractor:
        """Return an extractor of a copy of the model, not yet fitted."""
        sampled = copy.deepcopy(model)
        for name in probe_layers(model, "murali"):
            sampled.set_submodule(name, _SampledLayer(sampled.get_submodule(name)))
        preprocess = self.classifier().preprocess
        return LayerFeatureExtractor(
            sampled, nn.Upsample, preprocess=preprocess, max_reference=_REFERENCE, verbose=False
        )

    def _more(self, model: nn.Module) -> Result:
        extractor = self.sampling_extractor(model).fit(self.train.X, self.train.y)
        depth = self.prediction_depth().fit(extractor.reference_)
        feats = extractor.transform(self.tests["test"].X)
        return {"test/sampled_depths": depth.score_samples(feats)}


@dataclass(frozen=True, eq=False)
class NarrowNotebookJob(NotebookJob):
    """Trains a narrow VGG16."""

    def classifier(self) -> TorchClassifier:
        """Return the trainer, not yet fitted."""
        return super().classifier().set_params(model=narrow_vgg16)


def notebook_job(scale: Scale, name: str) -> Job:
    """A VGG16 with the notebook's optimizer, for its number of steps, with every depth defined."""
    train, tests = ten_class_splits(scale, name, tested_per_class=200)
    settings = {"optimizer": "sgd", "lr": 0.1, "weight_decay": 5e-4, "batch_size": 128}
    small = settings | {"max_epochs": round(_IMAGES_SEEN / len(train.X))}
    return (NotebookJob if scale.is_paper else NarrowNotebookJob)(
        {"dataset": name},
        train,
        tests,
        scale.training("vgg16", small, paper=settings | {"max_epochs": 3}),
        size=scale.size(32, 32),
        paper="murali",
        maps=name == PATCHED,
        probe={"delta": 0.0, "max_reference": _REFERENCE},
    )


def _report(runs: list[Run]) -> Report:
    depths = {run.job.tags["dataset"]: run.result["test/sampled_depths"] for run in runs}
    table = pd.DataFrame(
        {
            "dataset": name,
            "accuracy": run.number("test/accuracy"),
            "mean_depth": paper_depth(run, depths[name]),
            "standard_error": pd.Series(depths[name]).sem(),
            "paper_mean_depth": _PAPER_DEPTHS[name],
            "mean_depth_if_averaged": paper_depth(run, run.result["test/depths"]),
        }
        for name, run in zip(depths, runs, strict=True)
    )
    (patched,) = where(runs, dataset=PATCHED)
    first = np.mean(depths[PATCHED] == 0)
    without = patched.number("original/accuracy")
    claims = [
        ordering(
            "Mean depth puts the datasets in the paper's order",
            table.set_index("dataset")["mean_depth"],
        ),
        Claim(
            "Patched KMNIST is decided at the first layer (80% or more)",
            f"{first:.0%}",
            first >= 0.8,
        ),
        Claim(
            "Its model fails without the patch (below 20%; the paper has 8%)",
            f"{without:.0%}",
            without < 0.2,
        ),
    ]
    layers = [f"conv{number + 1}" for number in range(len(patched.layers))]
    drawings = {name: DepthDisplay(depths[name], layers).plot for name in _PAPER_DEPTHS}
    figures = {
        "04-depth": panels(drawings, 3, (5, 4)),
        "04-heat-maps": panels({PATCHED: maps_panel(patched)}, 1),
    }
    return Report(table, claims, figures)


def _jobs(scale: Scale) -> list[Job]:
    return [notebook_job(scale, name) for name in _PAPER_DEPTHS]


EXPERIMENTS = {"murali-difficulty": Experiment(_jobs, _report)}
