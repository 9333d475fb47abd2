"""Record whether the localizer and the tracer flag models that are known to be clean or harmed.

A *look* is a planted cue, such as a tint or a mark. The models are *twins*: they share a dataset
and an architecture. A *clean* model was trained with no look, and a *suspect* with one that follows
the label. Every comparison runs on test images in which one look is on about half of each class.

A *rule* is one way to decide whether to flag a model. A case's *truth* is ``"harmful"`` if it
should be flagged, and otherwise ``"clean"`` or ``"clean and overfitted"``.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, permutations, product
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from skshortcut._stats import (
    ProbeResults,
    depth_counts,
    divergent_positions,
    excess_terms,
    looks_swapped,
    significance,
    welch_test,
)
from skshortcut.depth import ShortcutTracer
from skshortcut.depth._internal import apply_probes, probe_error
from skshortcut.exceptions import InputError
from skshortcut.experiments._job import Result, Split, depth_estimator
from skshortcut.experiments._trial import Run, columns_of
from skshortcut.experiments.benchmarks._known_truth import MIN_HARMFUL_AUC_DROP, OVERFIT_EPOCHS
from skshortcut.experiments.benchmarks._looks import LOOKS, correlated_mask, with_look
from skshortcut.experiments.benchmarks._models import fitted_extractor, scorer

# The rules' names in the tables.
ONE_MODEL_RULE = "one model a side"
# Keyed by the number of clean seeds. With equal sides, the permutation test finds the true split of
# the models tied with its reverse, so unequal sides are measured too.
SEVERAL_SEEDS_RULES = {3: "three seeds a side", 4: "four clean seeds and three suspect"}
TRACER_WITH_INJECTOR = "tracer, injector"
TRACER_WITH_LEARNED_EDITS = "tracer, learned edits"

_ALPHA = 0.05
# The jobs of known_truth_jobs are tagged with a cue, and the others with a look. This translates.
_LOOK_OF_CUE = {"none": "none", "text": "fixed mark", "square": "moving mark", "noise": "noise"}

# Comparisons of several seeds: the size of the suspect side, and how many sides are drawn for each
# cue and correlation.
_N_SUSPECT_SEEDS = 3
_N_CLEAN_DRAWS = 20
_N_HARMFUL_DRAWS = 10

# The tracer is right if its layer is this close to the one that the localizer ranks highest.
_MAX_LAYER_DISTANCE = 2
# The tracer is slow, so it gets few images, and only some of the clean models and looks.
_MAX_TRACED_IMAGES = 400
_N_CLEAN_TRACED = 3
_LOOKS_TRACED_ON_CLEAN = ("fixed mark", "moving mark", "tint", "noise")
# Learning edits is slower still. These are the first seeds of the clean models and of the suspects.
_SEEDS_WITH_LEARNED_EDITS = (0, 10)
# Edits are learned from images in which having the look agrees with the label this often.
_LEARNED_EDITS_TIE = 0.75


class _Comparison(NamedTuple):
    """The models on each side of the localizer, the look of its test images, and the truth."""

    truth: str
    clean_side: Sequence[str]
    suspect_side: Sequence[str]
    look: str


class _Models:
    """The models by name, and what each does on test images with each look.

    Attributes
    ----------
    runs : dict of Run
        The job that trained each model, with its result.
    clean, overfitted : list of str
        The names of the models that trained with no look: normally, and for too long.
    suspect_looks : dict of str
        The look of each of the other models, by name.
    looks : list of str
        The distinct values of ``suspect_looks``.
    layers : list of str
        The probed layers.
    """

    def __init__(self, runs: Mapping[str, Run], test: Split) -> None:
        self.runs = runs
        self.clean: list[str] = []
        self.overfitted: list[str] = []
        self.suspect_looks: dict[str, str] = {}
        for name, run in runs.items():
            tags = run.job.tags
            look = tags["look"] if "look" in tags else _LOOK_OF_CUE[tags["cue"]]
            if look != "none":
                self.suspect_looks[name] = look
            elif tags.get("epochs") == OVERFIT_EPOCHS:
                self.overfitted.append(name)
            else:
                self.clean.append(name)
        self.looks = sorted(set(self.suspect_looks.values()))

        has_look = correlated_mask(test.y, tie=0.5, rng=np.random.default_rng(0))
        test_sets = {look: with_look(test, look, has_look) for look in self.looks}
        self.layers: list[str] = []
        self._probed: dict[tuple[str, str], ProbeResults] = {}
        self._aucs: dict[tuple[str, str], float] = {}
        for name in runs:
            self._measure(name, test_sets)

    def _measure(self, name: str, test_sets: dict[str, Split]) -> None:
        """Probe and score a suspect model on its own look, and any other model on every look."""
        run = self.runs[name]
        extractor = fitted_extractor(run)
        depth = depth_estimator(len(run.job.train.X)).fit(extractor.reference_)
        self.layers = depth.layer_names_  # the same for every model
        error = probe_error(depth)
        score = scorer(run)
        looks = [self.suspect_looks[name]] if name in self.suspect_looks else self.looks
        for look in looks:
            test = test_sets[look]
            self._probed[name, look] = apply_probes(depth, extractor.transform(test.X), error)
            self._aucs[name, look] = roc_auc_score(test.y, score(test.X))

    def probed_sides(
        self, comparison: _Comparison
    ) -> tuple[list[ProbeResults], list[ProbeResults]]:
        """Return the probes' results for the clean side and for the suspect side."""
        clean = [self._probed[name, comparison.look] for name in comparison.clean_side]
        suspect = [self._probed[name, comparison.look] for name in comparison.suspect_side]
        return clean, suspect

    def is_harmed(self, comparison: _Comparison) -> bool:
        """Return whether the suspect side's mean AUC is much lower than the clean side's."""
        clean = [self._aucs[name, comparison.look] for name in comparison.clean_side]
        suspect = [self._aucs[name, comparison.look] for name in comparison.suspect_side]
        return bool(np.mean(clean) - np.mean(suspect) >= MIN_HARMFUL_AUC_DROP)


