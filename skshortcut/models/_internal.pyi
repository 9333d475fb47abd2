from ._architectures import ARCHITECTURES
from ._checkpoints import read_checkpoint

__all__ = ["ARCHITECTURES", "read_checkpoint"]
