"""Tiny scans with a lesion and a site's mark, and a model whose use of each is known."""

import numpy as np
import pandas as pd
import torch
from files import write_image
from torch import nn

MARK = np.s_[..., :3, :3]
LESION = np.s_[..., 5:11, 5:11]


class Reader(nn.Module):
    """Scores the brightness of the centre, plus so much of the top left corner."""

    def __init__(self, mark=0.0, lesion=1.0):
        super().__init__()
        self.first, self.second = nn.Conv2d(1, 1, 1), nn.Conv2d(1, 1, 1)
        for layer in (self.first, self.second):
            nn.init.ones_(layer.weight), nn.init.zeros_(layer.bias)
        self.weights = nn.Parameter(torch.tensor([mark, lesion]).float())

    def forward(self, x):
        x = self.second(self.first(x))
        parts = torch.stack([x[MARK].mean(dim=(1, 2, 3)), x[LESION].mean(dim=(1, 2, 3)) - 0.4], 1)
        return parts @ self.weights


def scans(rng, n=400, tie=0.8):
    """A lesion brightens the centre; site B marks the corner, and has most of the lesions."""
    y = np.arange(n) % 2
    at_b = np.where(rng.random(n) < tie, y, 1 - y) == 1
    X = rng.normal(0.3, 0.05, (n, 16, 16))
    X[LESION] += (0.2 * y + rng.normal(0, 0.08, n))[:, None, None]
    X[at_b, :3, :3] = 1
    return X.clip(0, 1), y, {"site": np.where(at_b, "B", "A"), "age": rng.normal(60, 9, n)}


def verdicts(audit):
    return audit.findings_["verdict"].to_dict()


def write_study(folder, rng, n=240):
    """Save scans as files with their table, and return the table."""
    X, y, attributes = scans(rng, n)
    files = [write_image(folder / f"{i}.png", (255 * x).astype("u1")).name for i, x in enumerate(X)]
    table = pd.DataFrame({"file": files, "y": y, "patient": np.arange(n), **attributes})
    table.to_csv(folder / "t.csv", index=False)
    return table


MODEL = ["--model", "scans:Reader", "--checkpoint", "w.pt"]


IMAGES = ["--table", "t.csv", "--image", "file", "--label", "y", "--group", "patient"]


SCORES = ["--table", "t.csv", "--label", "y", "--scores", "used"]


def two_sites(rng, n, shift, tie=0.5):
    """Logits that the label moves by 2 and the site by ``shift``, with the labels and the sites."""
    y = np.arange(n) % 2
    site = np.where(rng.random(n) < tie, y, 1 - y)
    return 2 * y - 1 + rng.normal(size=n) + shift * (site - 0.5), y, site
