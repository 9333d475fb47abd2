from ._depth import PredictionDepth, probe_accuracy
from ._localizer import ShortcutLocalizer
from ._monitor import DepthMonitor
from ._tracer import ShortcutTracer

__all__ = [
    "DepthMonitor",
    "PredictionDepth",
    "ShortcutLocalizer",
    "ShortcutTracer",
    "probe_accuracy",
]
