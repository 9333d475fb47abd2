from ._leads import with_matches
from ._recording import Recording
from ._scores import SavedScores
from ._summary import provenance, records
from ._verdicts import VERDICTS

__all__ = ["VERDICTS", "Recording", "SavedScores", "provenance", "records", "with_matches"]
