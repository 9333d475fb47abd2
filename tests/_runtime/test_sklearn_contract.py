"""Whatever the estimator, an audit's AUC and rates are those that scikit-learn computes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from networks import small_encoder
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, StandardScaler
from sklearn.svm import SVC, LinearSVC

from skshortcut import LayerFeatureExtractor, MultiLabelAudit, ShortcutAudit, ShortcutRepair
from skshortcut._runtime import Runner, describe
from skshortcut.exceptions import InputError, ResultWarning

pytestmark = pytest.mark.filterwarnings("ignore::skshortcut.exceptions.ShortcutWarning")


class Oversampler(BaseEstimator):
    """Repeats the second class in training, as imbalanced-learn's samplers do."""

    def fit_resample(self, X, y):
        rows = np.concatenate([np.arange(len(y)), np.flatnonzero(y == 1)])
        return X[rows], y[rows]


class SamplingPipeline(Pipeline):
    """Stands in for imbalanced-learn's Pipeline, with a scaler, a sampler and a classifier."""

    def fit(self, X, y):
        self[2].fit(*self[1].fit_resample(self[0].fit_transform(X), y))
        return self

    def predict_proba(self, X):
        return self[2].predict_proba(self[0].transform(X))

    def predict(self, X):
        return self[2].predict(self[0].transform(X))


class ClippingPipeline(Pipeline):
    """Does more than run its steps."""

    def predict_proba(self, X):
        return super().predict_proba(X.clip(-1, 1))

    def predict(self, X):
        return super().predict(X.clip(-1, 1))


class Scorer(BaseEstimator):
    """Has no classifier tag, no ``classes_`` and no ``predict``."""

    def __init__(self, estimator):
        self.estimator = estimator

    def fit(self, X, y):
        self.estimator.fit(X, y)
        return self

    def predict_proba(self, X):
        return self.estimator.predict_proba(X)


class Learner(Scorer):
    """Stands in for modAL's learner."""

    def predict(self, X):
        return self.estimator.predict(X)


def logistic():
    return LogisticRegression()


def scaled(classifier):
    return make_pipeline(StandardScaler(), classifier)


def two_models():
    return [("linear", logistic()), ("bayes", GaussianNB())]


def mlp():
    return MLPClassifier(8, solver="lbfgs", alpha=5, max_iter=2000, random_state=0)


def forest():
    return RandomForestClassifier(10, random_state=0)


def pairwise_svm():
    return SVC(decision_function_shape="ovo")


def sparse_pipeline():
    return make_pipeline(KBinsDiscretizer(strategy="uniform"), logistic())


def sampling_pipeline():
    return SamplingPipeline(
        [("scale", StandardScaler()), ("sample", Oversampler()), ("classify", logistic())]
    )


BINARY = {
    "logistic": logistic(),
    "ridge": RidgeClassifier(),
    "linear svm": scaled(LinearSVC()),
    "bayes": GaussianNB(),
    "neighbours": KNeighborsClassifier(4, algorithm="brute"),
    "forest": forest(),
    "boosting": HistGradientBoostingClassifier(max_iter=5),
    "mlp": mlp(),
    "fixed threshold": FixedThresholdClassifier(logistic(), threshold=0.1),
    "tuned threshold": TunedThresholdClassifierCV(scaled(logistic()), cv=2),
    "threshold on margins": scaled(FixedThresholdClassifier(LinearSVC(), threshold=-0.5)),
    "calibrated": CalibratedClassifierCV(LinearSVC(), method="isotonic", cv=2),
    "voting": VotingClassifier(two_models(), voting="soft"),
    "stacking": StackingClassifier(two_models(), cv=2),
    "bagging": BaggingClassifier(logistic(), 3, random_state=0),
    "elimination": RFE(logistic(), n_features_to_select=2),
    "grid search": GridSearchCV(scaled(logistic()), {"logisticregression__C": [0.1, 1]}, cv=2),
    "random search": RandomizedSearchCV(SVC(), {"C": [0.1, 1]}, n_iter=2, cv=2),
    "nested pipeline": make_pipeline("passthrough", scaled(logistic())),
    "sparse step": sparse_pipeline(),
    "sampler": sampling_pipeline(),
    "pipeline subclass": ClippingPipeline(scaled(logistic()).steps),
    "untagged": Learner(logistic()),
}
MULTICLASS = {
    "discriminant": LinearDiscriminantAnalysis(),
    "forest": forest(),
    "one against one": OneVsOneClassifier(LinearSVC()),
    "one against the rest": OneVsRestClassifier(logistic()),
    "pairwise svm": pairwise_svm(),
    "pairwise svm in a search": GridSearchCV(scaled(pairwise_svm()), {"svc__C": [1]}, cv=2),
    "untagged": Learner(logistic()),
}
MULTILABEL = {
    "mlp": mlp(),
    "forest": forest(),
    "one against the rest": OneVsRestClassifier(LinearSVC()),
    "chain": ClassifierChain(logistic()),
    "own thresholds": MultiOutputClassifier(FixedThresholdClassifier(logistic(), threshold=0.2)),
    "search": GridSearchCV(scaled(mlp()), {"mlpclassifier__alpha": [5]}, cv=2),
}


