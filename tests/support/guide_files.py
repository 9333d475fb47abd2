"""The files that the manual's examples read. Each function writes them in the working directory.

With ``real=True`` they are made from the public datasets in the data folder, and the examples must
print what the pages show. Otherwise a few digits stand in for the images, so that the examples
run on any machine.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from files import write_image
from realdata import data_file, pretrained
from sklearn.linear_model import LogisticRegression

from skshortcut import LayerFeatureExtractor
from skshortcut.datasets import load_marked_digits, load_npz, sample_classes
from skshortcut.images import Preprocess, to_bytes
from skshortcut.models import load_model


def real_images(name, split, per_class=None):
    """Return a dataset's images, and a table with their label as ``y`` and their other columns."""
    data = load_npz(data_file(name), split)
    if per_class:
        data = sample_classes(data, per_class)
    return data.X, data.frame.assign(y=data.y).reset_index(drop=True)


def stand_in_images(split, n_images):
    """Return marked digits, and a table with ``y``, ``square`` and a patient for each."""
    data = load_marked_digits(split, tie=0.8)
    table = pd.DataFrame({"y": data.y, "square": data.frame["square"], "patient": data.groups})
    in_colour = np.repeat(to_bytes(data.X[:n_images], size=64), 3, axis=-1)
    return in_colour, table[:n_images]


def write_images(folder, images, prefix=""):
    """Write numbered files, and return their names."""
    names = [f"{prefix}{row:04}.png" for row in range(len(images))]
    for name, image in zip(names, images, strict=True):
        write_image(Path(folder, name), image)
    return names


def write_checkpoint(images, y, preprocess="published"):
    """Write ``best.pt``: a pretrained ResNet-18 whose last layer is a logistic regression."""
    pretrained()  # skips where the weights cannot be had
    model = load_model("timm/resnet18", pretrained=True, num_classes=1)
    if images.ndim == 3:
        images = np.repeat(images[..., None], 3, axis=-1)
    features = LayerFeatureExtractor(model, "fc:input", preprocess=preprocess).fit_transform(images)
    fit_head(model.fc, features, y)
    torch.save(model.state_dict(), "best.pt")


def fit_head(layer, features, y):
    head = LogisticRegression(C=0.1, max_iter=1000).fit(features, y)
    layer.weight.data[:] = torch.tensor(head.coef_)
    layer.bias.data[:] = torch.tensor(head.intercept_)


def xrays(real):
    """A folder of chest X-rays with and without COVID-19, and a checkpoint."""
    for split in ("train", "test"):
        images, table = (
            real_images("covid_vs_nih.npz", split) if real else stand_in_images(split, 40)
        )
        has_covid = table["y"].to_numpy() == 1
        write_images(f"xrays/{split}/covid", images[has_covid])
        write_images(f"xrays/{split}/other", images[~has_covid])
        if split == "train":
            write_checkpoint(images, has_covid)


def skin_lesions(split, real):
    """Write one split of HAM10000 into ``skin``, and return its images and its table."""
    if real:
        images, table = real_images("ham10000_melanoma.npz", split)
        table = table.rename(columns={"lesion_id": "lesion", "source": "site"})
    else:
        images, table = stand_in_images(split, 120)
        table = table.rename(columns={"patient": "lesion", "square": "site"})
    table["file"] = write_images("skin", images, prefix=f"{split}/")
    table["diagnosis"] = np.where(table["y"] == 1, "melanoma", "benign")
    return images, table[["file", "diagnosis", "lesion", "site"]]


def skin_with_a_model(real):
    """A table of test images from several sites, and a checkpoint."""
    images, train = skin_lesions("train", real)
    write_checkpoint(images, train["diagnosis"] == "melanoma", Preprocess(64, mean=0.45, std=0.22))
    _, test = skin_lesions("test", real)
    test.to_csv("skin/test.csv", index=False)


def skin_in_three_parts(real):
    """One table of all the images, with a third of the lesions in each part."""
    pretrained()
    table = pd.concat([skin_lesions(split, real)[1] for split in ("train", "test")])
    part_of_lesion = table.groupby("lesion").ngroup() % 3
    table["split"] = part_of_lesion.map({0: "train", 1: "validation", 2: "test"})
    table.to_csv("skin/labels.csv", index=False)


