"""What users stored with a release still opens, and the API page lists what is exported.

Never rewrite the stored files: a new format version gets a new sample beside them.
"""

import importlib
import json
import pkgutil
import re
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_array_equal

import skshortcut
from skshortcut import (
    DatasetAudit,
    LayerFeatureExtractor,
    LayerFeatures,
    MultiLabelAudit,
    ShortcutAudit,
    compare_audits,
)
from skshortcut.cli import _answers, main
from skshortcut.experiments import read_result

RELEASED = Path(__file__).with_name("released")
PICTURES = (np.arange(8 * 8 * 8) % 251).astype(np.uint8).reshape(8, 8, 8)


def documented():
    module = None
    for line in (Path(__file__).parents[1] / "docs" / "api.rst").read_text().splitlines():
        if line.startswith(".. currentmodule::"):
            module = importlib.import_module(line.split()[-1])
        elif re.fullmatch(r"   \w+", line):
            yield f"{module.__name__}.{line.strip()}", getattr(module, line.strip())


def test_the_packages_export_what_the_api_page_lists():
    listed = dict(documented())
    modules = pkgutil.iter_modules(skshortcut.__path__, "skshortcut.")
    public = [m.name for m in modules if "._" not in m.name and m.name != "skshortcut.cli"]
    exported = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in map(importlib.import_module, ["skshortcut", *public])
        for name in getattr(module, "__all__", ())
    }
    assert set(listed) <= set(exported) and set(exported.values()) == set(listed.values())


def test_features_of_version_1_open():
    feats = LayerFeatures.load(RELEASED / "features-1.feats")
    assert feats.layer_names == ["conv", "fc"]
    assert_array_equal(feats["conv"], np.arange(24, dtype="f4").reshape(8, 3), strict=True)
    assert_array_equal(feats.reference["fc"], -np.arange(8.0)[:4, None], strict=True)
    assert feats.labels.tolist() == ["no", "yes"] * 4 and feats.groups.tolist() == ["007", "7"] * 4
    # Stored ids must go on matching the same images, or those would become their own neighbours.
    again = LayerFeatureExtractor(torch.nn.Conv2d(1, 1, 1), torch.nn.Conv2d).fit_transform(PICTURES)
    assert_array_equal(feats.sample_ids, again.sample_ids)


def test_features_of_version_2_open_with_their_outputs():
    feats = LayerFeatures.load(RELEASED / "features-2.feats")
    assert_array_equal(feats["conv"], np.arange(24, dtype="f4").reshape(8, 3), strict=True)
    assert_array_equal(feats.outputs, np.arange(16, dtype="f4").reshape(8, 2), strict=True)
    assert_array_equal(feats.reference.outputs, feats.outputs[:4])
    assert LayerFeatures.load(RELEASED / "features-1.feats").outputs is None


def test_a_job_of_version_1_opens_whole():
    path = next((RELEASED / "jobs-1").iterdir())
    with np.load(path) as file:
        np.testing.assert_equal(read_result(path) | {"version": 1}, dict(file))


def stored_audit():
    y, site = np.arange(200) % 2, np.arange(200) // 100
    model = torch.nn.Linear(2, 1)
    model.weight.data, model.bias.data = torch.ones(1, 2), -torch.ones(1)
    return ShortcutAudit(model).fit(np.c_[y + np.sin(np.arange(200)), site], y, {"site": site})


def fields(value, path=""):
    if isinstance(value, list | dict):
        pairs = value.items() if isinstance(value, dict) else (("[]", item) for item in value)
        return {field for key, item in pairs for field in fields(item, f"{path}/{key}")}
    return {(path, type(value).__name__)}


def stored_findings():
    seen = stored_audit().images_
    return MultiLabelAudit.from_predictions(seen[["score"]], seen[["label"]], seen[["site"]])


def stored_dataset():
    y = np.arange(200) % 2
    return DatasetAudit().fit(
        np.c_[y + np.sin(np.arange(200)), y], y, {"site": np.arange(200) // 100}
    )


STORED_JSON = {
    "audit": stored_audit,
    "findings": stored_findings,
    "comparison": lambda: compare_audits(stored_audit(), stored_audit()),
    "dataset": stored_dataset,
}


@pytest.mark.parametrize(
    ("name", "version"), [*product(STORED_JSON, [2]), *product(list(STORED_JSON)[:3], [1])]
)
def test_a_reader_of_stored_json_finds_its_fields(name, version, tmp_path):
    STORED_JSON[name]().to_json(path := tmp_path / "now.json")
    now, stored = (json.loads(p.read_text()) for p in (path, RELEASED / f"{name}-{version}.json"))
    assert (now["format_version"], stored["format_version"]) == (2, version)
    gone = {field.rpartition("findings/[]/")[2] for field, _ in fields(stored) - fields(now)}
    # This audit's verdict is now "associated", which leaves its list of failed cues empty.
    gone = {field for field in gone if not field.endswith("decision/failed/[]")}
    assert gone <= ({"sensitivity"} if version == 1 else set())


def test_a_record_of_version_1_lets_its_command_write_again(tmp_path):
    shutil.copytree(RELEASED / "record-1", tmp_path / "audit")
    stored_audit().images_.to_csv(tmp_path / "scores.csv")
    assert main(["audit", "--config", shutil.copy(RELEASED / "config-1.toml", tmp_path)]) == 3
    assert "site" in (tmp_path / "audit/images.csv").read_text("utf-8-sig")


def test_taught_answers_of_version_1_open():
    none = pd.DataFrame(columns=_answers.COLUMNS)
    answers = _answers.read_answers([RELEASED / "taught-1.csv"], none, "ruler")["answer"]
    assert answers.to_dict() == {"a1": "no", "b2": "skip", "c3": "yes"}


def test_taught_answers_of_version_2_open():
    none = pd.DataFrame(columns=_answers.COLUMNS)
    answers = _answers.read_answers([RELEASED / "taught-2.csv"], none, "ruler")["answer"]
    assert answers.to_dict() == {"ka1-0f": "yes", "ka1-e3": "no", "kb2": "yes"}


def test_taught_features_of_version_1_open():
    known = _answers.read_descriptions(RELEASED / "teach-features-1.npz", "an encoder")
    assert (
        known.rows.shape == (len(known.ids), len(known.vocabulary.words)) and len(known.ids) == 20
    )


def test_a_config_of_version_1_repeats_its_run(tmp_path):
    stored_audit().images_.to_csv(tmp_path / "scores.csv")
    assert main(["audit", "--config", shutil.copy(RELEASED / "config-1.toml", tmp_path)]) == 3
    assert json.loads((tmp_path / "audit/report.json").read_text())["settings"]["threshold"] == 0.3
