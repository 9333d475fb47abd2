"""``ShortcutTracer`` on a network into which a cue enters at one known layer."""

import numpy as np
import pytest
import torch
from looks import LESION, pictures, with_looks
from moving_mark import max_pooling_network, noisy_images
from networks import state_of
from torch import nn

from skshortcut import ShortcutAudit, ShortcutTracer
from skshortcut.displays import TraceDisplay
from skshortcut.injectors import BaseInjector, SquareInjector

LAYERS = [f"stages.{i}" for i in range(4)]


class Entering(nn.Module):
    """Every stage holds the lesion. From ``entry`` on they hold the corner too."""

    def __init__(self, entry, reads=1.0):
        super().__init__()
        self.entry, self.reads = entry, reads
        self.stages = nn.ModuleList(nn.Linear(2, 2, bias=False) for _ in LAYERS)
        for stage in self.stages:
            nn.init.eye_(stage.weight)

    def forward(self, x):
        lesion = (x[LESION].mean(dim=(1, 2, 3)) - x[..., 6:9, 6:18].mean(dim=(1, 2, 3))) / 0.08 - 1
        corner = 20 * (x[..., 1:4, 1:4].mean(dim=(1, 2, 3)) - 0.65)
        held = torch.stack([lesion, 0 * lesion], dim=1)
        for i, stage in enumerate(self.stages):
            held = stage(held + torch.stack([0 * corner, corner], dim=1) * (i == self.entry))
        return held[:, 0] + self.reads * held[:, 1]


@pytest.mark.parametrize("entry", [0, 2])
def test_the_layer_where_an_injected_cue_enters_is_named(entry, rng):
    X, y, _ = pictures(rng, 200)
    before = state_of(model := Entering(entry))
    tracer = ShortcutTracer(model, LAYERS).fit(X, y, SquareInjector(size=5, color=0.9))
    assert tracer.deciding_layer_ == LAYERS[entry] and state_of(model) == before
    assert tracer.trace_["flipped"].tolist() == pytest.approx(
        [0] * entry + [1] * (4 - entry), abs=0.1
    )
    assert LAYERS[entry] in TraceDisplay.from_estimator(tracer).ax_.get_title()


def test_a_cue_that_the_layers_hold_and_the_head_ignores_decides_nothing(rng):
    X, y, _ = pictures(rng, 200)
    tracer = ShortcutTracer(Entering(1, reads=0), LAYERS).fit(X, y, SquareInjector(size=5))
    assert tracer.trace_["flipped"].iloc[-1] > 0.5 and tracer.deciding_layer_ is None
    assert tracer.output_flips_["flipped"] == 0


@pytest.mark.slow
def test_a_site_is_traced_from_learned_edits_here_and_in_the_audit(rng, tmp_path):
    X, y, site = pictures(rng, 240)
    X, names = with_looks(X, site, rng, "stamp"), np.where(site, "a", "b")
    names[(site == 0) & (np.arange(240) % 4 < 2)] = "c"
    tracer = ShortcutTracer(Entering(1), LAYERS).fit(X, y, names, np.arange(240) // 2)
    assert tracer.deciding_layer_ == LAYERS[1] and tracer.trace_["flipped"].iloc[-1] > 0.9
    audit = ShortcutAudit(Entering(1), layers=LAYERS).fit(X, y, {"site": site})
    assert audit.summary()["traces"]["site"]["deciding_layer"] == LAYERS[1]
    audit.to_html(tmp_path / "a.html")
    assert "The layers at which site decides" in (tmp_path / "a.html").read_text("utf-8")


@pytest.mark.slow
def test_a_look_that_no_edit_copies_is_refused(rng):
    X, y, site = pictures(rng, 200, channels=1)
    with pytest.raises(ValueError, match="no edit could copy"):
        ShortcutTracer(Entering(1), LAYERS).fit(with_looks(X, site, rng, "stripes"), y, site)


class MovingMark(BaseInjector):
    def draw(self, image, cue, rng):
        mask = np.zeros(image.shape[1:], dtype=bool)
        mask[tuple(rng.integers(len(mask), size=2))] = True
        image[1, mask] = 0.5
        return image, mask


def test_a_moving_mark_is_traced_to_the_heads_input_and_refused_without_it(rng):
    X, y = noisy_images(rng, 120)
    tracer = ShortcutTracer(max_pooling_network(reads_mark=True), channel_axis=1)
    assert tracer.fit(X, y, MovingMark()).deciding_layer_ == "4:input"
    with pytest.raises(ValueError, match="flips 100% .* cannot see that .* layers='auto'"):
        tracer.set_params(layers=["0", "1"]).fit(X, y, MovingMark())
