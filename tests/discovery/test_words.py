"""Words for a lead, against a tiny image-text model's own similarities."""

import json
import string

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from skshortcut.discovery import Gallery
from skshortcut.discovery._words import rank_words

transformers = pytest.importorskip("transformers")


def save_tiny_clip(folder):
    """Save a random image-text model whose tokens are letters. Return it with its processor."""
    letters = list(string.ascii_lowercase)
    tokens = ["<|startoftext|>", "<|endoftext|>", *letters, *(f"{a}</w>" for a in letters)]
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    processor = transformers.CLIPProcessor(
        transformers.CLIPImageProcessor(size=8, crop_size=8),
        transformers.CLIPTokenizer.from_pretrained(folder, model_max_length=24),
    )
    processor.save_pretrained(folder)

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = transformers.CLIPConfig(
        text_config=sizes | {"vocab_size": len(tokens), "bos_token_id": 0, "eos_token_id": 1},
        vision_config=sizes | {"image_size": 8, "patch_size": 4},
    )
    model = transformers.CLIPModel(config).eval()
    model.save_pretrained(folder)
    return model, processor


def test_words_are_ranked_by_how_much_better_they_fit_the_images_with_the_lead(rng, tmp_path):
    model, processor = save_tiny_clip(tmp_path)
    pictures = rng.integers(256, size=(4, 8, 8, 3), dtype="u1")
    thumbnails = list(np.moveaxis(pictures, -1, 1).astype("f4") / 255)
    gallery = Gallery(np.arange(2), [0, 1], most=thumbnails[:2], maps=[], least=thumbnails[2:])
    words = ["sky", "water", "a ruler"]

    ranked = rank_words(gallery, words, str(tmp_path))

    prompts = [f"a photo of {word}" for word in words]
    inputs = processor(text=prompts, images=list(pictures), padding=True, return_tensors="pt")
    with torch.no_grad():
        cosines = model(**inputs).logits_per_image / model.logit_scale.exp()
    expected = cosines[:2].mean(dim=0) - cosines[2:].mean(dim=0)
    assert_allclose(ranked[words], expected, atol=1e-6)
    assert ranked.is_monotonic_decreasing
    assert ranked.nunique() == len(words)
