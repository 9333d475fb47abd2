"""Murali et al. (2023), figure 4: datasets in order of depth, as the authors' notebook runs it."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from skshortcut.displays import DepthDisplay
from skshortcut.experiments._experiment import Claim, Experiment, Report, Scale, ordering, where
from skshortcut.experiments._figures import heat_map_panel, panel_grid
from skshortcut.experiments._job import Job, Result
from skshortcut.experiments._trial import Run
from skshortcut.experiments.murali._measures import paper_mean_depth
from skshortcut.experiments.murali._narrow import narrow_vgg16
from skshortcut.experiments.murali._ten_class_jobs import PATCHED_KMNIST, ten_class_splits
from skshortcut.features import LayerFeatureExtractor
from skshortcut.models import probe_layers
from skshortcut.training import TorchClassifier

_PAPER_MEAN_DEPTHS = {
    PATCHED_KMNIST: 1.1,
    "mnist": 2.2,
    "fashion_mnist": 3.9,
    "kmnist": 5.0,
    "svhn": 5.9,
    "cifar10": 6.8,
}
# The small preset sees as many images as the notebook does in its three epochs of KMNIST.
_IMAGES_SEEN = 3 * 60_000
# The most training images that the probes take their neighbours from.
_MAX_REFERENCE = 1000


class _SampledLayer(nn.Module):
    """Wraps a layer, so that an extractor can read 8x8 pixels sampled from its output."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer
        self.sample = nn.Upsample(8, mode="nearest")

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs = self.layer(inputs)
        self.sample(outputs)  # only the extractor's hook uses the result
        return outputs


@dataclass(frozen=True, eq=False)
class NotebookJob(Job):
    """A job that also measures depth as the notebook does.

    This library shrinks a feature map by averaging its pixels, and the notebook by sampling them.
    """

    def sampling_extractor(self, model: nn.Module) -> LayerFeatureExtractor:
        """Return an extractor of the sampled feature maps of a copy of the model."""
        model = copy.deepcopy(model)
        for name in probe_layers(model, "murali"):
            model.set_submodule(name, _SampledLayer(model.get_submodule(name)))
        return LayerFeatureExtractor(
            model,
            layers=nn.Upsample,
            preprocess=self.classifier().preprocess,
            max_reference=_MAX_REFERENCE,
            verbose=False,
        )

    def _extra_results(self, model: nn.Module) -> Result:
        extractor = self.sampling_extractor(model).fit(self.train.X, self.train.y)
        depth = self.prediction_depth().fit(extractor.reference_)
        features = extractor.transform(self.tests["test"].X)
        return {"test/sampled_depths": depth.score_samples(features)}


@dataclass(frozen=True, eq=False)
class NarrowNotebookJob(NotebookJob):
    """A ``NotebookJob`` that trains a narrow VGG16."""

    def classifier(self) -> TorchClassifier:
        """Return the classifier to train."""
        return super().classifier().set_params(model=narrow_vgg16)


def notebook_job(scale: Scale, name: str) -> Job:
    """Return the job of a VGG16 with the notebook's optimizer and number of steps."""
    train, tests = ten_class_splits(scale, name, small_test_per_class=200)
    settings = {"optimizer": "sgd", "lr": 0.1, "weight_decay": 5e-4, "batch_size": 128}
    training = scale.training(
        "vgg16",
        small={**settings, "max_epochs": round(_IMAGES_SEEN / len(train.X))},
        paper={**settings, "max_epochs": 3},
    )
    job_class = NotebookJob if scale.is_paper else NarrowNotebookJob
    return job_class(
        tags={"dataset": name},
        train=train,
        tests=tests,
        training=training,
        size=scale.size(32, 32),
        paper="murali",
        maps=name == PATCHED_KMNIST,
        probe={"delta": 0.0, "max_reference": _MAX_REFERENCE},
    )


def _jobs(scale: Scale) -> list[Job]:
    return [notebook_job(scale, name) for name in _PAPER_MEAN_DEPTHS]


def _report(runs: list[Run]) -> Report:
    table = pd.DataFrame([_row(run) for run in runs])

    (patched,) = where(runs, dataset=PATCHED_KMNIST)
    first_layer_share = np.mean(patched.result["test/sampled_depths"] == 0)
    accuracy_without_patch = patched.number("original/accuracy")
    claims = [
        ordering(
            "Mean depth puts the datasets in the paper's order",
            table.set_index("dataset")["mean_depth"],
        ),
        Claim(
            "Patched KMNIST is decided at the first layer (80% or more)",
            f"{first_layer_share:.0%}",
            first_layer_share >= 0.8,
        ),
        Claim(
            "Its model fails without the patch (below 20%; the paper has 8%)",
            f"{accuracy_without_patch:.0%}",
            accuracy_without_patch < 0.2,
        ),
    ]

    layers = [f"conv{position + 1}" for position in range(len(patched.layers))]
    histograms = {
        run.job.tags["dataset"]: DepthDisplay(run.result["test/sampled_depths"], layers).plot
        for run in runs
    }
    figures = {
        "04-depth": panel_grid(histograms, n_columns=3, panel_size=(5, 4)),
        "04-heat-maps": panel_grid({PATCHED_KMNIST: heat_map_panel(patched)}, n_columns=1),
    }
    return Report(table, claims, figures)


def _row(run: Run) -> dict[str, Any]:
    name = run.job.tags["dataset"]
    depths = run.result["test/sampled_depths"]
    return {
        "dataset": name,
        "accuracy": run.number("test/accuracy"),
        "mean_depth": paper_mean_depth(run, depths),
        "standard_error": pd.Series(depths).sem(),
        "paper_mean_depth": _PAPER_MEAN_DEPTHS[name],
        "mean_depth_if_averaged": paper_mean_depth(run, run.result["test/depths"]),
    }


EXPERIMENT = Experiment(_jobs, _report)
