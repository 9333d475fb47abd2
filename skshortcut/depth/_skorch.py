"""``DepthMonitor`` in skorch's training loop."""

from typing import Any

from skorch.callbacks import Callback


class MonitorCallback(Callback):
    """Update a monitor after each epoch."""

    def __init__(self, monitor: Any) -> None:
        self.monitor = monitor

    def on_epoch_end(self, net: Any, *args: Any, **kwargs: Any) -> None:
        self.monitor.update(net, len(net.history))
