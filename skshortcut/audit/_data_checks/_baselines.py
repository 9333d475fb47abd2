"""Whether the label can be predicted from what should say nothing of it, such as the border."""

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier

from skshortcut._stats import Estimate, assign_folds, auc, bounded_interval, mean_over_classes
from skshortcut.audit import _budget
from skshortcut.audit._attribute_auc import N_FOLDS
from skshortcut.audit._data_checks._evidence import DataEvidence
from skshortcut.audit._result import Answer, CheckResult, Outcome, Question, interval_columns

MIN_AUC = 0.7  # the conventional mark of a fair classifier
# What follows if a baseline gives the label away. The subject may reach the border, which only a
# person can judge. The colour is left out, since it may well be the disease.
OUTCOME_IF_LABEL_IS_GIVEN = {"properties": Outcome.HARM, "border": Outcome.OPEN}


def check_baselines(evidence: DataEvidence) -> CheckResult:
    """Fit a small forest on each kind of feature."""
    baselines = evidence.views.baselines if evidence.views else {}
    patients = evidence.sampled_patients
    # Only one of the baselines can flag the dataset, so they need not share the level.
    level = evidence.budget.level(_budget.DATASET_BASELINES)
    rows = []
    answers = []
    for name, features in baselines.items():
        estimate = _held_out_auc(evidence, features)
        # The bound is one side of an interval, so that interval takes twice the probability.
        lower_bound = bounded_interval(estimate, patients, 2 * level).low
        gives_label = name in OUTCOME_IF_LABEL_IS_GIVEN and lower_bound > MIN_AUC
        interval = bounded_interval(estimate, patients, evidence.budget.alpha)
        rows.append(interval_columns("auc", interval) | {"gives_label": gives_label})
        if gives_label:
            # It concerns itself, so that it keeps nothing open where ``require`` leaves it out.
            outcome = OUTCOME_IF_LABEL_IS_GIVEN[name]
            answers.append(Answer(Question.RISK, name, outcome, concerns=(name,)))

    index = pd.Index(list(baselines), name="baseline", dtype=object)
    table = pd.DataFrame(rows, index, ["auc", "auc_low", "auc_high", "gives_label"])
    return CheckResult(answers=tuple(answers), tables={"baselines": table})


def _held_out_auc(evidence: DataEvidence, features: np.ndarray) -> Estimate:
    """Cross-validate by patient, and compare images within their fold."""
    cases = evidence.cases
    labels = cases.codes[evidence.sample]
    folds = assign_folds(evidence.ids, cases.codes, evidence.patients, N_FOLDS, evidence.seed)
    folds = folds[evidence.sample]
    # A forest depends on the order of its rows, so they are put in an order of their own.
    order = np.argsort(evidence.ids[evidence.sample], kind="stable")

    probabilities = np.zeros((len(labels), len(cases.classes)))
    for fold in np.unique(folds):
        training = order[folds[order] != fold]
        held_out = np.flatnonzero(folds == fold)
        forest = ExtraTreesClassifier(
            n_estimators=60, min_samples_leaf=3, random_state=evidence.seed
        )
        forest.fit(features[training], labels[training])
        probabilities[np.ix_(held_out, forest.classes_)] = forest.predict_proba(features[held_out])

    def auc_within_folds(score: np.ndarray, is_positive: np.ndarray) -> Estimate:
        return auc(score, is_positive, evidence.sampled_patients, within=folds)

    return mean_over_classes(auc_within_folds, probabilities, labels)
