"""Tiny, awkward networks, and a record of all that must not change in one."""

import random
import warnings

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F


def tiny_cnn(in_channels=3, n_outputs=2, inplace=True):
    return nn.Sequential(
        nn.Conv2d(in_channels, 4, 3, padding=1),
        nn.ReLU(inplace),
        nn.Conv2d(4, 6, 3, padding=1),
        nn.BatchNorm2d(6),
        nn.ReLU(inplace),
        nn.Dropout(0.3),
        nn.Conv2d(6, 5, 3, stride=2, padding=1),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(5, n_outputs),
    )


class Awkward(nn.Module):
    """Declared out of order, with a module that runs twice and one that never does."""

    def __init__(self):
        super().__init__()
        self.late = nn.Conv2d(4, 4, 3)
        self.relu = nn.ReLU(inplace=True)
        self.aux = nn.Conv2d(4, 2, 1)
        self.early = nn.Conv2d(3, 4, 3)
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        torch.rand(1)
        x = self.relu(self.late(self.relu(self.early(x))))
        return {"logits": x.mean(dim=(2, 3))[:, :2], "embedding": x.mean(dim=(2, 3))}


class AnyWidth(nn.Module):
    """Takes vectors of any length, as scikit-learn's checks need."""

    def __init__(self, n_classes=2):
        super().__init__()
        self.first, self.last = nn.Conv1d(1, 4, 3, padding=1), nn.Linear(4 * 32, n_classes)
        self.double()

    def forward(self, x):
        x = self.first(x.reshape(len(x), 1, -1)).tanh()
        return self.last(F.pad(x, (0, 32 - x.shape[2])).flatten(1))


def state_of(model):
    return {
        "modes": [module.training for module in model.modules()],
        "hooks": [(len(m._forward_hooks), len(m._forward_pre_hooks)) for m in model.modules()],
        "values": {key: value.tolist() for key, value in model.state_dict().items()},
        "gradients": [
            (p.requires_grad, None if p.grad is None else p.grad.tolist())
            for p in model.parameters()
        ],
        "torch": torch.get_rng_state().tolist(),
        "numpy": str(np.random.get_state()),  # noqa: NPY002
        "python": random.getstate(),
        "grad mode": torch.is_grad_enabled(),
    }


def export_onnx(model, example, path):
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model.eval(), (example,), path, dynamo=False)


def small_encoder():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Conv2d(8, 8, 3))


def fitted_head():
    """A scikit-learn model of two features, which leans on the second."""
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression().fit([[0, 0], [0.3, 1]] * 50, [0, 1] * 50)
