"""The page on which a person says which images have a cue."""

import base64
import io

import numpy as np
from PIL import Image

from skshortcut.images import Images, open_images, to_bytes
from skshortcut.reports._page import render

_LONGEST_SIDE = 768


def questions_page(cue: str, task: str, keys: list[str], images: Images) -> str:
    """Return it as one offline file. The browser keeps answers under the name ``task``."""
    pictures = []
    for batch in images.batches(1):
        picture = Image.fromarray(to_bytes(open_images(np.asarray(batch.pixels), 1), channels=3)[0])
        picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        picture.save(file := io.BytesIO(), "JPEG", quality=92)
        pictures.append(base64.b64encode(file.getvalue()).decode())
    return render("questions.html", cue=cue, task=task, questions=zip(keys, pictures, strict=True))
