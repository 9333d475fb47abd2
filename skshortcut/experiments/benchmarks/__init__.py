"""How often this library's own answers are right, on cases whose truth is known."""

from skshortcut.experiments.benchmarks import _calibration

EXPERIMENTS = _calibration.EXPERIMENTS
