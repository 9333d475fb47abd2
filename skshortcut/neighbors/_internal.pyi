from ._request import Exclusions, Shortlist, row_blocks, spans

__all__ = ["Exclusions", "Shortlist", "row_blocks", "spans"]