def chexnet_scores(real):
    """CheXNet's scores for pleural effusion, with the labels of ChestX-ray14."""
    if real:
        scores = pd.read_csv(data_file("metadata/chexnet_preds.csv.gz"))
        labels = pd.read_csv(data_file("metadata/nih_Data_Entry_2017_v2020.csv.gz"))
        rows = scores.merge(labels, on="Image Index")
        columns = {
            "patient": rows["Patient ID"],
            "effusion": rows["Finding Labels"].str.contains("Effusion").astype(int),
            "score": rows["prob_Effusion"],
            "view": rows["View Position"],
            "sex": rows["Patient Gender"],
        }
    else:
        rng = np.random.default_rng(0)
        effusion = rng.integers(2, size=400)
        columns = {
            "patient": np.arange(400),
            "effusion": effusion,
            "score": (effusion + 3 * rng.random(400)) / 4,
            "view": rng.choice(["AP", "PA"], 400),
            "sex": rng.choice(["F", "M"], 400),
        }
    pd.DataFrame(columns).to_csv("scores.csv", index=False)


def ultrasound(real):
    """BUSI's images, with a column that says which have calipers."""
    if real:
        images, table = real_images("busi.npz", "all")
    else:
        images, table = stand_in_images("train", 120)
        table["calipers"] = table["square"].astype(int)
    table["file"] = write_images("ultrasound", images)
    table["diagnosis"] = table["y"].map({0: "benign", 1: "malignant", 2: "normal"})
    table[["file", "diagnosis", "calipers"]].to_csv("ultrasound/labels.csv", index=False)


def lesions_with_rulers(real):
    """ISIC's images, numbered so that the first five have a ruler."""
    pretrained()
    if real:
        images, table = real_images("isic_artefacts.npz", "test")
    else:
        images, table = stand_in_images("train", 60)
        table["ruler"] = table["square"].astype(int)
    examples = np.flatnonzero(table["ruler"] == 1)[:5]
    order = [*examples, *table.index.difference(examples)]
    table = table.loc[order]
    table["file"] = write_images("lesions", [images[row] for row in order])
    table["diagnosis"] = np.where(table["y"] == 1, "malignant", "benign")
    table[["file", "diagnosis"]].to_csv("lesions/labels.csv", index=False)


def birds(real):
    """Waterbirds' validation and test images, and a checkpoint."""
    for split, per_class in {"train": 500, "validation": None, "test": 250}.items():
        if real:
            images, table = real_images("waterbirds.npz", split, per_class)
        else:
            images, table = stand_in_images(split, 160)
            table["place"] = table["square"].astype(int)
        if split == "train":
            write_checkpoint(images, table["y"], Preprocess(96, mean=0.45, std=0.22))
            continue
        table["file"] = write_images("birds", images, prefix=f"{split}/")
        table["bird"] = table["y"].map({0: "landbird", 1: "waterbird"})
        table["place"] = table["place"].map({0: "land", 1: "water"})
        table[["file", "bird", "place"]].to_csv(f"birds/{split}.csv", index=False)


def slides(real):
    """TCGA's slides as ``.h5`` files, with the table ``slides.csv``. Return that, and the bags."""
    h5py = pytest.importorskip("h5py")
    if real:
        with np.load(data_file("tcga_slides.npz")) as data:
            columns = ["patient_id", "hospital", "cohort", "subtype", "race"]
            table = pd.DataFrame({name: data[name] for name in columns})
            bags = np.split(data["features"], data["offsets"][1:-1])
    else:
        rng = np.random.default_rng(0)
        y = rng.integers(2, size=500)
        table = pd.DataFrame({"patient_id": np.arange(500), "cohort": "lung"})
        table["hospital"] = rng.choice(list("ABCDEFGHIJ"), 500)
        table["subtype"] = np.where(y, "LUSC", "LUAD")
        table["race"] = np.where(y, "B", "W")
        bags = rng.normal(0.05 * y[:, None, None], size=(500, 4, 192)).astype("float32")
    table["file"] = [f"{row}.h5" for row in table.index]
    for name, bag in zip(table["file"], bags, strict=True):
        with h5py.File(name, "w") as file:
            file["features"] = bag
    table.to_csv("slides.csv", index=False)
    return table, bags


SLIDE_MODEL = """
import torch


class SlideModel(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.head = torch.nn.Linear(192, 1)

    def forward(self, bags):
        return self.head(bags.mean(dim=1))
"""


def lung_slides_with_a_model(real):
    """Half of the lung cancer patients in ``lung.csv``, and a model fitted on the other half."""
    table, bags = slides(real)
    lung = table[table["cohort"] == "lung"]
    is_held_out = lung.groupby("patient_id").ngroup() % 2 == 0
    lung[is_held_out].to_csv("lung.csv", index=False)

    train = lung[~is_held_out]
    means = [bags[row].astype("float32").mean(axis=0) for row in train.index]
    head = torch.nn.Linear(192, 1)
    fit_head(head, means, train["subtype"] == "LUSC")
    torch.save(head.state_dict(prefix="head."), "best.pt")
    Path("my_project.py").write_text(SLIDE_MODEL)
