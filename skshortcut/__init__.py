"""Find out whether, where and when a torch image classifier takes a shortcut."""

import lazy_loader

__version__ = "0.1.0"

# Names are imported when first used, since an audit of saved scores needs no torch.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if not name.isalpha() or name[0].isupper()]  # no packages
