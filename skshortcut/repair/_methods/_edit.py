"""The method ``"edit"``."""

import math
from functools import cached_property

import numpy as np
import torch
from torch.nn import functional as F
from tqdm import tqdm

from skshortcut._runtime import placement
from skshortcut._stats import Estimate, auc, interval, mean_over_classes, standard_error
from skshortcut._utils.progress import progress
from skshortcut.images import Images
from skshortcut.images._internal import ModelInput
from skshortcut.repair._edited_images import randomised_pairs
from skshortcut.repair._linear import WeightedRegression, cue_effects, usable_folds
from skshortcut.repair._methods._base import Candidate, NewHead, NewNetwork, RepairMethod
from skshortcut.repair._operating_point import balancing_offsets
from skshortcut.repair._problem import RepairProblem, margins_of
from skshortcut.repair._reliance import ALPHA
from skshortcut.repair._training import Trainer
from skshortcut.training._internal import TrainingSet, cell_weights

# The network is not tried if the head alone reaches this AUC, and not kept for a smaller gain.
AUC_CEILING = 0.98
MIN_GAIN_OF_NETWORK = 0.01

# Edited images hardly repeat, so they bear a higher learning rate than the default.
RATE_FACTOR = 3

# The weight, beside the cross-entropy, of the squared difference in log odds within a pair. It
# rises from zero to this (Laine and Aila, 2017), or it would stall a network that has yet to learn
# the disease. It was set on development seeds.
PAIRING_WEIGHT = 0.1


class Edit(RepairMethod):
    """Trains on pairs of copies that differ in the cue alone, and asks for one score for both.

    Each copy's cue is drawn at random, so it says nothing of the label. The pairing (Garg et al.,
    2019) also removes what is left of a cue that the edit covers only in part.
    """

    name = "edit"
    uses_edits = True

    def __init__(self, problem: RepairProblem) -> None:
        super().__init__(problem)
        # The network that trains_network tried, by the bytes of the rows that it was trained on.
        self._trial_networks: dict[bytes, NewNetwork] = {}

    @cached_property
    def trains_network(self) -> bool:  # type: ignore[override]
        """Whether the network ranks one fold's edited images clearly better than a new head.

        Finding out trains a network, which is kept for when ``fit`` is asked for the same rows.
        That is slow, so it is tried only if giving up the cue clearly costs the head some of the
        AUC that the original has on real images.
        """
        problem = self.problem
        folds = usable_folds(problem.folds, problem.cells.labels)
        if problem.head is None:
            return True
        if problem.is_sklearn or problem.trains_only_head or not folds:
            return False
        rows = np.flatnonzero(problem.folds != folds[0])
        held_out_rows = np.flatnonzero(problem.folds == folds[0])
        held_out = problem.edited.of_rows(held_out_rows)

        def auc_of(logits: np.ndarray) -> Estimate:
            return mean_over_classes(auc, margins_of(logits), problem.cells.labels[held_out.rows])

        head_auc = auc_of(self._fit_head(rows).logits(held_out))
        original_auc = auc_of(problem.real.logits[held_out.rows])
        cost = interval(original_auc - head_auc, held_out.rows, ALPHA)
        if head_auc.value >= AUC_CEILING or not cost.low > 0:
            return False
        network = self._fit_network(rows, np.zeros(len(problem.cells.classes)))
        self._trial_networks[rows.tobytes()] = network
        gain = auc_of(network.logits(held_out)) - head_auc
        error, _ = standard_error(gain, held_out.rows)
        return bool(gain.value > max(MIN_GAIN_OF_NETWORK, error))

    def obstacle(self) -> str | None:
        if self.problem.is_sklearn and self.problem.head is None:
            return self._obstacle_to_new_head()
        return self.problem.obstacle_to_editing

    def fit(self, rows: np.ndarray, offsets: np.ndarray) -> Candidate:
        if not self.trains_network:
            return self._fit_head(rows)
        return self._trial_networks.pop(rows.tobytes(), None) or self._fit_network(rows, offsets)

    def _fit_head(self, rows: np.ndarray) -> NewHead:
        problem = self.problem
        pairs = problem.edited.of_rows(rows)
        labels = problem.cells.labels[pairs.rows]
        nuisance = [cue_effects(pairs.features, labels, values) for values in pairs.values.values()]
        weights = _class_weights(labels)
        regression = WeightedRegression(pairs.features, labels, weights, np.vstack(nuisance))
        linear = regression.fit_by_cross_validation(np.tile(problem.inner_folds(rows), 2))

        # The traces of editing move all scores, so the biases are set on the real images.
        labels = problem.cells.labels[rows]
        logits = linear.logits(problem.real.features[rows])
        offsets = balancing_offsets(logits, labels, _class_weights(labels))
        return NewHead(linear.shifted(offsets))

    def _fit_network(self, rows: np.ndarray, offsets: np.ndarray) -> NewNetwork:
        problem = self.problem
        settings = problem.training
        # Every pair is new, so all of them are one long epoch.
        n_pairs = math.ceil(settings.n_epochs(len(rows)) * len(rows) / 2)
        drawn_rows = self._draw_evenly(rows, n_pairs)
        pairs = randomised_pairs(problem.real.images, drawn_rows, problem.editors, problem.seed + 1)
        trainer = settings.trainer(_PairTrainer, n_pairs, offsets)
        trainer.set_params(
            max_epochs=1, batch_size=math.ceil(trainer.batch_size / 2), verbose=False
        )
        if settings.lr is None:
            trainer.set_params(lr=RATE_FACTOR * trainer.lr)

        trainer.second_copies = pairs.take(slice(n_pairs, None))
        bar = progress(label="Training", verbose=settings.verbose, total=n_pairs, unit="pair")
        with bar as trainer.progress_bar:
            trainer.fit(pairs.take(slice(n_pairs)), problem.cells.labels[drawn_rows])
        return NewNetwork(trainer)

    def _draw_evenly(self, rows: np.ndarray, n_draws: int) -> np.ndarray:
        """Draw equally often from each class, and as evenly as possible from its images."""
        rng = np.random.default_rng(self.problem.seed)
        labels = self.problem.cells.labels[rows]
        classes = np.unique(labels)
        sizes = [len(part) for part in np.array_split(np.arange(n_draws), len(classes))]
        by_class = [
            np.resize(rng.permutation(rows[labels == label]), size)
            for label, size in zip(classes, sizes, strict=True)
        ]
        return np.concatenate(by_class)


