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


def cues_table(
    arguments: argparse.Namespace,
    data: Bunch,
    strengths: pd.DataFrame,
    measure: Callable[[Any], pd.DataFrame],
) -> pd.DataFrame:
    """Return a row for each of these images, given the leads' ``strengths`` in them.

    A folder's val images are what a repair learns from. So they follow the test images, with the
    strengths that ``measure`` gives.
    """
    tables = [_cues_by_image(arguments, data, strengths)]
    has_leads = len(strengths.columns) > 0
    if has_leads and {"val", "test"} <= folder_parts(arguments).keys():
        # The table of --join need not list these images.
        without_join = argparse.Namespace(**vars(arguments) | {"join": None, "group": None})
        val = read_data(without_join, parts=["val"], is_training_table=True)
        tables.append(_cues_by_image(without_join, val, measure(val.X)))
    return pd.concat(tables, ignore_index=True).rename_axis("row")


def _cues_by_image(
    arguments: argparse.Namespace, data: Bunch, strengths: pd.DataFrame
) -> pd.DataFrame:
    """Return each image's label and key, and each lead's strength and presence in it.

    Embeddings may come without file names. Their lines in the table then take the keys' place.
    """
    columns = [arguments.label]
    if arguments.identifiers:
        columns += [arguments.image, arguments.group]
    images = data.text[[column for column in columns if column]]
    if arguments.image:
        images = images.assign(**{IMAGE_KEY: data.origin.keys(data.text[arguments.image])})
    else:
        images = images.assign(line=data.text.index)
    presence = (strengths > 0).astype(int).add_suffix(" present")
    return pd.concat([images.reset_index(drop=True), strengths.round(4), presence], axis=1)
