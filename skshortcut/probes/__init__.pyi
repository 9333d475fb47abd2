from ._attribute import AttributeProbe
from ._difficulty import compare_difficulty
from ._information import UsableInformation

__all__ = ["AttributeProbe", "UsableInformation", "compare_difficulty"]
