"""``DepthMonitor`` in Lightning's training loop."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any


def _installed_callback_classes() -> list[type]:
    """Return the ``Callback`` class of ``lightning``, of ``pytorch_lightning``, or of both."""
    classes = []
    if find_spec("lightning"):
        classes.append(import_module("lightning.pytorch").Callback)
    if find_spec("pytorch_lightning"):
        classes.append(import_module("pytorch_lightning").Callback)
    if not classes:
        raise ImportError("A Lightning callback needs lightning: pip install lightning")
    return classes


# Each package's trainer accepts only subclasses of that package's Callback.
class MonitorCallback(*_installed_callback_classes()):  # type: ignore[misc]
    """Update a monitor after each epoch, in the first process."""

    def __init__(self, monitor: Any) -> None:
        self.monitor = monitor

    @property
    def state_key(self) -> str:
        """Name this instance, since a trainer may refuse two callbacks with the same key."""
        return f"{type(self).__name__}{id(self)}"

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        if trainer.is_global_zero:
            self.monitor.update(pl_module, epoch=trainer.current_epoch + 1)
