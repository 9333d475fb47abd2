from ._methods import METHODS
from ._operating_point import balancing_offsets
from ._proof import swapped_images
from ._selection import UNCHANGED

__all__ = ["METHODS", "UNCHANGED", "balancing_offsets", "swapped_images"]
