"""What other packages may use of this one, beyond its public names. See the stub."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub("skshortcut.repair", __file__)
