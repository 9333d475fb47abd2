from ._names import EXPERIMENTS, PRESETS

__all__ = ["EXPERIMENTS", "PRESETS"]
