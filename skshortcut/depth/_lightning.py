"""``DepthMonitor`` in Lightning's training loop."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

# Lightning comes under two names, and each one's trainer takes only its own kind of callback.
_PACKAGES = {"lightning": "lightning.pytorch", "pytorch_lightning": "pytorch_lightning"}
_BASES: Any = [import_module(path).Callback for name, path in _PACKAGES.items() if find_spec(name)]
if not _BASES:
    raise ImportError("A Lightning callback needs lightning: pip install lightning")


class MonitorCallback(*_BASES):  # type: ignore[misc]
    """Update a monitor after each epoch, in the first process."""

    def __init__(self, monitor: Any) -> None:
        self.monitor = monitor

    @property
    def state_key(self) -> str:
        return f"{type(self).__name__}{id(self)}"  # or a trainer may refuse a second monitor

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        if trainer.is_global_zero:
            self.monitor.update(pl_module, trainer.current_epoch + 1)
