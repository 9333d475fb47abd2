from dataclasses import replace

import numpy as np
import pytest
from networks import AnyWidth, tiny_cnn
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import ClassifierTags, estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted, validate_data

from skshortcut import (
    AttributeProbe,
    CueDetector,
    CueTransfer,
    DatasetAudit,
    LayerFeatureExtractor,
    LayerFeatures,
    MultiLabelAudit,
    PredictionDepth,
    ProbeGradCAM,
    RegionSegmenter,
    ShortcutAudit,
    ShortcutFinder,
    ShortcutLocalizer,
    ShortcutRepair,
    ShortcutTracer,
    TorchClassifier,
    UsableInformation,
    injectors,
)

pytestmark = pytest.mark.usefixtures("few_penalties")


class LocalizerOfTables(ShortcutLocalizer):
    """The checks pass a table and labels; this makes two models' features out of them."""

    def _features(self, X, power):
        return LayerFeatures({"a": np.cos(X * power), "b": X})

    def fit(self, X, y):
        X, y = validate_data(self, X, y, dtype=float)
        models = [self._features(X, power).replace(labels=y) for power in (1, 3)]
        ids = models[0].sample_ids
        return super().fit(*(m.replace(reference=m, sample_ids=ids + 1) for m in models))

    def score_samples(self, X):
        check_is_fitted(self)
        return super().score_samples(self._features(validate_data(self, X, reset=False), 3))

    def fit_transform(self, X, y=None):
        return self.fit(X, y).transform(X)

    def score(self, X, y=None):
        return self.transform(X).mean()


class AuditOfTwoClasses(ShortcutAudit):
    """The checks vary the number of classes, which a given model cannot follow."""

    def fit(self, X, y=None):
        return super().fit(X, y if y is None else np.asarray(y) == np.asarray(y).flat[:1])


class ProbeOfTables(AttributeProbe):
    """The checks' tables are too small for any comparison; this repeats them, slightly changed."""

    def fit(self, X, y):
        X, y = validate_data(self, X, y, dtype=float)
        return super().fit(np.vstack([X + i / 99 for i in range(10)]), np.tile(y, 10))


ESTIMATORS = [
    LayerFeatureExtractor(AnyWidth()),
    PredictionDepth(1),
    LocalizerOfTables(PredictionDepth(1), alpha=None),
    UsableInformation(cv=2),
    ProbeGradCAM(LayerFeatureExtractor(AnyWidth()), prediction_depth=PredictionDepth(1)),
    TorchClassifier(AnyWidth, lr=0.03, max_epochs=6),
    AuditOfTwoClasses(AnyWidth(1)),
    ProbeOfTables(),
    injectors.SquareInjector(),
    injectors.CurveInjector(),
    injectors.TextInjector(),
    injectors.AcquisitionInjector(),
    injectors.BackgroundInjector(margin=0.4),
    injectors.ClassPatchInjector(),
    injectors.DominoInjector(),
]


def expected_failures(estimator):
    if isinstance(estimator, injectors.BaseInjector):
        reason = "fit_transform makes the training distribution, and transform the test one"
        return dict.fromkeys(
            ["check_transformer_general", "check_transformer_data_not_an_array"], reason
        )
    if isinstance(estimator, LayerFeatureExtractor | ProbeGradCAM | ShortcutAudit):
        reason = "joblib hashes a torch module by memory address, so even its copy differs"
        return {"check_estimators_overwrite_params": reason}
    return {}


@pytest.mark.filterwarnings(
    "ignore:There is only one layer",
    "ignore:.* heat maps at",
    "ignore:The audit gives no",
)
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


PUBLIC = [
    AttributeProbe(),
    MultiLabelAudit(AnyWidth(1)),
    ShortcutAudit(AnyWidth(1)),
    ShortcutFinder(AnyWidth(1)),
    ShortcutLocalizer(),
    ShortcutRepair(AnyWidth(1), "last_layer", scale="logit"),
    CueDetector(),
    RegionSegmenter(),
    CueTransfer(),
    DatasetAudit(),
    ShortcutTracer(AnyWidth(1)),
]
# The other checks fit on a small table with any number of classes, which these cannot take.
WITHOUT_FITTING = [
    estimator_checks.check_estimator_cloneable,
    estimator_checks.check_estimator_repr,
    estimator_checks.check_estimator_tags_renamed,
    estimator_checks.check_valid_tag_types,
    estimator_checks.check_mixin_order,
    estimator_checks.check_no_attributes_set_in_init,
    estimator_checks.check_parameters_default_constructible,
    estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
    estimator_checks.check_estimators_unfitted,
    estimator_checks.check_get_params_invariance,
    estimator_checks.check_set_params,
]
ON_TWO_CLASSES = [
    estimator_checks.check_estimators_fit_returns_self,
    estimator_checks.check_dont_overwrite_parameters,
    estimator_checks.check_dict_unchanged,
    estimator_checks.check_estimators_pickle,
    estimator_checks.check_fit_check_is_fitted,
    estimator_checks.check_fit_idempotent,
    estimator_checks.check_n_features_in,
    estimator_checks.check_methods_subset_invariance,
    estimator_checks.check_methods_sample_order_invariance,
]


@pytest.mark.parametrize("check", WITHOUT_FITTING)
@pytest.mark.parametrize("estimator", PUBLIC, ids=lambda estimator: type(estimator).__name__)
def test_the_public_classes_themselves(estimator, check):
    check(type(estimator).__name__, estimator)


@pytest.mark.filterwarnings("ignore::skshortcut.exceptions.ShortcutWarning")
@pytest.mark.parametrize("check", ON_TWO_CLASSES)
@pytest.mark.parametrize("estimator", [PUBLIC[2], PUBLIC[5]], ids=["audit", "repair"])
def test_public_classes_with_a_model_of_two_classes(estimator, check, monkeypatch):
    usual = type(estimator).__sklearn_tags__

    def tags(self):
        return replace(usual(self), classifier_tags=ClassifierTags(multi_class=False))

    monkeypatch.setattr(type(estimator), "__sklearn_tags__", tags)
    # The checks' labels have nothing to do with this model, which may be worse than chance.
    monkeypatch.setattr("skshortcut.repair._reading.check_repairable", lambda *_: None)
    check(type(estimator).__name__, estimator)


def test_grid_search_over_information_and_over_training(images):
    information = make_pipeline(LayerFeatureExtractor(tiny_cnn()), UsableInformation(cv=None))
    search = GridSearchCV(information, {"usableinformation__layer": [0, "6"]}, cv=2).fit(*images)
    assert search.best_score_ > 0.5
    training = make_pipeline(
        injectors.SquareInjector(correlation=0), TorchClassifier(max_epochs=3, batch_size=8)
    )
    search = GridSearchCV(training, {"torchclassifier__lr": [0, 3e-3]}, cv=2).fit(*images)
    assert search.best_params_ == {"torchclassifier__lr": 3e-3}