def compare_twins(tags: Mapping[str, Any], test: Split, spare: Split, **runs: Run) -> Result:
    """Return a row for each use of a rule: the ``truth``, whether it ``flagged``, and its models.

    The localizer runs on ``test``, and the tracer on ``spare``. No model was trained on either.
    ``tags`` is unused, but a ``Trial`` passes it to every function.
    """
    models = _Models(runs, test)
    rows = [
        *_localizer_rows(models),
        *_tracer_rows_of_suspects(models, spare),
        *_tracer_rows_of_clean(models, spare),
    ]
    return columns_of(rows)


def _row(rule: str, truth: str, flagged: bool, model_names: list[str]) -> dict[str, Any]:
    return {"rule": rule, "truth": truth, "flagged": bool(flagged), "models": ",".join(model_names)}


def _localizer_rows(models: _Models) -> Iterator[dict[str, Any]]:
    """Yield a row for each comparison, and each of the localizer's rules that applies to it."""
    for comparison in [*_single_comparisons(models), *_seed_comparisons(models)]:
        if comparison.truth == "harmful" and not models.is_harmed(comparison):
            continue  # the look did little harm, so neither answer would be wrong
        clean, suspect = models.probed_sides(comparison)
        model_names = [*comparison.clean_side, *comparison.suspect_side]
        for rule, flagged in _apply_rules(clean, suspect, len(models.layers)).items():
            yield _row(rule, comparison.truth, flagged, model_names)


def _single_comparisons(models: _Models) -> Iterator[_Comparison]:
    """Yield the comparisons with one model on each side."""
    for (first, second), look in product(permutations(models.clean, 2), models.looks):
        yield _Comparison("clean", [first], [second], look)
    for (first, second), look in product(permutations(models.overfitted, 2), models.looks):
        yield _Comparison("clean and overfitted", [first], [second], look)
    for suspect, look in models.suspect_looks.items():
        for clean in models.clean:
            yield _Comparison("harmful", [clean], [suspect], look)


def _seed_comparisons(models: _Models) -> Iterator[_Comparison]:
    """Yield the comparisons with several seeds on each side."""
    if len(models.clean) < max(SEVERAL_SEEDS_RULES) + _N_SUSPECT_SEEDS:
        return

    # Only known_truth_jobs trains enough seeds of a suspect. Its jobs have the tag "correlation".
    seeds_by_cue: dict[tuple[str, float], list[str]] = {}
    for name, look in models.suspect_looks.items():
        tags = models.runs[name].job.tags
        if "correlation" in tags:
            seeds_by_cue.setdefault((look, tags["correlation"]), []).append(name)

    for n_clean in SEVERAL_SEEDS_RULES:
        rng = np.random.default_rng(0)
        clean_sides = list(combinations(models.clean, n_clean))
        for (look, _), suspect_seeds in seeds_by_cue.items():
            for _ in range(_N_CLEAN_DRAWS):
                shuffled = rng.permutation(models.clean).tolist()
                other_clean_models = shuffled[-_N_SUSPECT_SEEDS:]
                yield _Comparison("clean", shuffled[:n_clean], other_clean_models, look)
            for index in rng.permutation(len(clean_sides))[:_N_HARMFUL_DRAWS]:
                yield _Comparison("harmful", clean_sides[index], suspect_seeds, look)


