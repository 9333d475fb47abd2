from ._downloads import DEFAULT_ENCODER
from ._gallery import galleries
from ._leads import CUE_COLUMNS, FEWEST_IMAGES, Leads, Scored, find_leads
from ._teaching import FEWEST_EXAMPLES
from ._vocabulary import Descriptions, Vocabulary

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
