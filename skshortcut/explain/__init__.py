"""Heat maps of what a layer's probe, or the model itself, looks at."""

from skshortcut.explain._gradcam import ProbeGradCAM
from skshortcut.explain._layer_maps import divergent_maps, layer_maps

__all__ = ["ProbeGradCAM", "divergent_maps", "layer_maps"]
