from ._base import fit_source
from ._checks._leads import with_matches
from ._result import Verdict
from ._sources import Source
from ._sources._model import ModelSource
from ._sources._saved_scores import SavedScores
from ._summary import provenance, records

__all__ = [
    "ModelSource",
    "SavedScores",
    "Source",
    "Verdict",
    "fit_source",
    "provenance",
    "records",
    "with_matches",
]
