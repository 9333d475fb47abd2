"""Plant a shortcut in a small model, then find it, show what is read, and repair it."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.utils import Bunch

from skshortcut.cli._help import CommandParser
from skshortcut.cli._output import Output
from skshortcut.displays import CueDisplay, DivergenceDisplay

DIGIT_CLASS_NAMES = ["digit 0 to 4", "digit 5 to 9"]

# The figure's size in inches, and its resolution.
FIGURE_WIDTH = 8
DIVERGENCE_HEIGHT = 6.5
GALLERY_HEIGHT = 3.4
DPI = 130


def _figure_path(text: str) -> Path:
    path = Path(text)
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise argparse.ArgumentTypeError(f"{text} must end in .png, .pdf or .svg")
    return path


def add_arguments(parser: CommandParser) -> None:
    """Add the flags of ``demo``."""
    parser.introduce(
        examples=["", "--data pneumoniamnist.npz --classes 0 1 --out demo.pdf"],
        usual_flags=["--data", "--classes", "--out"],
        positional="",
    )
    add = parser.group("the demo")
    add(
        "--data",
        type=Path,
        metavar="FILE.npz",
        help="Images and labels, saved as Keras or MedMNIST saves them. Default: the handwritten "
        "digits that come with scikit-learn.",
    )
    add(
        "--classes",
        nargs=2,
        metavar=("A", "B"),
        help="The two classes of --data to use, by label or by name.",
    )
    add(
        "--out",
        type=_figure_path,
        default="skshortcut-demo.png",
        metavar="FILE",
        help="The figure to write, as .png, .pdf or .svg. The reports are written beside it. "
        "Default: %(default)s.",
    )

    add = parser.group("training")
    add(
        "--epochs",
        type=int,
        default=8,
        metavar="N",
        help="The number of epochs for which each model is trained. Default: %(default)s.",
    )
    add(
        "--seed",
        type=int,
        default=0,
        help="The seed of the planted cue and of the training. Default: %(default)s.",
    )


def run(arguments: argparse.Namespace) -> int:
    """Run the demo, write its figure and reports, and print what happened at each step."""
    from skshortcut.experiments import run_demo

    figure_path = arguments.out
    audit_page = f"{figure_path.stem}-report.html"
    repair_page = f"{figure_path.stem}-repair.html"
    output = Output(
        arguments,
        figure_path.name,
        audit_page,
        repair_page,
        folder=figure_path.parent,
        config=f"{figure_path.stem}.toml",
    )
    result = run_demo(
        arguments.data, arguments.classes, epochs=arguments.epochs, random_state=arguments.seed
    )
    class_names = None if arguments.data else DIGIT_CLASS_NAMES
    is_audited = "audit" in result

    with output.writing() as folder:
        _save_figure(result, class_names, folder / figure_path.name)
        if is_audited:
            result.audit.to_html(folder / audit_page, thumbnails=True, class_names=class_names)
            result.comparison.to_html(folder / repair_page, class_names=class_names)

    for number, step in enumerate(_describe_steps(result), start=1):
        print(f"{number}. " + step.replace("\n", "\n   "))
    print(f"Figure: {figure_path}")
    if is_audited:
        print(f"Report: {figure_path.with_name(audit_page)}")
        print(f"Repair: {figure_path.with_name(repair_page)}")
    return 0


def _describe_steps(result: Bunch) -> list[str]:
    """Return a paragraph for each step that the demo took."""
    steps = [_describe_data(result), _describe_model(result)]
    if "audit" not in result:
        return [*steps, _describe_depths(result)]

    summary = result.audit.summary()
    depths = _describe_depths(result)
    traced_layer = summary["traces"].get("square", {}).get("deciding_layer")
    if traced_layer:
        depths += f"\nThe tracer, which needs no clean model, names {traced_layer}."
    return [
        *steps,
        f"The decision: {result.audit.decision_}. {summary['first_page']['headline']}",
        _describe_edits(result),
        depths,
        "The repair. The finder is not told about the square, yet its first lead agrees with it in "
        f"{result.lead_agreement:.0%} of the images. The model is fine-tuned to ignore that lead.",
        f"The proof, on other images. {result.comparison.summary()['headline']}",
    ]


def _describe_data(result: Bunch) -> str:
    square = result.data_audit.risks_.loc["square"]
    return (
        f"The data. The square's risk is {square['risk']}: alone, it predicts the label with an "
        f"AUC of {square['auc_alone']:.2f}."
    )


def _describe_model(result: Bunch) -> str:
    lines = [
        f"The model. Its accuracy is {result.tied_accuracy:.0%} where the square predicts the "
        "label. On test images where it does not, the accuracy is:"
    ]
    for name, accuracy in result.accuracy.items():
        lines.append(f"{name + ' model':15} {accuracy:.1%}")
    return "\n".join(lines)


def _describe_depths(result: Bunch) -> str:
    clean_depth = np.mean(result.localizer.clean_depths_)
    shortcut_depth = np.mean(result.localizer.shortcut_depths_)
    layers = ", ".join(result.localizer.divergent_layers_) or "none"
    return (
        f"Where it decides. The model's mean prediction depth is layer {shortcut_depth:.1f}. For "
        f"a model trained without the shortcut, it is {clean_depth:.1f}.\n"
        f"Divergent layers: {layers}"
    )


def _describe_edits(result: Bunch) -> str:
    share_by_aspect = result.audit.explained_["share"].droplevel(0)  # There is one attribute.
    # The row "all" is for the edits together.
    share_by_aspect = share_by_aspect.drop("all", errors="ignore").dropna()
    if share_by_aspect.max() > 0:
        return (
            f"What is read. An edit of the {share_by_aspect.idxmax()} reproduces "
            f"{share_by_aspect.max():.0%} of the gap in score."
        )
    return "What is read. No edit reproduces the gap in score."


def _save_figure(result: Bunch, class_names: list[str] | None, path: Path) -> None:
    """Draw the depths and their divergence, with the finder's first lead below if there is one."""
    from matplotlib.figure import Figure  # Unlike pyplot, this needs no screen.

    heights = [DIVERGENCE_HEIGHT]
    if "gallery" in result:
        heights.append(GALLERY_HEIGHT)
    figure = Figure(figsize=(FIGURE_WIDTH, sum(heights)), layout="constrained")
    panels = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    DivergenceDisplay.from_estimator(result.localizer, ax=panels[0].subplots(2))
    if "gallery" in result:
        CueDisplay(result.gallery, class_names).plot(panels[1].subplots())
    figure.savefig(path, dpi=DPI)
