"""Train a clean and a shortcut model, and find the layers where they part."""

import argparse
from pathlib import Path

from skshortcut._utils.atomic import atomic_path
from skshortcut.displays import DivergenceDisplay
from skshortcut.experiments import run_demo


def _figure_path(text: str) -> Path:
    if Path(text).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise argparse.ArgumentTypeError(f"{text} must end in .png, .pdf or .svg")
    return Path(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", metavar="FILE.npz", help="Keras- or MedMNIST-style; default: bundled digits")
    add("--classes", nargs=2, metavar=("A", "B"), help="two classes of the file, by label or name")
    add("--out", type=_figure_path, default="skshortcut-demo.png", help="default: %(default)s")
    add("--epochs", type=int, default=8, help="default: %(default)s")
    add("--seed", type=int, default=0, help="default: %(default)s")


def run(arguments: argparse.Namespace) -> int:
    from matplotlib.figure import Figure

    result = run_demo(
        arguments.data, arguments.classes, epochs=arguments.epochs, random_state=arguments.seed
    )
    print("Test accuracy, where the square ignores the label:")
    for name, accuracy in result.accuracy.items():
        print(f"  {name + ' model':15} {accuracy:.1%}")
    print(f"Divergence: {result.localizer.total_divergence_:.2f} bits")
    print(f"Divergent layers: {', '.join(result.localizer.divergent_layers_) or 'none'}")
    significant = ", ".join(result.localizer.significant_layers_) or "none"
    print(f"Significant layers: {significant} ({result.localizer.significance_.method})")
    figure = Figure(figsize=(8, 6.5), layout="constrained")  # without pyplot, so it needs no screen
    DivergenceDisplay.from_estimator(result.localizer, ax=figure.subplots(2))
    with atomic_path(arguments.out) as scratch:
        figure.savefig(scratch, dpi=130)
    print(f"Figure: {arguments.out}")
    return 0
