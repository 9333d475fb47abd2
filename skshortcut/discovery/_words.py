"""Words for a lead, from a model that embeds images and text alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch

from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.validation import import_extra
from skshortcut.discovery._maps import Gallery
from skshortcut.images import to_bytes

VOCABULARY = (
    *("water", "a forest", "grass", "sky", "snow", "sand", "a street", "a room", "a person"),
    *("text", "a logo", "a frame", "a ruler", "ink marks", "hair", "a tube", "a pacemaker"),
    *("blur", "noise", "darkness", "glare", "an animal", "a vehicle"),
)


def rank_words(
    gallery: Gallery, vocabulary: Sequence[str], name: str, verbose: Verbose
) -> pd.Series:
    """Score each word by how much better it fits the images with a lead than those without."""
    transformers = import_extra("transformers", "Putting words to a lead")
    model = transformers.AutoModel.from_pretrained(name).eval()
    processor = transformers.AutoProcessor.from_pretrained(name)

    def unit(result: Any) -> np.ndarray:
        embedded = getattr(result, "pooler_output", result)
        return torch.nn.functional.normalize(embedded).numpy(force=True)

    def embed(image: np.ndarray) -> np.ndarray:
        picture = to_bytes(image[None], channels=3)[0]
        return unit(model.get_image_features(**processor(images=picture, return_tensors="pt")))[0]

    with torch.no_grad():
        prompts = [f"a photo of {word}" for word in vocabulary]
        tokens = processor(text=prompts, padding="max_length", return_tensors="pt")
        words = unit(model.get_text_features(**tokens))
        pairs = progress(
            list(zip(gallery.most, gallery.least, strict=True)), label="Words", verbose=verbose
        )
        contrast = np.mean([embed(most) - embed(least) for most, least in pairs], axis=0)
    return pd.Series(words @ contrast, list(vocabulary), name="contrast").sort_values(
        ascending=False
    )