def _divergent_positions(
    clean: list[ProbeResults], suspect: list[ProbeResults], n_layers: int
) -> list[int]:
    """Return the positions of the layers that the localizer would name, before any test."""
    clean_counts = depth_counts(np.concatenate([model.depths for model in clean]), n_layers)
    suspect_counts = depth_counts(np.concatenate([model.depths for model in suspect]), n_layers)
    return divergent_positions(excess_terms(clean_counts, suspect_counts))


def _apply_rules(
    clean: list[ProbeResults], suspect: list[ProbeResults], n_layers: int
) -> dict[str, bool]:
    """Return whether each rule that fits this many seeds flags the suspect side."""
    names_layer = bool(_divergent_positions(clean, suspect, n_layers))
    is_significant = significance(clean, suspect, n_layers, paired=True, alpha=_ALPHA).significant
    if len(clean) > 1:
        return {SEVERAL_SEEDS_RULES[len(clean)]: is_significant and names_layer}
    return {
        ONE_MODEL_RULE: is_significant and names_layer,
        "the paper's rule, with no test": names_layer,
        "Welch's test": welch_test(clean[0].depths, suspect[0].depths).pvalue < _ALPHA,
        "warns of a swap, in the right order": is_significant and looks_swapped(clean, suspect),
        "warns of a swap, when swapped": is_significant and looks_swapped(suspect, clean),
    }


def _tracer_rows_of_suspects(models: _Models, spare: Split) -> Iterator[dict[str, Any]]:
    """Trace each harmed model, and flag it if the tracer's layer is near the localizer's."""
    for name, look in models.suspect_looks.items():
        comparison = _Comparison("harmful", models.clean, [name], look)
        if not models.is_harmed(comparison):
            continue
        clean, suspect = models.probed_sides(comparison)
        positions = _divergent_positions(clean, suspect, len(models.layers))
        if not positions:
            continue
        nearby_layers = [
            layer
            for position, layer in enumerate(models.layers)
            if abs(position - positions[0]) <= _MAX_LAYER_DISTANCE
        ]
        for rule, layer in _trace(models.runs[name], look, spare).items():
            yield _row(rule, "harmful", layer in nearby_layers, [name])


def _tracer_rows_of_clean(models: _Models, spare: Split) -> Iterator[dict[str, Any]]:
    """Trace some clean models, and flag each unless the tracer answers that no layer decides."""
    looks = [look for look in _LOOKS_TRACED_ON_CLEAN if look in models.looks]
    for name, look in product(models.clean[:_N_CLEAN_TRACED], looks):
        for rule, layer in _trace(models.runs[name], look, spare).items():
            yield _row(rule, "clean", layer is not None, [name])


def _trace(run: Run, look: str, spare: Split) -> dict[str, str | None]:
    """Return the tracer's layer for each rule that applies: a name, ``None`` or ``"refused"``."""
    model, preprocess = run.model()
    tracer = ShortcutTracer(
        model, preprocess=preprocess or "none", max_images=_MAX_TRACED_IMAGES, verbose=False
    )
    layers = {}

    injectors = LOOKS[look].injectors
    if len(injectors) == 1:  # the tracer takes only one injector
        layers[TRACER_WITH_INJECTOR] = tracer.fit(spare.X, spare.y, injectors[0]).deciding_layer_

    if run.job.tags["seed"] in _SEEDS_WITH_LEARNED_EDITS:
        has_look = correlated_mask(spare.y, _LEARNED_EDITS_TIE, np.random.default_rng(0))
        data = with_look(spare, look, has_look)
        try:
            layers[TRACER_WITH_LEARNED_EDITS] = tracer.fit(data.X, data.y, data.cue).deciding_layer_
        except InputError:  # no edit could copy the look, which counts against the tracer
            layers[TRACER_WITH_LEARNED_EDITS] = "refused"
    return layers
