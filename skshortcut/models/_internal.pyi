from ._architectures import ARCHITECTURES

__all__ = ["ARCHITECTURES"]
