from ._base import fit_source
from ._checks._leads import with_matches
from ._comparison import compare_on_swapped_images
from ._result import Verdict
from ._settings import read_settings
from ._sources import Source
from ._sources._model import ModelSource
from ._sources._saved_scores import SavedScores
from ._sources._strengths import lead_strengths
from ._summary import provenance, records

__all__ = [
    "ModelSource",
    "SavedScores",
    "Source",
    "Verdict",
    "compare_on_swapped_images",
    "fit_source",
    "lead_strengths",
    "provenance",
    "read_settings",
    "records",
    "with_matches",
]
