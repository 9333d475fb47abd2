"""``cues.csv``: each lead's strength and presence in each image, for ``--join`` and ``teach``."""

import argparse
from collections.abc import Callable
from typing import Any

import pandas as pd
from sklearn.utils import Bunch

from skshortcut.cli._folder import folder_parts
from skshortcut.cli._keys import IMAGE_KEY
from skshortcut.cli._table import read_data

CUES_FILE = "cues.csv"


def read_val(arguments: argparse.Namespace, data: Bunch) -> Bunch | None:
    """Read a folder's val images, if ``data`` holds its test images. Otherwise return ``None``.

    A repair is fitted on the val images, so ``cues.csv`` must have rows for them too.
    """
    if not {"val", "test"} <= folder_parts(arguments).keys():
        return None
    # The table of --join need not list these images.
    changes: dict[str, Any] = {"join": None, "group": None}
    if not arguments.bags:  # Read them as grey or as colour, whichever the test images are.
        changes["channels"] = len(data.X.first().pixels[0])
    flags = argparse.Namespace(**vars(arguments) | changes)
    return read_data(flags, parts=["val"], is_training_table=True)


def cues_table(
    arguments: argparse.Namespace,
    data: Bunch,
    strengths: pd.DataFrame,
    val: Bunch | None,
    measure: Callable[[Any], pd.DataFrame],
) -> pd.DataFrame:
    """Return a row for each image of ``data`` and of ``val``.

    ``strengths`` has each lead's strength in the images of ``data``. ``measure`` computes the same
    for other images.
    """
    tables = [_cues_by_image(arguments, data, strengths)]
    if val is not None and len(strengths.columns) > 0:
        tables.append(_cues_by_image(arguments, val, measure(val.X)))
    return pd.concat(tables, ignore_index=True).rename_axis("row")


def _cues_by_image(
    arguments: argparse.Namespace, data: Bunch, strengths: pd.DataFrame
) -> pd.DataFrame:
    """Return each image's label and key, and each lead's strength and presence in it.

    A key is a hash that identifies an image without naming it. Embeddings may come without file
    names. Their lines in the table then take the keys' place.
    """
    columns = [arguments.label]
    if arguments.identifiers:
        columns += [arguments.image, arguments.group]
    images = data.text.filter([column for column in columns if column])
    if arguments.image:
        images = images.assign(**{IMAGE_KEY: data.origin.keys(data.text[arguments.image])})
    else:
        images = images.assign(line=data.text.index)
    presence = (strengths > 0).astype(int).add_suffix(" present")
    return pd.concat([images.reset_index(drop=True), strengths.round(4), presence], axis=1)
