from ._detector import Descriptions
from ._downloads import DEFAULT_ENCODER
from ._leads import CUE_COLUMNS, FEWEST_IMAGES, Leads, Scored, find_leads
from ._maps import galleries
from ._taught import FEWEST_EXAMPLES
from ._vocabulary import Vocabulary

__all__ = [
    "CUE_COLUMNS",
    "DEFAULT_ENCODER",
    "FEWEST_EXAMPLES",
    "FEWEST_IMAGES",
    "Descriptions",
    "Leads",
    "Scored",
    "Vocabulary",
    "find_leads",
    "galleries",
]
