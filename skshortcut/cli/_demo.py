"""Plant a shortcut in a small model, then find it, show what is read, and repair it."""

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
    risk, localizer = result.data_audit.risks_.loc["square"], result.localizer
    clean, shortcut = np.mean(localizer.clean_depths_), np.mean(localizer.shortcut_depths_)
    steps = [
        f"The data. The square's risk is {risk['risk']}: alone, it predicts the label with an AUC "
        f"of {risk['auc_alone']:.2f}.",
        f"The model. It scores {result.tied_accuracy:.0%} where the square follows the label. Test "
        "accuracy, where it does not:"
        + "".join(f"\n   {n + ' model':15} {share:.1%}" for n, share in result.accuracy.items()),
    ]
    where = (
        f"Where. It decides at layer {shortcut:.1f} on average, and its clean twin at {clean:.1f}."
        f"\n   Divergent layers: {', '.join(localizer.divergent_layers_) or 'none'}"
    )
    steps += _of_one_model(result, where) if "audit" in result else [where]
    for number, step in enumerate(steps, 1):
        print(f"{number}. {step}")


def _of_one_model(result: Bunch, where: str) -> list[str]:
    """Tell the steps that need no clean twin."""
    summary, explained = result.audit.summary(), result.audit.explained_
    shares = explained["share"].droplevel(0).drop("all", errors="ignore").dropna()
    read = "No edit reproduces the gap in score."
    if shares.max() > 0:
        read = (
            f"An edit of the {shares.idxmax()} reproduces {shares.max():.0%} of the gap in score."
        )
    if layer := summary["traces"].get("square", {}).get("deciding_layer"):
        where += f"\n   Without a twin, the tracer names {layer}."
    return [
        f"The decision: {result.audit.decision_}. {summary['first_page']['headline']}",
        f"What is read. {read}",
        where,
        "The repair. Told nothing, the finder has a first lead that agrees with the square in "
        f"{result.lead_agreement:.0%} of the images. The model is tuned against that lead.",
        f"The proof, on other images. {result.comparison.summary()['headline']}",
    ]


def _draw(result: Bunch, class_names: list[str] | None, path: Path) -> None:
    from matplotlib.figure import Figure

    heights = [6.5, 3.4] if "gallery" in result else [6.5]
    figure = Figure(figsize=(8, sum(heights)), layout="constrained")  # no pyplot, so no screen
    parts = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    DivergenceDisplay.from_estimator(result.localizer, ax=parts[0].subplots(2))
    if "gallery" in result:
        CueDisplay(result.gallery, class_names).plot(parts[1].subplots())
    figure.savefig(path, dpi=130)
