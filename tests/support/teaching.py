"""A small study for ``teach``, in the working directory."""

from pathlib import Path

import pandas as pd
from scans import write_study

from skshortcut.cli import main
from skshortcut.cli._keys import image_keys

OUT = Path("teach")


def write_marked_study(rng):
    """Write 60 scans and a lead that is their mark. Return the marked files' keys, by name."""
    table = write_study(Path.cwd(), rng, n=60)
    keys = image_keys(table["file"], map(Path, table["file"]))
    is_marked = table["site"] == "B"
    pd.DataFrame({"image key": keys, "cue 1": is_marked + 0.0}).to_csv("cues.csv", index=False)
    return pd.Series(keys.to_numpy(), table["file"])[is_marked.to_numpy()]


def teach(*flags, name="mark"):
    line = ["teach", "--table", "t.csv", "--image", "file", "--name", name, "--n-questions", "6"]
    return main([*line, "--encoder", "networks:small_encoder", *map(str, flags)])


def taught():
    return pd.read_csv(OUT / "taught.csv", index_col="image key")["answer"].to_dict()
