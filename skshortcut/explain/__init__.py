"""Heat maps of the pixels that a layer's probe, or the model itself, responds to."""

from skshortcut.explain._gradcam import ProbeGradCAM
from skshortcut.explain._layer_maps import divergent_maps, layer_maps

__all__ = ["ProbeGradCAM", "divergent_maps", "layer_maps"]