def embeddings(rng, shares=(0.7, 0.3)):
    y = rng.choice(len(shares), 300, p=shares)
    return rng.normal(size=(300, 4)) + 2 * np.eye(4)[y], y


def findings(rng):
    X = rng.normal(size=(300, 4))
    return X, (X[:, :3] + 0.6 * rng.normal(size=(300, 3)) > 0.4).astype(int)


def byte_images(rng):
    y = rng.choice(2, 200, p=(0.7, 0.3))
    X = rng.normal(100 + 6 * y[:, None, None], 25, (200, 8, 8))
    return X.clip(0, 255).astype("u1"), y


def own_scores(model, X):
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    return model.decision_function(X)


def positive_scores(model, X):
    scores = own_scores(model, X)
    return scores if scores.ndim == 1 else scores[:, 1]


def started(model, X, **parameters):
    description, images = describe(ShortcutAudit(model, **parameters), X, model)
    runner = Runner(description, 64, None, False)
    runner.start(images)
    return runner, images


def assert_rates(audit, y, predictions):
    overall = audit.operating_points_.iloc[0]
    assert overall["sensitivity"] == pytest.approx(recall_score(y, predictions))
    assert overall["specificity"] == pytest.approx(recall_score(y, predictions, pos_label=0))


@pytest.mark.parametrize("kind", BINARY)
def test_two_classes(kind, rng):
    model = clone(BINARY[kind]).fit(*embeddings(rng))
    X, y = embeddings(rng)
    stored = pickle.dumps(model)

    runner, images = started(model, X)
    assert_array_equal(runner.decisions(images), model.predict(X)[:, None] == [0, 1])
    audit = ShortcutAudit(model).fit(X, y)
    assert pickle.dumps(model) == stored
    assert audit.performance_.auc == pytest.approx(roc_auc_score(y, positive_scores(model, X)))
    assert_rates(audit, y, model.predict(X))


@pytest.mark.parametrize("kind", MULTICLASS)
@pytest.mark.parametrize("n_classes", [3, 4])
def test_more_classes(kind, n_classes, rng):
    shares = np.full(n_classes, 1 / n_classes)
    model = clone(MULTICLASS[kind]).fit(*embeddings(rng, shares))
    X, y = embeddings(rng, shares)
    stored = pickle.dumps(model)

    runner, images = started(model, X)
    outputs = runner.read(images)
    assert_array_equal(runner.decisions(images), model.predict(X)[:, None] == np.arange(n_classes))
    audit = ShortcutAudit(model).fit(X, y)
    assert pickle.dumps(model) == stored
    predictions = model.predict(X)

    if kind.startswith("pairwise"):
        svm = model.best_estimator_[-1] if isinstance(model, GridSearchCV) else model
        svm.decision_function_shape = "ovr"
    assert_allclose(outputs, own_scores(model, X), atol=1e-12)
    if hasattr(model, "predict_proba"):
        expected = roc_auc_score(y, model.predict_proba(X), multi_class="ovr")
        # The audit ranks by log odds, whose rounding may break a forest's ties.
        assert audit.performance_.auc == pytest.approx(expected, abs=1e-3)
    assert_array_equal(audit.images_["predicted"], predictions)


@pytest.mark.parametrize("kind", MULTILABEL)
def test_findings(kind, rng):
    model = clone(MULTILABEL[kind]).fit(*findings(rng))
    X, Y = findings(rng)
    scores = own_scores(model, X)
    if isinstance(scores, list):
        scores = np.column_stack([probabilities[:, 1] for probabilities in scores])

    runner, images = started(model, X)
    assert_array_equal(runner.decisions(images), model.predict(X) == 1)
    audit = MultiLabelAudit(model).fit(X, pd.DataFrame(Y, columns=list("abc")))
    assert_allclose(audit.performance_["auc"], roc_auc_score(Y, scores, average=None))
    for column, name in enumerate("abc"):
        assert_rates(audit.audits_[name], Y[:, column], model.predict(X)[:, column])


WRAPPERS_OF_A_FITTED_PIPELINE = {
    "none": lambda pipeline: pipeline,
    "search": lambda pipeline: GridSearchCV(pipeline, {"logisticregression__C": [1]}, cv=2),
    "threshold": lambda pipeline: FixedThresholdClassifier(pipeline, threshold=0.1),
    "frozen": lambda pipeline: CalibratedClassifierCV(FrozenEstimator(pipeline), cv=2),
    "clones": lambda pipeline: CalibratedClassifierCV(pipeline, cv=2),
    "unknown": Learner,
}


