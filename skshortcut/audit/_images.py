"""The table with a row for each audited image."""

import numpy as np
import pandas as pd

from skshortcut._utils.attributes import Attribute
from skshortcut.audit._observations import Cases, Observations
from skshortcut.images import ImageFiles, Images


def images_table(seen: Observations, attributes: dict[str, Attribute]) -> pd.DataFrame:
    """Lay out ``images_``."""
    depth = np.full(len(seen.score), np.nan)
    if seen.inside is not None:
        depth[seen.inside.rows] = seen.inside.depths
    own = {
        "label": seen.cases.labels,
        "predicted": seen.cases.classes[seen.predicted],
        "score": seen.score,
        "depth": depth,
    }
    given = {
        f"{name} (attribute)" if name in own else name: v.text for name, v in attributes.items()
    }
    return pd.DataFrame(own | given).join(seen.properties).rename_axis("row")


def identifiers_of(images: Images | None, cases: Cases) -> dict[str, np.ndarray]:
    """Return the columns that would tell a reader whose image a row is."""
    found = {} if cases.groups is None else {"group": cases.groups}
    if isinstance(images, ImageFiles):
        found["file"] = np.array([str(path) for path in images.paths])
    return found
