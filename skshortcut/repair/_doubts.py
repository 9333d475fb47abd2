"""What stands against a repair: before it is made, and after."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from skshortcut._runtime import Classes, Meaning, better_order, wrong_order
from skshortcut._stats import auc
from skshortcut.exceptions import InputError
from skshortcut.repair._cells import FEWEST_TO_JUDGE, Cells
from skshortcut.repair._methods import UNCHANGED


def check_repairable(
    meaning: Meaning,
    classes: Classes,
    margins: np.ndarray,
    codes: np.ndarray,
    patients: np.ndarray | None,
) -> None:
    """Refuse outputs that training would give another meaning than they have."""
    if meaning.knots is not None:
        raise InputError(
            "The model's score is neither a probability nor a logit, so a repair would change its "
            "units. Repair it without its last step, or pass scale='logit' if it is one.",
            "scale",
        )
    moved = better_order(margins, codes, patients)
    if not moved and classes.is_assumed and len(classes.labels) == 2:
        moved = {} if auc(margins[:, 1], codes == 1).value > 0.5 else {0: 1, 1: 0}
    if moved:
        raise wrong_order(classes.labels, moved)


def doubt(results: pd.DataFrame, method: str, reasons: Mapping[str, str], cells: Cells) -> str:
    """Say what the user must know before relying on the result."""
    before, after = (results.loc[name] for name in (UNCHANGED, method))
    skipped = "".join(f" {m!r} was not tried, since {why}." for m, why in reasons.items())
    if cells.attribute is not None and not cells.has_counterexamples:
        basis = "only edited images judged" if "edit" in results.index else "none can judge"
        return (
            f"No label has {FEWEST_TO_JUDGE} patients with each of two values, so {basis} the "
            "repair. Prove it on real images that go against the cue."
        )
    if before["accuracy"] == 1:
        return (
            "The model gets all of these images right, so they cannot show what to repair. If "
            "it was trained on them, pass others."
        )
    if method == UNCHANGED:
        best = results["auc_balanced"].drop(UNCHANGED)
        harmful = results.loc[best.idxmax(), "strengthens"]
        why = f"strengthens {harmful}" if harmful else "is not clearly more on these images"
        return (
            f"No repair helps, so model_ ranks images as before. Its balanced AUC is "
            f"{before['auc_balanced']:.2f}; the best repair, {best.idxmax()}, has "
            f"{best.max():.2f}, which {why}.{skipped}"
        )
    if after["strengthens"]:
        return f"The score now follows {after['strengthens']} more, so 'auto' would not keep it."
    if after["auc_balanced"] < before["auc_balanced"] - 0.01:
        return (
            f"On held-out images {method} lowered the balanced AUC, from "
            f"{before['auc_balanced']:.2f} to {after['auc_balanced']:.2f}. method='auto' would "
            "not have kept it."
        )
    return ""
