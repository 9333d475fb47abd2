"""The methods of repair. To add one, subclass ``RepairMethod`` in a module, and list it here."""

from skshortcut.repair._methods._base import RepairMethod
from skshortcut.repair._methods._distill import Distill
from skshortcut.repair._methods._edit import Edit
from skshortcut.repair._methods._erase import Erase
from skshortcut.repair._methods._fine_tune import FineTune
from skshortcut.repair._methods._last_layer import LastLayer

# In the order in which they are tried.
METHODS: dict[str, type[RepairMethod]] = {
    method.name: method for method in (Erase, LastLayer, Edit, FineTune, Distill)
}
