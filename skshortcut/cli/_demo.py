"""Plant a shortcut in a small model, then detect, locate, name and repair it."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.utils import Bunch

from skshortcut.cli._output import Output
from skshortcut.displays import CueDisplay, DivergenceDisplay


def _figure_path(text: str) -> Path:
    if Path(text).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise argparse.ArgumentTypeError(f"{text} must end in .png, .pdf or .svg")
    return Path(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--data",
        type=Path,
        metavar="FILE.npz",
        help="Keras- or MedMNIST-style; default: bundled digits",
    )
    add("--classes", nargs=2, metavar=("A", "B"), help="two classes of the file, by label or name")
    add("--out", type=_figure_path, default="skshortcut-demo.png", help="default: %(default)s")
    add("--epochs", type=int, default=8, help="default: %(default)s")
    add("--seed", type=int, default=0, help="default: %(default)s")


def run(arguments: argparse.Namespace) -> int:
    from skshortcut.experiments import run_demo

    out = arguments.out
    pages = {"Report": f"{out.stem}-report.html", "Repair": f"{out.stem}-repair.html"}
    output = Output(
        arguments, out.name, *pages.values(), folder=out.parent, config=f"{out.stem}.toml"
    )
    result = run_demo(
        arguments.data, arguments.classes, epochs=arguments.epochs, random_state=arguments.seed
    )
    class_names = None if arguments.data else ["digit 0 to 4", "digit 5 to 9"]
    pages = pages if "audit" in result else {}
    with output.writing() as folder:
        _draw(result, class_names, folder / out.name)
        if pages:
            result.audit.to_html(folder / pages["Report"], thumbnails=True, class_names=class_names)
            result.comparison.to_html(folder / pages["Repair"], class_names=class_names)
    _tell(result)
    for what, name in {"Figure": out.name, **pages}.items():
        print(f"{what}: {out.with_name(name)}")
    return 0


def _tell(result: Bunch) -> None:
    localizer = result.localizer
    print(
        f"1. The shortcut model scores {result.tied_accuracy:.0%} where a square follows the "
        "label. Test accuracy, where the square ignores the label:"
    )
    for name, accuracy in result.accuracy.items():
        print(f"   {name + ' model':15} {accuracy:.1%}")
    clean, shortcut = np.mean(localizer.clean_depths_), np.mean(localizer.shortcut_depths_)
    print(
        f"2. It decides at layer {shortcut:.1f} on average, and the clean model at {clean:.1f}. "
        f"Divergence: {localizer.total_divergence_:.2f} bits"
    )
    print(f"3. Divergent layers: {', '.join(localizer.divergent_layers_) or 'none'}")
    print(f"   {localizer.explanation_}")
    if "finder" in result:
        print(
            "4. Told nothing, the finder's first lead lies at "
            f"{result.finder.cues_['layer'].iloc[0]}, and agrees with the square in "
            f"{result.lead_agreement:.0%} of the images."
        )
        print(f"5. Repaired for that lead. {result.comparison.summary()['headline']}")


def _draw(result: Bunch, class_names: list[str] | None, path: Path) -> None:
    from matplotlib.figure import Figure

    heights = [6.5, 3.4] if "gallery" in result else [6.5]
    figure = Figure(figsize=(8, sum(heights)), layout="constrained")  # no pyplot, so no screen
    parts = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    DivergenceDisplay.from_estimator(result.localizer, ax=parts[0].subplots(2))
    if "gallery" in result:
        CueDisplay(result.gallery, class_names).plot(parts[1].subplots())
    figure.savefig(path, dpi=130)
