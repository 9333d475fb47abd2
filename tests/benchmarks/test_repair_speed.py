"""The time of ``method="auto"``, beside that of training the model that it repairs."""

import time
from dataclasses import replace

import numpy as np
from realdata import data_file

from skshortcut import ShortcutRepair
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments.benchmarks import _scenario_models as models
from skshortcut.experiments.benchmarks._scenarios import draw_scenario


def tinted_study():
    """Return a network that reads a tint, the seconds of its training, and 600 other images."""
    scenario = replace(draw_scenario(0), architecture="max pooling", correlation=0.9)
    scale = Scale("small", data_file("fashion_mnist.npz").parent)
    training_pool, pool = models.split_pool(scenario, models.load_task(scale, scenario.task))
    start = time.perf_counter()
    model = models.train_model(scenario, training_pool)
    seconds = time.perf_counter() - start
    rng = np.random.default_rng(0)
    cohort, images = models.draw_images(scenario, pool, 600, rng)
    images = models.plant_cue(scenario, images, cohort.has_cue, rng)
    return model, seconds, (images, cohort.labels, cohort.sites)


def test_auto_beside_the_training_of_its_model(timed, figures):
    model, training_seconds, data = tinted_study()
    repair = ShortcutRepair(model, channel_axis=1, verbose=False)
    timed("auto on 600 images", lambda: repair.fit(*data))
    figures["auto / training"] = figures["auto on 600 images"] / training_seconds
    assert repair.method_ != "unchanged"
