"""Print every figure, and the ratios between times taken in this run."""

import pytest

FIGURES = {}
RATIOS = [
    ("faiss", "depth"),
    ("torch.cdist", "depth"),
    ("scikit-learn", "depth"),
    ("faiss", "every probe"),
    ("images to depths", "forward pass"),
]


@pytest.fixture
def figures():
    return FIGURES


@pytest.fixture
def timed(benchmark):
    def run(name, function, rounds):
        result = benchmark.pedantic(function, rounds=rounds)
        FIGURES[name] = benchmark.stats.stats.median
        return result

    return run


def pytest_terminal_summary(terminalreporter):
    for name, value in FIGURES.items():
        terminalreporter.write_line(f"{name}: {value:.4g}")
    for top, bottom in RATIOS:
        if top in FIGURES and bottom in FIGURES:
            terminalreporter.write_line(f"{top} / {bottom}: {FIGURES[top] / FIGURES[bottom]:.2f}")
