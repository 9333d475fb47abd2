import pickle

import numpy as np
import pytest
from moving_mark import max_pooling_network, noisy_images, with_moving_mark
from networks import tiny_cnn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from skshortcut import LayerFeatureExtractor, LayerFeatures, PredictionDepth, ShortcutLocalizer
from skshortcut.displays import DivergenceDisplay

NAMES = ["a", "b", "c", "d"]


def decided_at(counts, names=NAMES):
    """Features whose depths have these counts: a probe says 0 before that depth, and 1 from it."""
    depths = np.repeat(range(len(counts)), counts)
    y = np.arange(60) % 2
    reference = LayerFeatures(
        dict.fromkeys(names, y[:, None]), labels=y, sample_ids=-1 - np.arange(60)
    )
    layers = {name: (depths <= i)[:, None] for i, name in enumerate(names)}
    return LayerFeatures(layers, sample_ids=np.arange(len(depths)), reference=reference)


def test_every_figure_matches_its_formula():
    clean, shortcut = [10, 0, 20, 70], [35, 45, 20, 0]
    localizer = ShortcutLocalizer().fit(decided_at(clean), decided_at(shortcut))
    p, q = (np.add(counts, 0.5) / 102 for counts in (shortcut, clean))
    assert_allclose(localizer.divergence_[NAMES], p * np.log2(p / q))
    assert localizer.total_divergence_ == pytest.approx(stats.entropy(p, q, base=2))
    welch = stats.ttest_ind(*(np.repeat(range(4), c) for c in (shortcut, clean)), equal_var=False)
    assert_allclose([localizer.welch_.statistic, localizer.welch_.pvalue], welch[:2])
    assert localizer.divergent_layers_ == ["b"]
    assert localizer.transform(decided_at([1, 2, 1, 0])).ravel().tolist() == [0, 1, 1, 0]
    assert localizer.score(decided_at(shortcut)) == pytest.approx(localizer.total_divergence_)
    swapped = localizer.score(decided_at(shortcut), decided_at(clean))
    assert swapped == pytest.approx(stats.entropy(q, p, base=2))
    wide = clone(localizer).set_params(percentile=0).fit(decided_at(clean), decided_at(shortcut))
    assert pickle.loads(pickle.dumps(wide)).divergent_layers_ == ["b", "a"]


def test_the_interval_is_the_spread_over_new_test_sets(rng):
    clean, shortcut = [100, 200, 300, 400], [400, 300, 200, 100]
    shuffled = decided_at(shortcut)[rng.permutation(1000)].replace(sample_ids=np.arange(1000))
    found = ShortcutLocalizer().fit(decided_at(clean), shuffled).total_divergence_interval_
    p, q = (rng.multinomial(1000, np.divide(side, 1000), 5000) for side in (shortcut, clean))
    assert_allclose(found, np.quantile(stats.entropy(p, q, 2, axis=1), [0.025, 0.975]), atol=0.04)


def test_the_interval_takes_the_groups_that_either_model_was_given():
    clean, shortcut = decided_at([20, 40, 60, 80]), decided_at([80, 60, 40, 20])
    groups = np.arange(200) // 10
    grouped_clean, grouped_shortcut = clean.replace(groups=groups), shortcut.replace(groups=groups)
    localizer = ShortcutLocalizer(alpha=None)
    expected = localizer.fit(grouped_clean, grouped_shortcut).total_divergence_interval_
    assert localizer.fit(grouped_clean, shortcut).total_divergence_interval_ == expected
    assert localizer.fit(clean, grouped_shortcut).total_divergence_interval_ == expected


def test_equal_models_have_no_divergent_layer():
    same = decided_at([5, 5, 5, 5])
    assert ShortcutLocalizer().fit(same, same).divergent_layers_ == []


def test_seeds_are_pooled():
    seeds = [decided_at([20, 0, 0, 0]), decided_at([0, 0, 5, 15])]
    localizer = ShortcutLocalizer().fit(seeds, [decided_at([0, 20, 0, 0])])
    assert localizer.depth_counts_["clean"].tolist() == [20, 0, 5, 15]


def test_undefined_depths_are_left_out_and_reported():
    clean, shortcut = decided_at([10, 10, 0, 0]), decided_at([10, 10, 0, 0])
    reference = shortcut.reference
    mixed = np.where(np.arange(60) < 28, 0.5, reference.labels)[:, None]  # both classes at 0.5
    last = np.where(np.arange(20) < 5, 0.5, 1)[:, None]
    shortcut = shortcut.replace(
        layers=dict(shortcut.items()) | {"d": last},
        reference=reference.replace(layers=dict(reference.items()) | {"d": mixed}),
    )
    localizer = ShortcutLocalizer(PredictionDepth(28, delta=0.1)).fit(clean, shortcut)
    assert localizer.undefined_share_.to_dict() == {"clean": 0, "shortcut": 0.25}
    assert localizer.depth_counts_["shortcut"].tolist() == [5, 10, 0, 0]