def image_model(wrapper, rng):
    extractor = LayerFeatureExtractor(small_encoder(), "2", pool=1, preprocess=lambda x: 4 * x - 2)
    pipeline = make_pipeline(extractor, StandardScaler(), logistic()).fit(*byte_images(rng))
    return WRAPPERS_OF_A_FITTED_PIPELINE[wrapper](pipeline).fit(*byte_images(rng))


@pytest.mark.parametrize("wrapper", WRAPPERS_OF_A_FITTED_PIPELINE)
def test_images(wrapper, rng):
    model = image_model(wrapper, rng)
    X, y = byte_images(rng)

    runner, images = started(model, X)
    assert bool(runner.left_out) == (wrapper in ("clones", "unknown"))
    assert runner.description.has_layers == (not runner.left_out)
    assert_allclose(runner.read(images), model.predict_proba(X), atol=1e-4)
    assert_array_equal(runner.decisions(images), model.predict(X)[:, None] == [0, 1])
    audit = ShortcutAudit(model).fit(X, y)
    expected = roc_auc_score(y, positive_scores(model, X))
    assert audit.performance_.auc == pytest.approx(expected, abs=1e-3)
    assert_rates(audit, y, model.predict(X))


def test_named_columns_and_classes(rng):
    X, y = embeddings(rng)
    X = pd.DataFrame(X, columns=list("abcd"))
    labels = np.where(y, "ill", "well")
    columns = make_column_transformer((StandardScaler(), ["b", "a"]))
    model = FixedThresholdClassifier(
        make_pipeline(columns, logistic()), threshold=0.1, pos_label="ill"
    ).fit(X, labels)
    is_ill = model.predict(X) == "ill"

    runner, images = started(model, X[list("dcba")], output=0)
    assert_array_equal(runner.decisions(images), is_ill[:, None])
    assert_rates(ShortcutAudit(model, pos_label="ill").fit(X[list("dcba")], labels), y, is_ill)


def test_nothing_is_rounded(rng):
    X, y = embeddings(rng)
    far_from_zero = X + 1.7e9
    redundant = np.repeat(X, 50, axis=1)
    for model, table in ((scaled(logistic()), far_from_zero), (GaussianNB(), redundant)):
        runner, images = started(model.fit(table, y), table)
        assert_allclose(runner.read(images), model.predict_proba(table), rtol=1e-9)


def test_models_without_a_decision_rule(rng):
    X, y = embeddings(rng)
    model = logistic().fit(X, y)
    for runner, images in (
        started(model.predict_proba, X),
        started(model, X, output=lambda probabilities: probabilities[:, 1] ** 2),
    ):
        assert runner.decisions(images) is None
        assert runner.left_out == ""

    runner, images = started(Scorer(model), X)
    with pytest.warns(ResultWarning, match="no working predict"):
        assert runner.decisions(images) is None


def test_what_cannot_be_known_is_refused(rng):
    X, y = embeddings(rng)
    with pytest.raises(InputError, match="neither predict_proba nor decision_function"):
        started(VotingClassifier(two_models()).fit(X, y), X)

    learner = Learner(FixedThresholdClassifier(logistic(), threshold=0.0)).fit(X, y)
    runner, images = started(learner, X)
    with pytest.raises(InputError, match="Pass classes="):
        runner.decisions(images)
    runner, images = started(learner, X, classes=[0, 1])
    assert runner.decisions(images)[:, 1].all()


@pytest.mark.usefixtures("few_penalties")
@pytest.mark.parametrize("kind", ["sampler", "sparse step", "linear svm", "nested pipeline"])
def test_a_repair_replaces_the_last_step(kind, rng):
    model = clone(BINARY[kind]).fit(*embeddings(rng))
    X, y = embeddings(rng)
    repair = ShortcutRepair(model, "last_layer", validate=False).fit(X, y, rng.integers(0, 2, 300))

    X, y = embeddings(rng)
    assert_allclose(repair.predict_proba(X), repair.model_.predict_proba(X), atol=1e-9)
    scores = ShortcutAudit(repair).fit(X, y).images_["score"]
    assert_allclose(scores, repair.model_.decision_function(X), atol=1e-6)
    assert repair.score(X, y) > 0.8


def test_a_repair_says_when_it_cannot_reach_the_last_step(rng):
    X, y = embeddings(rng)
    for model, data in (
        (clone(BINARY["pipeline subclass"]).fit(X, y), (X, y)),
        (image_model("search", rng), byte_images(rng)),
        (image_model("clones", rng), byte_images(rng)),
    ):
        site = rng.integers(0, 2, len(data[1]))
        with pytest.raises(InputError, match="last step that can be replaced"):
            ShortcutRepair(model).fit(*data, site)
