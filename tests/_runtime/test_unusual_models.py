import pytest
import torch
from numpy.testing import assert_allclose
from scans import Reader, scans, verdicts
from torch import nn
from torch.nn import functional as F

from skshortcut import ShortcutAudit


class Around(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.scale, self.inner, self.function = nn.Parameter(torch.ones(())), Reader(0.5), function

    def forward(self, x):
        return self.function(self.inner, x)


def in_half_precision():
    model = Around(lambda inner, x: inner(x))
    model.inner.half()
    return model


@pytest.mark.parametrize(
    "build", [in_half_precision, lambda: Around(lambda inner, x: inner(x)[:, None].squeeze())]
)
@pytest.mark.slow
def test_unusual_models_get_the_usual_verdicts_even_in_inference_mode(build, rng):
    X, y, attributes = scans(rng, 129)
    model, usual = build(), ShortcutAudit(Reader(0.5)).fit(X, y, attributes)
    with torch.inference_mode():
        audit = ShortcutAudit(model).fit(X, y, attributes)
    assert_allclose(audit.images_["score"], usual.images_["score"], atol=2e-3)
    assert verdicts(audit)["site"] == "evidence_of_use" and not audit.summary()["depth_note"]


def test_models_that_would_mislead_are_named(rng):
    X, y, _ = scans(rng, 60)
    with pytest.raises(ValueError, match="dropout that ignores evaluation mode"):
        ShortcutAudit(Around(lambda inner, x: inner(F.dropout(x, 0.1)))).fit(X, y)
    with pytest.raises(ValueError, match="independent sigmoids"):
        ShortcutAudit(
            Around(lambda inner, x: torch.stack([-inner(x) - 1, inner(x)], 1).sigmoid())
        ).fit(X, y)
    with pytest.raises(ValueError, match="must take the image alone"):
        ShortcutAudit(nn.Bilinear(16, 1, 1)).fit(X, y)
    with pytest.raises(ValueError, match=r"shape \(1, 1, 16, 16\).*If it takes one image"):
        ShortcutAudit(Reader(), preprocess=lambda image: image.permute(1, 2, 0)).fit(X, y)