def test_it_follows_the_shortcut_extractor_in_a_pipeline(images):
    X, y = images
    extractors = [LayerFeatureExtractor(tiny_cnn()).fit(X[:60], y[:60]) for _ in range(2)]
    feats = [e.transform(X[60:]) for e in extractors]
    localizer = ShortcutLocalizer(alpha=None).fit(*feats)
    depth = make_pipeline(clone(extractors[1]), PredictionDepth()).fit(X[:60], y[:60])
    divergent = [localizer.layer_names_.index(name) for name in localizer.divergent_layers_]
    marks = make_pipeline(extractors[1], localizer).transform(X[60:])
    assert marks.any()
    assert_array_equal(marks, np.isin(depth.transform(X[60:]), divergent))


def test_bad_pairs():
    good = decided_at([5, 5, 5, 5])
    with pytest.raises(ValueError, match="also the probes' reference"):
        ShortcutLocalizer().fit(*[good.reference.replace(reference=good.reference)] * 2)
    cases = {
        "fitted without labels": good.replace(reference=None),
        "only one side has 'd', 'x'": decided_at([5, 5, 5, 5], ["a", "b", "c", "x"]),
        "order is not the same": decided_at([5, 5, 5, 5], NAMES[::-1]),
        "y is ndarray": np.arange(20) % 2,
    }
    for message, other in cases.items():
        with pytest.raises(ValueError, match=message):
            ShortcutLocalizer().fit(good, other)


def test_other_widths_are_refused():
    good = decided_at([5, 5, 5, 5])

    def widened(feats):
        return feats.replace(layers={name: np.tile(values, 2) for name, values in feats.items()})

    with pytest.raises(ValueError, match="differ in width"):
        ShortcutLocalizer().fit(good, widened(good).replace(reference=widened(good.reference)))


def trained(rng, truth, cue=None, noise=0.6):
    """A model's layers: noise and then, from layer c, the class; or the cue, from layer b."""
    y = np.arange(200) % 2
    start, shown = (2, truth) if cue is None else (1, cue)

    def layers(signal):
        return {
            n: rng.normal(0, noise, (200, 1)) + (i >= start) * 2 * signal[:, None]
            for i, n in enumerate(NAMES)
        }

    return LayerFeatures(
        layers(shown), sample_ids=range(200), reference=LayerFeatures(layers(y), labels=y)
    )


@pytest.mark.parametrize(
    ("n_seeds", "method"), [(1, "vote test"), (2, "vote test"), (4, "permutation test")]
)
def test_a_cue_is_significant_at_its_layer_in_any_row_order(n_seeds, method, rng):
    truth, cue = np.arange(200) % 2, np.arange(200) // 100
    clean = [trained(rng, truth) for _ in range(n_seeds)]
    shortcut = [trained(rng, truth, cue, noise=0.3)[rng.permutation(200)] for _ in range(n_seeds)]
    found = ShortcutLocalizer().fit(clean, shortcut)
    # At layer a, which is noise, half of the images already have their final answer by chance.
    assert (found.significance_.method, set(found.significant_layers_)) == (method, {"a", "b"})
    assert found.significance_.statistics["disagreement"] == pytest.approx(0.5, abs=0.04)
    assert found.divergence_["b"] > found.noise_level_.bits > 0
    low, high = found.divergence_interval_.to_numpy().T
    assert ((low < found.divergence_) & (found.divergence_ < high)).all()
    twins = ShortcutLocalizer().fit(clean[0], trained(rng, truth)[::-1])
    assert twins.divergent_layers_ == [] == twins.significant_layers_ and found.divergent_layers_


def test_one_model_given_twice_is_not_two_seeds():
    with pytest.raises(ValueError, match="its own random_state"):
        ShortcutLocalizer().fit([decided_at([9, 9, 9, 9])] * 4, decided_at([30, 2, 2, 2]))


def test_swapped_arguments_warn(rng):
    truth, cue = np.arange(200) % 2, np.arange(200) // 100
    clean, shortcut = trained(rng, truth), trained(rng, truth, cue, noise=0.3)
    with pytest.warns(UserWarning, match="pass the clean model first"):
        ShortcutLocalizer().fit(shortcut.replace(labels=truth), clean.replace(labels=truth))


def test_equal_depths_name_no_layer_and_lie_inside_their_interval():
    one, many = decided_at([40, 9, 1, 0]), [decided_at([40, 9, 1, 0])]
    with pytest.warns(UserWarning, match="unpaired"):
        found = ShortcutLocalizer(alpha=None).fit(decided_at([80, 18, 2, 0]), one)
    assert found.divergent_layers_ == [] == found.significant_layers_
    found = ShortcutLocalizer().fit(one, many)
    low, high = found.total_divergence_interval_
    assert low <= found.total_divergence_ <= high


def test_clean_twins_get_no_layer_anywhere_and_are_told_why(rng):
    clean, twin = (trained(rng, np.arange(200) % 2) for _ in range(2))
    found = ShortcutLocalizer().fit(clean, twin)
    assert found.divergent_layers_ == [] and not found.transform(twin).any()
    assert "no more than retraining" in repr(pickle.loads(pickle.dumps(found)).divergent_layers_)
    bars = DivergenceDisplay.from_estimator(found).axes_[1]
    assert len({bar.get_facecolor() for bar in bars.containers[0]}) == 1
    assert "no more than retraining" in bars.get_title()
    untested = ShortcutLocalizer(alpha=None).fit(clean, twin)
    assert untested.divergent_layers_ == [untested.divergence_.idxmax()]


