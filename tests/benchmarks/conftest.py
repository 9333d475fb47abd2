"""Print every figure that the benchmarks took."""

import time
from collections import Counter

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
        FIGURES[f"{name}, process peak GB"] = memory.peak
        return result

    return run


@pytest.fixture
def time_stages(monkeypatch):
    """Given ``(stage, owner, function's name)`` triples, count the seconds spent in each stage."""
    seconds = Counter()

    def counted(stage, function):
        def run(*arguments, **options):
            start = time.perf_counter()
            result = function(*arguments, **options)
            seconds[stage] += time.perf_counter() - start
            return result

        return run

    def watch(*stages):
        for stage, owner, name in stages:
            monkeypatch.setattr(owner, name, counted(stage, getattr(owner, name)))
        return seconds

    return watch


def pytest_terminal_summary(terminalreporter):
    for name, value in FIGURES.items():
        terminalreporter.write_line(f"{name}: {value:.4g}")
