"""``DepthMonitor`` in Lightning's training loop."""

from typing import Any

from lightning.pytorch import Callback


class MonitorCallback(Callback):
    """Update a monitor after each epoch, in the first process."""

    def __init__(self, monitor: Any) -> None:
        self.monitor = monitor

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        if trainer.is_global_zero:
            self.monitor.update(pl_module, trainer.current_epoch + 1)
