"""What was released keeps working: names, signatures, flags and saved files.

After adding to the public API, record it with ``python tests/test_released.py``. Never rewrite the
stored files: a new format version gets a new sample beside them.
"""

import argparse
import importlib
import inspect
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import skshortcut
from skshortcut import (
    LayerFeatureExtractor,
    LayerFeatures,
    MultiLabelAudit,
    ShortcutAudit,
    compare_audits,
)
from skshortcut.cli import main
from skshortcut.cli._main import COMMANDS
from skshortcut.experiments import Job, Split, read_result, run_jobs

RELEASED = Path(__file__).with_name("released")
PICTURES = (np.arange(8 * 8 * 8) % 251).astype(np.uint8).reshape(8, 8, 8)


def documented():
    module = None
    for line in (Path(__file__).parents[1] / "docs" / "api.rst").read_text().splitlines():
        if line.startswith(".. currentmodule::"):
            module = importlib.import_module(line.split()[-1])
        elif re.fullmatch(r"   \w+", line):
            yield f"{module.__name__}.{line.strip()}", getattr(module, line.strip())


def signature(function):
    """One string for each parameter; a keyword-only one starts with a dot."""
    return [
        "." * (p.kind is p.KEYWORD_ONLY) + str(p.replace(annotation=p.empty))
        for p in inspect.signature(function).parameters.values()
    ]


def flags(command):
    command.add_arguments(parser := argparse.ArgumentParser(add_help=False))
    return [
        f".{a.option_strings[0]}{'' if a.required else f'={a.default}'}"
        if a.option_strings
        else a.dest
        for a in parser._actions
    ]


def current_api():
    api = {f"skshortcut {name}": flags(command) for name, command in COMMANDS.items()}
    for name, item in documented():
        is_error = isinstance(item, type) and issubclass(item, Exception)
        api[name] = [] if is_error else signature(item)
        for owner in getattr(item, "__mro__", ())[::-1]:
            for member, value in vars(owner).items():
                # scikit-learn puts methods of its own, such as set_fit_request, into our classes.
                is_ours = owner.__module__.startswith("skshortcut") and "_request" not in member
                if is_ours and not member.startswith("_"):
                    is_method = inspect.isroutine(value) and callable(getattr(item, member))
                    api[f"{name}.{member}"] = signature(getattr(item, member)) if is_method else []
    return api


def keeps_working(released, now):
    """Earlier calls bind as they did, and whatever was added is optional."""
    positional = [p for p in released if p[0] not in ".*"]
    added = [p for p in now if p not in released]
    loosened = {p.removesuffix("=None") for p in now if p.startswith(".-")}  # a config may give it
    is_kept = set(released) <= set(now) | loosened and now[: len(positional)] == positional
    return is_kept and all("=" in p or p[0] == "*" for p in added)


def released_api():
    lines = (RELEASED / "api.txt").read_text(encoding="utf-8").splitlines()
    return {name: parameters for name, *parameters in (line.split(" | ") for line in lines)}


def test_released_calls_keep_working_and_new_ones_are_recorded():
    now, released = current_api(), released_api()
    broken = [n for n in released if n not in now or not keeps_working(released[n], now[n])]
    assert broken == []
    assert now == released
    assert {f"skshortcut.{name}" for name in skshortcut.__all__} <= set(released)


@pytest.mark.parametrize("now", [["b=1", "a"], ["a", "b=2"], ["a", ".b=1"], ["a", "b=1", ".c"]])
def test_a_break_is_noticed(now):
    assert keeps_working(["a", "b=1"], ["a", "b=1", "c=0"]) and not keeps_working(["a", "b=1"], now)


def test_features_of_version_1_open():
    feats = LayerFeatures.load(RELEASED / "features-1.feats")
    assert feats.layer_names == ["conv", "fc"]
    assert_array_equal(feats["conv"], np.arange(24, dtype="f4").reshape(8, 3), strict=True)
    assert_array_equal(feats.reference["fc"], -np.arange(8.0)[:4, None], strict=True)
    assert feats.labels.tolist() == ["no", "yes"] * 4 and feats.groups.tolist() == ["007", "7"] * 4
    # Stored ids must go on matching the same images, or those would become their own neighbours.
    again = LayerFeatureExtractor(torch.nn.Conv2d(1, 1, 1), torch.nn.Conv2d).fit_transform(PICTURES)
    assert_array_equal(feats.sample_ids, again.sample_ids)


def stored_job():
    data = Split(PICTURES, np.arange(8) % 2)
    return Job({}, data, {"test": data}, {"max_epochs": 1})


def test_a_job_of_version_1_is_found_and_not_run_again(tmp_path, monkeypatch):
    shutil.copytree(RELEASED / "jobs-1", tmp_path / "jobs")
    monkeypatch.delattr(Job, "run")
    (result,) = run_jobs([stored_job()], tmp_path / "jobs")
    with np.load(next((RELEASED / "jobs-1").iterdir())) as file:
        np.testing.assert_equal(result | {"version": 1}, dict(file))


def test_a_job_of_version_1_is_still_what_the_code_computes():
    """Its key does not cover the code. If this fails, it must no longer be served."""
    stored = read_result(next((RELEASED / "jobs-1").iterdir()))
    for key, values in stored_job().run().items():
        np.testing.assert_allclose(values, stored[key], atol=0.02)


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


STORED_JSON = {
    "audit-1.json": stored_audit,
    "findings-1.json": stored_findings,
    "comparison-1.json": lambda: compare_audits(stored_audit(), stored_audit()),
}


@pytest.mark.parametrize("name", STORED_JSON)
def test_a_reader_of_json_of_version_1_finds_all_its_fields(name, tmp_path):
    STORED_JSON[name]().to_json(tmp_path / name)
    now, stored = (json.loads((folder / name).read_text()) for folder in (tmp_path, RELEASED))
    assert now["format_version"] == stored["format_version"] == 1
    assert fields(stored) <= fields(now)


def test_a_config_of_version_1_repeats_its_run(tmp_path):
    stored_audit().images_.to_csv(tmp_path / "scores.csv")
    assert main(["audit", "--config", shutil.copy(RELEASED / "config-1.toml", tmp_path)]) == 3
    assert json.loads((tmp_path / "audit/report.json").read_text())["settings"]["threshold"] == 0.3


if __name__ == "__main__":
    api = current_api()
    for name, parameters in released_api().items():
        assert name in api and keeps_working(parameters, api[name]), f"{name} would break"
    lines = [" | ".join([name, *parameters]) + "\n" for name, parameters in sorted(api.items())]
    (RELEASED / "api.txt").write_text("".join(lines), encoding="utf-8")
