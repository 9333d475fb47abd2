"""Encoders with no head, and zero-shot classifiers, against transformers' own answers."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from realdata import sample

from skshortcut import LayerFeatureExtractor, ShortcutAudit
from skshortcut.exceptions import InputError
from skshortcut.models import load_model

transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.slow
SIGLIP = "google/siglip-base-patch16-224"


def downloaded(name, **arguments):
    try:
        return load_model(name, **arguments), transformers.AutoProcessor.from_pretrained(name)
    except OSError as error:
        pytest.skip(f"{name} could not be downloaded: {error}")


def test_an_encoder_gets_its_own_preprocessing(rng):
    model, processor = downloaded("facebook/dinov2-small")
    X = rng.integers(256, size=(2, 8, 8, 3), dtype="u1").repeat(8, axis=1).repeat(8, axis=2)
    features = np.asarray(LayerFeatureExtractor(model, "layernorm", pool=1).fit_transform(X))
    with torch.no_grad():
        expected = model(**processor(images=list(X), return_tensors="pt")).pooler_output
    assert_allclose(features[:, :384], expected, atol=0.02)


def test_prompts_make_a_classifier_whose_outputs_have_their_labels():
    pytest.importorskip("sentencepiece")
    prompts = {"plane": "a photo of an airplane", "car": "a photo of a car"}  # not sorted
    (model, processor), (X, y) = (
        downloaded(SIGLIP, prompts=prompts),
        sample("cifar10", "test", 2, [0, 1]),
    )
    inputs = processor(
        text=list(prompts.values()), images=list(X), padding="max_length", return_tensors="pt"
    )
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(SIGLIP)(**inputs).logits_per_image
    with pytest.warns():  # four images give no verdict
        audit = ShortcutAudit(model, pos_label="car").fit(X, np.array(list(prompts))[y])
    assert_allclose(audit.images_["score"], expected.diff()[:, 0], atol=0.05)
    with pytest.raises(InputError, match="Pass prompts"):
        load_model(SIGLIP)
