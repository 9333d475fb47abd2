"""Print every figure that the benchmarks took."""

import pytest
from memory import PeakMemory

FIGURES = {}


@pytest.fixture
def figures():
    return FIGURES


@pytest.fixture
def timed(benchmark):
    def run(name, function, rounds=1, scale=1):
        """``scale`` stretches the time of a slice to that of the whole."""
        with PeakMemory() as memory:
            result = benchmark.pedantic(function, rounds=rounds)
        FIGURES[name] = benchmark.stats.stats.median * scale
        FIGURES[f"{name}, added GB"] = memory.peak - memory.before
        return result

    return run


def pytest_terminal_summary(terminalreporter):
    for name, value in FIGURES.items():
        terminalreporter.write_line(f"{name}: {value:.4g}")