def test_a_large_divergence_counts_where_the_cue_follows_the_label():
    found = ShortcutLocalizer().fit(decided_at([5, 15, 80, 100]), decided_at([190, 5, 5, 0]))
    assert found.significance_.statistics["disagreement"] == 0 and found.divergent_layers_ == ["a"]
    assert found.significance_.method == "large divergence"


def test_plain_dicts_give_the_same_answer(rng):
    truth, cue = np.arange(200) % 2, np.arange(200) // 100
    sides = trained(rng, truth), trained(rng, truth, cue, noise=0.3)
    tests, training = (
        [dict(f.items()) for f in own] for own in (sides, [s.reference for s in sides])
    )
    found = ShortcutLocalizer().fit(*tests, reference=training, labels=truth)
    assert found.paired_ and found.transform(tests[1]).any()
    assert found.divergent_layers_ == ShortcutLocalizer().fit(*sides).divergent_layers_
    with pytest.raises(ValueError, match=r"reference=\(clean, shortcut\)"):
        ShortcutLocalizer().fit(*tests)


@pytest.mark.filterwarnings("ignore:There is only one layer")
def test_features_that_cannot_show_a_difference_are_refused(rng):
    clean, twin = (trained(rng, np.arange(200) % 2) for _ in range(2))

    def with_layers(feats, names):
        reference = feats.reference.replace(layers={n: feats.reference[n] for n in names})
        return feats.replace(layers={n: feats[n] for n in names}, reference=reference)

    for message, pair in {
        "different images": (clean[:100], twin[100:]),
        "fewer than 20": (clean[:10], twin[:10]),
        "20 test images or groups": (clean, twin.replace(groups=np.arange(200) // 20)),
        "only one layer": (with_layers(clean, "d"), with_layers(twin, "d")),
        "at chance": (with_layers(clean, "ab"), with_layers(twin, "ab")),
    }.items():
        with pytest.raises(ValueError, match=message):
            ShortcutLocalizer().fit(*pair)


def with_outputs(features, answers):
    """Give a model of ``trained`` outputs that are right in training, and then these answers."""
    reference = features.reference.replace(outputs=features.reference.labels)
    return features.replace(outputs=answers, reference=reference)


def test_probes_that_do_not_answer_as_the_outputs_do_are_refused(rng):
    truth, cue = np.arange(200) % 2, np.arange(200) // 100
    clean = with_outputs(trained(rng, truth), truth)
    holds_cue, lacks_cue = trained(rng, truth, cue, noise=0.3), trained(rng, truth)
    with pytest.raises(ValueError, match=r"cannot see that at the last layer, 'd'\. Use layers="):
        ShortcutLocalizer().fit(clean, with_outputs(lacks_cue, cue))
    with pytest.raises(ValueError, match="the models' heads ignore"):
        ShortcutLocalizer().fit(clean, with_outputs(holds_cue, truth))
    assert ShortcutLocalizer().fit(clean, with_outputs(holds_cue, cue)).divergent_layers_
    assert ShortcutLocalizer().fit(clean, with_outputs(lacks_cue, truth)).divergent_layers_ == []


def test_models_that_differ_at_no_depth_are_refused():
    clean = decided_at([40, 0, 0, 0])
    opposite = clean.replace(layers={name: ~values for name, values in clean.items()})
    with pytest.raises(ValueError, match="answer differently, but decide at the same depths"):
        ShortcutLocalizer().fit(clean, opposite)


def test_a_few_other_answers_on_a_perfectly_easy_task_are_no_difference():
    clean = decided_at([2000, 0, 0, 0])
    is_flipped = np.arange(2000)[:, None] < 20
    twin = clean.replace(layers=dict(clean.items()) | {"d": ~is_flipped})
    assert ShortcutLocalizer().fit(clean, twin).divergent_layers_ == []


def test_a_moving_mark_is_found_at_the_heads_input_and_refused_without_it(rng, tmp_path):
    def features(is_shortcut, layers):
        X, y = noisy_images(rng, 200)
        if is_shortcut:
            X = with_moving_mark(X, y == 1, rng)
        extractor = LayerFeatureExtractor(max_pooling_network(reads_mark=is_shortcut), layers)
        return extractor.fit(X, y).transform(X_test)

    X_test = with_moving_mark(noisy_images(rng, 200)[0], rng.random(200) < 0.5, rng)
    localizer = ShortcutLocalizer().fit(features(False, "auto"), features(True, "auto"))
    assert localizer.divergent_layers_ == ["4:input"]

    features(True, ["0", "1"]).save(tmp_path / "shortcut")
    saved = LayerFeatures.load(tmp_path / "shortcut")
    with pytest.raises(ValueError, match="the probes cannot see that"):
        ShortcutLocalizer().fit(features(False, ["0", "1"]), saved)
