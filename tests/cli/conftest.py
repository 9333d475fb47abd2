import pytest
import torch
from scans import Reader, write_study


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    """A command that would download the default encoder leaves regions out."""
    monkeypatch.setattr("skshortcut.cli._regions.DEFAULT_ENCODER", "none")


@pytest.fixture
def table(tmp_path, rng, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = write_study(tmp_path, rng)
    sound = 2 * table["y"] - 1 + rng.normal(size=len(table))
    table = table.assign(sound=sound, used=sound + 3 * (table["site"] == "B") - 1.5)
    table.assign(rare=table.index < 8, stage=table["used"]).to_csv("t.csv", index=False)
    torch.save(Reader(0.5).state_dict(), "w.pt")
    return table
