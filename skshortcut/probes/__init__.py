"""What a model's features hold: usable information, and the decoding of attributes."""

from skshortcut.probes._attribute import AttributeProbe
from skshortcut.probes._difficulty import compare_difficulty
from skshortcut.probes._information import UsableInformation

__all__ = ["AttributeProbe", "UsableInformation", "compare_difficulty"]
