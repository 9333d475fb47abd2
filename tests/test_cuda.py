"""On a GPU, everything gives what it gives on the processor."""

import numpy as np
import pytest
import torch
from networks import state_of, tiny_cnn
from numpy.testing import assert_allclose, assert_array_equal

from skshortcut import LayerFeatureExtractor, PredictionDepth, ProbeGradCAM, TorchClassifier

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def test_extraction_search_and_maps(images):
    before = state_of(model := tiny_cnn().double())
    here, there = (LayerFeatureExtractor(model, device=device) for device in ("cpu", "cuda"))
    feats = here.fit_transform(*images)
    assert_allclose(there.fit_transform(*images), feats, atol=1e-5)
    assert_array_equal(*(PredictionDepth(device=d).fit_transform(feats) for d in ("cpu", "cuda")))
    maps = [ProbeGradCAM(e, 1).fit(*images).transform(images[0][:4]) for e in (here, there)]
    assert_allclose(*maps, atol=0.01)
    assert state_of(model) == before and not next(model.parameters()).is_cuda


def test_training(images):
    state = torch.cuda.get_rng_state()
    fitted = TorchClassifier(max_epochs=9, batch_size=16, augment="rotation", device="cuda").fit(
        *images
    )
    assert np.mean(fitted.predict(images[0]) == images[1]) > 0.9
    assert torch.equal(state, torch.cuda.get_rng_state())
