"""How often this library's own answers are right, on cases whose truth is known."""

from skshortcut.experiments.benchmarks import (
    _calibration,
    _discovery,
    _localizer_rates,
    _region_trials,
    _repair,
    _request_trials,
    _sites,
)

EXPERIMENTS = {
    **_calibration.EXPERIMENTS,
    **_discovery.EXPERIMENTS,
    **_localizer_rates.EXPERIMENTS,
    **_region_trials.EXPERIMENTS,
    **_repair.EXPERIMENTS,
    **_request_trials.EXPERIMENTS,
    **_sites.EXPERIMENTS,
}
