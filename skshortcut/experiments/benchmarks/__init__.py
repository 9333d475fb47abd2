"""How often this library's own answers are right, on cases whose truth is known."""

from skshortcut.experiments.benchmarks import _calibration, _discovery, _repair

EXPERIMENTS = {**_calibration.EXPERIMENTS, **_discovery.EXPERIMENTS, **_repair.EXPERIMENTS}
