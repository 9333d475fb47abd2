"""When a comparison of two models cannot be trusted: the reasons to refuse it, and to warn."""

import numpy as np

from skshortcut.depth._comparison import LARGE_DIVERGENCE, Comparison

# With fewer test patients than this, finding no difference between the models means nothing.
MIN_TEST_PATIENTS = 20

# A probe counts as no better than chance once its error exceeds this share of the chance error.
MAX_SHARE_OF_CHANCE_ERROR = 0.9

# Without test labels, the sides may have been swapped if the first has this much less training
# error. Smaller differences are common between two runs of one training.
SWAPPED_ERROR_MARGIN = 0.02

PROBE_THE_HEAD = (
    "Use layers='auto', which ends at the input of the model's head. If you already did, add the "
    "head itself, as in layers=['auto', 'fc']"
)


def reason_to_refuse(comparison: Comparison) -> str | None:
    """Return the cause and the remedy, if the test's answer may not be true of the models.

    The last sentence is left open, so that the caller can add a remedy of its own.
    """
    if len(comparison.divergence) < 2:
        return "There is only one layer, so every image has the same depth. Extract several"
    if comparison.significance.significant:
        return _reason_to_doubt_difference(comparison)
    return _reason_to_doubt_no_difference(comparison)


def _reason_to_doubt_difference(comparison: Comparison) -> str | None:
    if not comparison.significant_layers():
        return (
            "The models answer differently, but decide at the same depths, so no layer can be "
            "named. Extract more layers"
        )

    output_test = comparison.output_test
    if output_test is None or comparison.significance.method == LARGE_DIVERGENCE:
        return None
    # Two tests of one difference can fall on either side of alpha. So the outputs speak against
    # the probes only if they show no contradiction at all.
    if not output_test.significant and output_test.statistics["contradiction"] <= 0:
        return (
            "The models' last probes answer differently and their outputs do not, so the layers "
            f"hold something that the models' heads ignore. {PROBE_THE_HEAD}"
        )
    return None


def _reason_to_doubt_no_difference(comparison: Comparison) -> str | None:
    """Say why a model with a shortcut might get this result too."""
    if comparison.output_test is not None and comparison.output_test.significant:
        return (
            "The models' outputs differ by more than retraining explains, but the probes cannot "
            f"see that at the last layer, {comparison.divergence.index[-1]!r}. {PROBE_THE_HEAD}"
        )
    if np.isnan(comparison.significance.pvalue):
        return "The models were given different images. Transform the same images with each"
    if comparison.n_patients < MIN_TEST_PATIENTS:
        return f"There are fewer than {MIN_TEST_PATIENTS} test images or groups. Pass more"

    models = comparison.clean + comparison.shortcut
    _, n_classes = models[0].results.vote_shares.shape
    chance_error = 1 - 1 / n_classes
    if max(model.training_error for model in models) > MAX_SHARE_OF_CHANCE_ERROR * chance_error:
        return "One model's last probe is at chance. Check its weights and its input"
    return None


def sides_look_swapped(comparison: Comparison) -> bool:
    """Say whether the clean models behave more like shortcut models than the others do.

    A shortcut raises the error on the test images. Where those have no labels, it may still show
    as a lower error on the training images.
    """
    clean_errors = [model.test_error for model in comparison.clean]
    shortcut_errors = [model.test_error for model in comparison.shortcut]
    if None not in clean_errors + shortcut_errors:
        return bool(np.mean(np.array(clean_errors)) > np.mean(np.array(shortcut_errors)))

    clean_error = np.mean([model.training_error for model in comparison.clean])
    shortcut_error = np.mean([model.training_error for model in comparison.shortcut])
    return bool(clean_error < shortcut_error - SWAPPED_ERROR_MARGIN)
