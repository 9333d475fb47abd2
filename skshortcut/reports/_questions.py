"""The page on which a person says which images have a cue."""

import base64
import io
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from skshortcut.images import Images, open_images, to_bytes
from skshortcut.reports._page import render

# Larger images are scaled down to this many pixels, which is about twice the width of their place.
MAX_SIDE = 768
JPEG_QUALITY = 92


class Question(NamedTuple):
    """An image's key, and the image as a JPEG file in base64."""

    key: str
    picture: str


def questions_page(
    cue: str,
    keys: list[str],
    images: Images,
    answers: pd.DataFrame,
    *,
    round_number: int,
    folder_name: str,
    file_prefix: str,
    format_version: int,
) -> str:
    """Return the page as one HTML file that works offline.

    Parameters
    ----------
    cue : str
        The cue's name.
    keys : list of str
        The key of each image.
    images : Images
        Those without an answer are the questions. The others follow, so that they can be corrected.
    answers : DataFrame
        Every ``answer`` that the command has read, and its ``time``, by image key.
    round_number : int
        Counts the pages, so that this one can tell which stored answers come from earlier ones.
    folder_name : str
        The name of the folder into which the saved answers must be moved.
    file_prefix : str
        The start of the saved files' names. Pages with the same prefix share the browser's storage.
    format_version : int
        The version to write into the saved files.
    """
    questions = []
    answered = []
    for key, batch in zip(keys, images.batches(1), strict=True):
        question = Question(key, _encode_jpeg(np.asarray(batch.pixels)))
        if key in answers.index:
            answered.append(question)
        else:
            questions.append(question)

    return render(
        "questions.html",
        cue=cue,
        questions=questions,
        answered=answered,
        received=answers[["answer", "time"]].to_dict("index"),
        round=round_number,
        folder_name=folder_name,
        file_prefix=file_prefix,
        format_version=format_version,
    )


def _encode_jpeg(pixels: np.ndarray) -> str:
    """Turn pixels of shape (1, n_channels, height, width) into a JPEG file in base64."""
    rgb = to_bytes(open_images(pixels, channel_axis=1), channels=3)[0]
    picture = Image.fromarray(rgb)
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=JPEG_QUALITY)
    return base64.b64encode(file.getvalue()).decode()
