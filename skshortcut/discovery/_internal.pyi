from ._downloads import DEFAULT_ENCODER
from ._gallery import galleries
from ._leads import CUE_COLUMNS, MIN_IMAGES, Leads, Predictions, find_leads
from ._teaching import MIN_EXAMPLES
from ._vocabulary import Descriptions, Vocabulary

__all__ = [
    "CUE_COLUMNS",
    "DEFAULT_ENCODER",
    "MIN_EXAMPLES",
    "MIN_IMAGES",
    "Descriptions",
    "Leads",
    "Predictions",
    "Vocabulary",
    "find_leads",
    "galleries",
]
