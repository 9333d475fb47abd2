"""Heat maps of what a layer's probe, or the model itself, looks at."""

from skshortcut.explain._gradcam import ProbeGradCAM, divergent_maps

__all__ = ["ProbeGradCAM", "divergent_maps"]
