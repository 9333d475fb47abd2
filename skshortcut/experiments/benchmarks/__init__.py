"""How often this library's own answers are right, on cases whose truth is known."""

from skshortcut.experiments.benchmarks import _calibration, _discovery, _repair, _sites

EXPERIMENTS = {
    **_calibration.EXPERIMENTS,
    **_discovery.EXPERIMENTS,
    **_repair.EXPERIMENTS,
    **_sites.EXPERIMENTS,
}
