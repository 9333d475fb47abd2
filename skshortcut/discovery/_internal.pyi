from ._downloads import DEFAULT_ENCODER
from ._encoder import load_encoder
from ._gallery import galleries
from ._leads import CUE_COLUMNS, MIN_IMAGES, Leads, Predictions, find_leads
from ._regions import Segmentation
from ._segmenter import N_SAMPLED_IMAGES, RegionMasks, segment
from ._teaching import MIN_EXAMPLES
from ._vocabulary import Descriptions, Vocabulary

__all__ = [
    "CUE_COLUMNS",
    "DEFAULT_ENCODER",
    "MIN_EXAMPLES",
    "MIN_IMAGES",
    "N_SAMPLED_IMAGES",
    "Descriptions",
    "Leads",
    "Predictions",
    "RegionMasks",
    "Segmentation",
    "Vocabulary",
    "find_leads",
    "galleries",
    "load_encoder",
    "segment",
]
