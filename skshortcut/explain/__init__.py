"""Heat maps of what a layer's probe, or the model itself, looks at."""

from skshortcut.explain._decided import divergent_maps, layer_maps
from skshortcut.explain._gradcam import ProbeGradCAM

__all__ = ["ProbeGradCAM", "divergent_maps", "layer_maps"]
