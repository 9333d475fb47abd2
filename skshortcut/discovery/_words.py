"""Describing a lead in words, with an image-text model such as CLIP."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F

from skshortcut._utils.validation import import_extra
from skshortcut.discovery._gallery import Gallery
from skshortcut.images import to_bytes

DEFAULT_WORDS = (
    "water",
    "a forest",
    "grass",
    "sky",
    "snow",
    "sand",
    "a street",
    "a room",
    "a person",
    "text",
    "a logo",
    "a frame",
    "a ruler",
    "ink marks",
    "hair",
    "a tube",
    "a pacemaker",
    "blur",
    "noise",
    "darkness",
    "glare",
    "an animal",
    "a vehicle",
)


def rank_words(gallery: Gallery, words: Sequence[str], model_name: str) -> pd.Series:
    """Score each word by how much better it fits the images with a lead than those without."""
    transformers = import_extra("transformers", "Putting words to a lead")
    model = transformers.AutoModel.from_pretrained(model_name).eval()
    processor = transformers.AutoProcessor.from_pretrained(model_name)

    prompts = [f"a photo of {word}" for word in words]
    pictures = [to_bytes(image[None], channels=3)[0] for image in gallery.most + gallery.least]
    # SigLIP was trained on text that is padded to its full length, and needs it.
    inputs = processor(text=prompts, images=pictures, padding="max_length", return_tensors="pt")
    with torch.no_grad():
        outputs = model(**inputs)

    word_embeddings = F.normalize(outputs.text_embeds).numpy()
    image_embeddings = F.normalize(outputs.image_embeds).numpy()
    with_lead, without_lead = np.split(image_embeddings, 2)
    contrast = word_embeddings @ (with_lead - without_lead).mean(axis=0)
    return pd.Series(contrast, index=list(words), name="contrast").sort_values(ascending=False)
