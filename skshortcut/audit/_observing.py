"""Run a model over the images, once for all that needs it, and hand back observations."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from skshortcut.audit._inputs import margins_of
from skshortcut.audit._inside import depths_and_maps
from skshortcut.audit._observations import Cases, Edited, Inside, Observations
from skshortcut.audit._properties import PROPERTIES
from skshortcut.audit._reading import read_images
from skshortcut.audit._shifts import is_settled
from skshortcut.discovery._leads import Scored, find_leads
from skshortcut.discovery._maps import galleries
from skshortcut.features import LayerFeatures
from skshortcut.features._reader import ModelReader
from skshortcut.images import Images
from skshortcut.interventions._edits import Edit
from skshortcut.interventions._scoring import choose_donors, score_edited
from skshortcut.probes._attribute import in_turns

_FIRST_EDITED = 128  # images; the sample doubles while a verdict is open
_BATCHES_TO_SETTLE = 100  # before that, batch norm's statistics still hold their first values


@dataclass(frozen=True)
class Task:
    """One question that the model answers: the images with a label, and the outputs that say it."""

    cases: Cases
    rows: np.ndarray
    columns: slice
    threshold: float | None


class Recording:
    """A model's outputs on all images, and its layers on a sample of them.

    Parameters
    ----------
    reader : ModelReader
        Started on these images.
    strata : ndarray
        The sample takes equally many images of each.
    with_depth : bool
        Keep the features that depth needs, as well as the channels' summaries.
    """

    def __init__(
        self,
        reader: ModelReader,
        images: Images,
        strata: np.ndarray,
        *,
        max_images: int,
        seed: int,
        with_depth: bool,
    ) -> None:
        self.reader, self.images, self.strata, self.seed = reader, images, strata, seed
        is_whole = len(images) <= max_images
        found = read_images(reader, images, summarise=is_whole, pool=is_whole and with_depth)
        self.outputs, self.ids, values = found.outputs, found.ids, found.properties
        self.properties = pd.DataFrame(values, columns=PROPERTIES[: values.shape[1]])
        self.order = in_turns(self.ids, strata, seed)
        self.sample = np.sort(self.order[:max_images])
        if reader.layers and not is_whole:
            found = read_images(reader, images.take(self.sample), summarise=True, pool=with_depth)
        self.summaries, self.pooled = found.summaries, found.pooled

    def observations(self, task: Task) -> Observations:
        """Return what was seen of one task, before any edit."""
        names = {n: f"{n} (measured)" for n in PROPERTIES if n in task.cases.attributes}
        return Observations(
            task.cases,
            margins_of(self.outputs[task.rows, task.columns]),
            task.threshold,
            self.ids[task.rows],
            self.properties.iloc[task.rows].reset_index(drop=True).rename(columns=names),
        )

    def inside(self, task: Task, seen: Observations) -> Inside | None:
        """Return the layers' summaries of the sample, with its depths where they were kept."""
        if self.reader.extractor is None:
            return None
        is_own, rows = _positions(self.sample, task.rows)
        groups = task.cases.groups
        about: dict[str, Any] = {
            "sample_ids": self.ids[self.sample[is_own]],
            "labels": task.cases.labels[rows],
            "groups": None if groups is None else groups[rows],
        }
        kept = slice(None) if is_own.all() else is_own
        flat = {name: v[kept].reshape(len(rows), -1) for name, v in self.summaries.items()}
        inside = Inside(list(flat), rows, LayerFeatures(flat, **about), np.full(len(rows), np.nan))
        by_layer = {name: values[kept] for name, values in self.summaries.items()}
        scored = Scored(
            seen.margins[rows],
            task.cases.codes[rows],
            seen.is_correct[rows],
            seen.units_of(rows),
            task.cases.classes,
        )
        inside.leads = find_leads(by_layer, scored, about["sample_ids"], seed=self.seed)
        if self.pooled:
            sampled = self.images[self.sample]
            if sampled.first().pixels[0].ndim >= 3:
                inside.galleries = galleries(
                    self.reader, sampled, inside.leads, scored.labels, task.cases.classes
                )
            feats = LayerFeatures(self.pooled, **about)
            depths_and_maps(inside, self.reader.extractor, sampled, feats)
        return inside

    def edit(
        self,
        edits: Mapping[str, Edit],
        tasks: Sequence[tuple[Task, Observations]],
        min_shift: float,
    ) -> None:
        """Add each edit's margins to the observations, on as few images as settle its verdicts."""
        for name, edit in edits.items():
            usable = np.ones(len(self.ids), dtype=bool) if edit.usable is None else edit.usable
            rows = self.order[usable[self.order]][: len(self.sample)]
            donors = choose_donors(rows, self.strata)
            parts, stop = [], 0
            while stop < len(rows):
                new = slice(stop, stop := max(_FIRST_EDITED, 2 * stop))
                parts.append(score_edited(self.reader, edit, self.images, rows[new], donors[new]))
                outputs = np.concatenate(parts, axis=1)
                for task, seen in tasks:
                    is_own, own_rows = _positions(rows[:stop], task.rows)
                    unedited = self.outputs[task.rows, task.columns]
                    margins = margins_of(outputs[:, is_own, task.columns], like=unedited)
                    seen.edited[name] = Edited(edit.design, own_rows, margins, int((~usable).sum()))
                if all(is_settled(seen, seen.edited[name], min_shift) for _, seen in tasks):
                    break

    def input_spread(self) -> float:
        """Compare what the first batch norm sees with what it saw in training; 1 is alike."""
        ratios: list[float] = []

        def compare(norm: Any, inputs: tuple[torch.Tensor, ...]) -> None:
            if not ratios and inputs:
                seen = inputs[0].float().transpose(0, 1).flatten(1).var(dim=1).sum()
                is_trained = (norm.num_batches_tracked or 0) >= _BATCHES_TO_SETTLE
                ratio = (seen / norm.running_var.sum()).sqrt().item() if is_trained else np.nan
                ratios.append(ratio)

        with self.reader.running() as (model, prepare), ExitStack() as hooks:
            norms = [m for m in model.modules() if isinstance(m, nn.BatchNorm2d | nn.BatchNorm3d)]
            for norm in norms:
                hooks.enter_context(norm.register_forward_pre_hook(compare))
            if norms:
                some = self.images.take(self.order[: min(self.reader.batch_size, 32)])
                model(prepare(next(self.reader.batches(some))))
        return ratios[0] if ratios else np.nan


def _positions(rows: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark the rows that are among some sorted ones, and give their positions there."""
    is_among = np.isin(rows, among)
    return is_among, np.searchsorted(among, rows[is_among])