def _class_weights(labels: np.ndarray) -> np.ndarray:
    """Weight images so that the classes count equally, as if each were a single cell."""
    return cell_weights(labels, labels)


class _PairTrainer(Trainer):
    """Learns each image's label from it and from its ``second_copies``, and pairs their logits.

    Any ``augment`` changes the first copy only, so the pairing asks the network to ignore that too.
    """

    second_copies: Images
    progress_bar: tqdm
    n_pairs_seen = 0

    def _losses(
        self, inputs: torch.Tensor, examples: TrainingSet, rows: np.ndarray
    ) -> torch.Tensor:
        prepare = ModelInput(self._description.preprocess, *placement(self.model_))
        second_inputs = prepare(self.second_copies.take(rows).first(len(rows)))
        first = self._as_logits(self.model_(inputs), len(rows)).float()
        second = self._as_logits(self.model_(second_inputs), len(rows)).float()
        self.n_pairs_seen += len(rows)
        self.progress_bar.update(len(rows))

        targets = torch.from_numpy(examples.codes[rows]).to(first.device)
        first_losses = F.cross_entropy(first, targets, reduction="none")
        second_losses = F.cross_entropy(second, targets, reduction="none")
        # With two classes, this is the squared difference in log odds.
        squared_differences = 2 * (first - second).var(dim=1)
        pairing_weight = PAIRING_WEIGHT * (self.n_pairs_seen / len(examples.codes)) ** 2
        return (first_losses + second_losses) / 2 + pairing_weight * squared_differences
